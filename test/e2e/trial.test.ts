// The trial against the scripted provider, which shows that it works and says nothing of any model.
import { describe, expect, test } from "bun:test";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { $ } from "bun";
import { ROOT } from "../../examples/pi-cli.ts";
import { getMessageText } from "../../examples/scripted-provider.ts";
import { compareRuns } from "../../scripts/trial/compare.ts";
import { createReads, createScenario, DEFAULT_CONFIG, getRequestText } from "../support/real-pi.ts";
import { afterTest, createTempDirectory, waitUntil } from "../support/scratch.ts";

const SHIPPED = join(ROOT, "examples/tasks");
const PATH = [dirname(process.execPath), join(ROOT, "node_modules/.bin"), process.env.PATH].join(delimiter);
const solve = { calls: [["write", { path: "link/done.txt", content: "done" }]] };
const badEdit = { calls: [["edit", { path: "f0.txt", edits: [{ oldText: "not there", newText: "" }] }]] };
const createRead = (path) => ({ calls: [["read", { path }]] });

/** Starts a trial whose model answers each run from its own list of replies. */
function startTrial(scenario, tasks, args, getReplies) {
	const [out, file] = [
		createTempDirectory(),
		typeof tasks === "string" ? tasks : join(createTempDirectory(), "tasks.json"),
	];
	if (file !== tasks) writeFileSync(file, `\ufeff${JSON.stringify(tasks)}`);
	let [runs, replies] = [0, []];
	const getNextReply = (request) => {
		scenario.replies.push(getNextReply);
		if (request.messages.length === 2) replies = getReplies(runs++, getMessageText(request.messages[1]));
		return replies.shift() ?? { text: "Done." };
	};
	scenario.replies.push(getNextReply);
	const argv = [
		process.execPath,
		join(ROOT, "scripts/trial.ts"),
		"--model",
		"scripted/model",
		"--out",
		out,
		...args,
		file,
	];
	const child = Bun.spawn(argv, {
		env: { ...process.env, PATH, PI_CODING_AGENT_DIR: scenario.agentDir },
		stderr: "pipe",
	});
	afterTest(() => child.kill());
	const ended = Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
	const readResults = () => JSON.parse(readFileSync(join(out, readdirSync(out)[0], "results.json"), "utf8"));
	return { child, saved: readResults, ended: ended.then(([stdout, stderr, code]) => ({ stdout, stderr, code })) };
}

async function createProject() {
	const scenario = await createScenario({ config: DEFAULT_CONFIG });
	mkdirSync(join(scenario.cwd, "real"));
	symlinkSync(join(scenario.cwd, "real"), join(scenario.cwd, "link"));
	return [
		scenario,
		[{ name: "tidy", folder: scenario.cwd, prompts: ["Work.", "Finish."], check: "test -f real/done.txt" }],
	];
}

test("it alternates the sides in fresh copies with caches of their own, and reports both", async () => {
	const [scenario, tasks] = await createProject();
	const createReplies = (run) => [...createReads(10), createRead("f1.txt"), badEdit, ...(run === 1 ? [] : [solve])];
	const trial = startTrial(scenario, tasks, ["--runs", "2", "--budget", "5"], (run) =>
		createReplies(run).map(({ calls }) => ({ calls })),
	);
	const { stdout, stderr, code } = await trial.ended;
	const { runs, summary, spent } = trial.saved();
	expect([code, stderr]).toEqual([
		0,
		expect.stringMatching(/^4 runs on scripted\/model.*tidy: 2 prompts.*up to \$5\.00/s),
	]);
	expect(
		runs.map(({ side, solved, turns, failedEdits, refetches }) => [side, solved, turns, failedEdits, refetches]),
	).toEqual([
		["plain", true, 15, 1, 1],
		["diet", false, 14, 1, 1],
		["diet", true, 15, 1, 1],
		["plain", true, 15, 1, 1],
	]);
	expect(scenario.requests.filter(({ messages }) => messages.length === 2).map(({ cached }) => cached)).toEqual([
		0, 0, 0, 0,
	]);
	expect([summary.measures.solved.diet.mean, summary.measures.cacheHitPct.plain.mean > 70]).toEqual([0.5, true]);
	expect(spent).toBeCloseTo(
		runs.reduce((all, { bill }) => all + bill, 0),
		4,
	);
	expect(stdout).toMatch(/solved +100% ± 0% +50% ± 71% +−50%, cannot tell.*Too few runs to tell/s);
	expect([readdirSync(join(scenario.cwd, "real")), existsSync(join(scenario.agentDir, "sessions"))]).toEqual([
		[],
		false,
	]);
});

test("it stops within the budget, and keeps the runs that have finished", async () => {
	const [scenario, tasks] = await createProject();
	const trial = startTrial(scenario, tasks, ["--budget", "0.2", "--json"], (run) =>
		Array.from({ length: run < 2 ? 2 : 900 }, () => createRead("f1.txt")),
	);
	const { stdout, code } = await trial.ended;
	const billed = scenario.requests.reduce(
		(all, { tokens, cached }) => all + (3 * (tokens - cached) + 0.3 * cached) / 1e6,
		0,
	);
	expect([code, billed < 0.2, billed > 0.15]).toEqual([1, true, true]);
	expect(JSON.parse(stdout)).toMatchObject({ stoppedBy: "the budget of $0.20 is spent", summary: { pairs: 1 } });
});

test("an interruption keeps the finished runs, and a git ref gives the files of that commit", async () => {
	const [scenario, [task]] = await createProject();
	const git = "git -c user.name=test -c user.email=test@example.invalid";
	await $`sh -c ${`git init -q && touch real/a && git add f0.txt real link && ${git} commit -qm one && git tag one && echo later > f0.txt`}`.cwd(
		scenario.cwd,
	);
	const tasks = [{ ...task, ref: "one", check: "grep -q 'f0 line' f0.txt && test ! -e f1.txt && touch link/b" }];
	const trial = startTrial(scenario, tasks, ["--budget", "5"], (run) =>
		run < 2 ? [] : [{ calls: [["bash", { command: "sleep 60" }]] }],
	);
	await waitUntil(() => scenario.requests.length === 5);
	trial.child.kill("SIGINT");
	expect((await trial.ended).stdout).toMatch(/^2 runs .*Stopped early: it was interrupted.*solved +100% +100%/s);
	expect([trial.saved().runs.length, readdirSync(join(scenario.cwd, "real"))]).toEqual([2, ["a"]]);
});

test.each([
	[{}, [], "--budget takes"],
	[{}, ["--budget", "1", "--model", "no/such"], 'no model "no/such"'],
	[{ prompt: "Work." }, ["--budget", "1"], 'Task 1: "prompt" is none of'],
	[{ prompts: [] }, ["--budget", "1"], "Task 1: prompts"],
	[{ folder: "nowhere" }, ["--budget", "1"], "nowhere is no folder"],
	[{ prompts: ["/compact"] }, ["--budget", "1"], "may not be a /command"],
	[{}, ["--budget", "0.001"], "must be at least"],
	[{ ref: "v9" }, ["--budget", "1"], 'no git ref "v9"'],
])("wrong input is refused before anything is spent (%#)", async (change, args, cause) => {
	const [scenario, [task]] = await createProject();
	const { stderr, code } = await startTrial(scenario, [{ ...task, ...change }], args, () => []).ended;
	expect([code, stderr, scenario.requests]).toEqual([2, expect.stringContaining(cause), []]);
});

test("a model that refuses the first request ends the trial with its error", async () => {
	const [scenario, tasks] = await createProject();
	const { stdout } = await startTrial(scenario, tasks, ["--budget", "1"], () => [{ status: 401, error: "Bad key." }])
		.ended;
	expect([stdout, scenario.requests.length]).toEqual([expect.stringMatching(/did not answer.*Bad key/), 1]);
});

test("a run or a check that takes too long says so and keeps its passes, and tasks of one name stay apart", async () => {
	const [scenario, [task]] = await createProject();
	writeFileSync(join(scenario.agentDir, "context-diet.json"), '{ "mode": "always", "keepTurns": 0 }');
	const tasks = [
		{ ...task, minutes: 0.05 },
		{ ...task, minutes: 0.05, check: "sleep 60; true" },
	];
	const hang = { calls: [["bash", { command: "sleep 60" }]] };
	const trial = startTrial(scenario, tasks, ["--runs", "1", "--budget", "5"], (run) =>
		run < 2 ? [...createReads(3), hang] : [],
	);
	await trial.ended;
	expect(trial.saved().runs.map(({ task, failure, passes }) => [task, failure, passes.length > 0])).toEqual([
		["tidy", "it took over 0.05 minutes", false],
		["tidy", "it took over 0.05 minutes", true],
		["tidy (2)", "its check took over 0.05 minutes", false],
		["tidy (2)", "its check took over 0.05 minutes", false],
	]);
});

test("a check that cannot be run ends the trial at once", async () => {
	const [scenario, [task]] = await createProject();
	const { stdout } = await startTrial(scenario, [{ ...task, check: "no-such-command" }], ["--budget", "1"], () => [])
		.ended;
	expect([stdout, scenario.requests.length]).toEqual([expect.stringContaining("cannot be run"), 2]);
});

test("a difference is clear only with enough pairs, and an interval that leaves out zero", () => {
	const isClear = (bills) => {
		const runs = bills.flatMap((bill, round) => [
			{ side: "plain", round, bill: 10 },
			{ side: "diet", round, bill },
		]);
		return compareRuns([...runs, { side: "diet", round: 99, bill: 1000 }]).measures.bill.isClear;
	};
	expect(
		[
			[7, 8, 7, 8, 7],
			[7, 8, 7, 8, 7, 8],
			[4, 14, 5, 13, 6, 12],
		].map(isClear),
	).toEqual([false, true, false]);
});

describe("the tasks that come with it", () => {
	const files = {
		zones: ["tariffs", "zones/zone-N.mjs"],
		runbooks: ["runbooks", "runbooks/service-N.md"],
		logs: ["builds", "logs/build-N.log"],
	};

	test.each(Object.values(files))("%s starts unsolved, and its solution passes", async (name) => {
		const cwd = createTempDirectory();
		const runTaskScript = async (verb) =>
			(await $`${process.execPath} ${join(SHIPPED, name)}.ts ${verb}`.cwd(cwd).quiet().nothrow()).exitCode;
		expect([
			await runTaskScript("setup"),
			await runTaskScript("check"),
			await runTaskScript("solve"),
			await runTaskScript("check"),
		]).toEqual([0, 1, 0, 0]);
	});

	test("are long enough for passes and a fold, whose estimates stand beside their real cost", async () => {
		const scenario = await createScenario({ config: DEFAULT_CONFIG });
		const trial = startTrial(
			scenario,
			join(SHIPPED, "tasks.json"),
			["--runs", "1", "--budget", "20"],
			(_run, prompt) => {
				const [, path] = files[/(\w+)\//.exec(prompt)[1]];
				const createReadGroup = (group) =>
					Array.from({ length: 8 }, (_, n) => createRead(path.replace("N", 8 * group + n + 1)));
				return [0, 1, 2, 3, 4, 5].flatMap((group) => [...createReadGroup(group), { text: "Done." }]);
			},
		);
		const { stdout } = await trial.ended;
		const diets = trial.saved().runs.filter(({ side }) => side === "diet");
		const hasFolded = ({ session }) => readFileSync(session, "utf8").includes('"kind":"line"');
		expect(diets.map((run) => [run.task, hasFolded(run)])).toEqual(Object.values(files).map(([name]) => [name, true]));
		for (const { quote: estimate, real: actual } of diets.flatMap(({ passes }) => passes))
			expect(actual.tokens / estimate.tokens).toBeWithin(0.8, 1.25);
		expect(stdout).toMatch(/builds #1 +pass +\d+ +−\S+ +−\S+ +\$\S+ +\$\S+/);
		expect(getRequestText(scenario.requests[0])).toContain("one file in each step");
	});
});
