// The simulator on a small generated session.
import { expect, test } from "bun:test";
import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { $ } from "bun";
import { ROOT } from "../../examples/pi-cli.ts";
import { generateTurns } from "../../scripts/generate-session.ts";
import { serializeSession } from "../support/reports.ts";
import { afterTest, createTempDirectory, waitUntil } from "../support/scratch.ts";

/** An agent directory with one saved session of 90 turns, and three that cannot be replayed. */
function createAgentDirectory() {
	const [store, turns, agentDir] = [SessionManager.inMemory("/project"), generateTurns(7, 45), createTempDirectory()];
	const file = join(agentDir, "sessions/project/work.jsonl");
	mkdirSync(join(file, ".."), { recursive: true });
	writeFileSync(join(file, "../empty.jsonl"), serializeSession({ store }));
	for (let turn = 0; turn < 120; turn++) for (const message of turns.next().value) store.appendMessage(message);
	writeFileSync(file, serializeSession({ store }));
	writeFileSync(join(file, "../garbled.jsonl"), serializeSession({ store }).split("\n").with(50, "{oops").join("\n"));
	writeFileSync(join(file, "../timeless.jsonl"), serializeSession({ store }).replace(/,"timestamp":\d+/g, ""));
	return { agentDir, file };
}

const runSimulator = ({ agentDir }, ...args) =>
	$`${process.execPath} ${join(ROOT, "scripts/simulate.ts")} ${args}`
		.env({ ...process.env, PI_CODING_AGENT_DIR: agentDir })
		.quiet()
		.nothrow();

const runForJson = async (scenario, ...args) => JSON.parse((await runSimulator(scenario, "--json", ...args)).stdout);

function writeExtension(source) {
	const file = join(createTempDirectory(), "extension.ts");
	writeFileSync(file, source);
	return file;
}

function isRunning(pid) {
	const { stdout } = Bun.spawnSync(["ps", "-o", "stat=", "-p", String(pid)]);
	return /^[^Z]/.test(stdout.toString().trim());
}

test("the default settings save on every model, in the user's own sessions, which stay as they are", async () => {
	const scenario = createAgentDirectory();
	const before = readFileSync(scenario.file, "utf8");
	const { stdout, stderr, exitCode } = await runSimulator(scenario, "--json");
	const rows = Object.entries(JSON.parse(stdout));
	const isSound = ({ savedPct, dipPct, failed, midRunLosses }) =>
		savedPct > 0 && dipPct >= -10 && failed + midRunLosses === 0;
	expect([exitCode, rows.length, rows.filter(([, row]) => !isSound(row))]).toEqual([0, 6, []]);
	expect(stderr.toString()).toMatch(
		/Skipped \S+empty\.jsonl: it holds no reply.*garbled\S+ a damaged line.*timeless\S+ a reply lacks/s,
	);
	expect([readFileSync(scenario.file, "utf8") === before, readdirSync(scenario.agentDir)]).toEqual([
		true,
		["sessions"],
	]);
});

test("an extension that rewrites the cache on every request loses, and one that does nothing saves nothing", async () => {
	const scenario = createAgentDirectory();
	const measureSavings = async (handler) => {
		const extension = join(createTempDirectory(), "extension.ts");
		writeFileSync(extension, `export default (pi) => pi.on("context", ${handler});`);
		return JSON.parse((await runSimulator(scenario, "-e", extension, "-m", "gpt-5.6", "--json")).stdout)["gpt-5.6"];
	};
	const stamp = `({ messages }) => void (messages.find(({ role }) => role === "user").content = String(messages.length))`;
	expect(await measureSavings("() => {}")).toMatchObject({ savedPct: 0, rewrites: 0, gapsPer100: 0 });
	expect((await measureSavings(stamp)).savedPct).toBeLessThan(-100);
});

test("the ledger is within two points of the simulator, on the sessions that it keeps", async () => {
	const [scenario, kept] = [createAgentDirectory(), createTempDirectory()];
	const table = JSON.parse((await runSimulator(scenario, "-m", "opus-4.8", "--each", "--keep", kept, "--json")).stdout);
	const report = await $`${process.execPath} ${join(ROOT, "scripts/report.ts")} ${kept} --json`.json();
	expect(Math.abs(report.alreadySavedPct - table["opus-4.8 work"].savedPct)).toBeLessThan(2);
});

test("parallel workers give the same rows as one worker, in the same order", async () => {
	const scenario = createAgentDirectory();
	const lines = readFileSync(scenario.file, "utf8").split("\n");
	writeFileSync(join(scenario.file, "../short.jsonl"), lines.slice(0, 40).join("\n"));
	const runWithWorkers = (count) => runForJson(scenario, "-m", "gpt-5.6,deepseek", "--each", "-j", count);
	const parallel = await runWithWorkers("3");
	expect(Object.keys(parallel)).toEqual([
		"gpt-5.6 short",
		"gpt-5.6 work",
		"gpt-5.6",
		"deepseek short",
		"deepseek work",
		"deepseek",
	]);
	expect(parallel).toEqual(await runWithWorkers("1"));
});

test("a worker in a busy loop ends when the simulator is killed", async () => {
	const pidFile = join(createTempDirectory(), "pid");
	const extension = writeExtension(`import { writeFileSync } from "node:fs";
		export default () => { writeFileSync(${JSON.stringify(pidFile)}, String(process.pid)); for (;;); };`);
	const args = ["-m", "deepseek", "-e", extension, createAgentDirectory().file];
	const simulator = Bun.spawn([process.execPath, join(ROOT, "scripts/simulate.ts"), ...args]);
	afterTest(() => simulator.kill("SIGKILL"));
	await waitUntil(() => existsSync(pidFile) && readFileSync(pidFile, "utf8"), 50_000);
	const workerPid = Number(readFileSync(pidFile, "utf8"));
	afterTest(() => isRunning(workerPid) && process.kill(workerPid, "SIGKILL"));
	expect(isRunning(workerPid)).toBe(true);
	simulator.kill("SIGKILL");
	await waitUntil(() => !isRunning(workerPid));
});

test.each([
	["exits", 'console.error("last output"); process.exit(7);', /last output.*exited with code 7 while playing \S+work/s],
	["throws", 'throw new Error("cannot load");', /cannot load/],
])("an extension that %s on loading stops the run with the cause", async (_name, body, expected) => {
	const extension = writeExtension(`export default () => { ${body} };`);
	const { stderr, exitCode } = await runSimulator(createAgentDirectory(), "-m", "deepseek,gpt-5.6", "-e", extension);
	expect([exitCode, stderr.toString()]).toEqual([2, expect.stringMatching(expected)]);
});

test("the extension's output is counted, and printed once with --verbose", async () => {
	const scenario = createAgentDirectory();
	const args = [
		"-m",
		"deepseek",
		"-e",
		writeExtension('export default (pi) => pi.on("context", () => console.log("hello"));'),
	];
	const [quiet, verbose] = [await runSimulator(scenario, ...args), await runSimulator(scenario, ...args, "--verbose")];
	expect(`${quiet.stdout}${quiet.stderr}${verbose.stdout}`).not.toContain("hello");
	expect(quiet.stderr.toString()).toContain("printed 1 distinct line");
	expect(verbose.stderr.toString().match(/hello/g)).toHaveLength(1);
});

test("every table fits 80 columns, with all models and a long session name", async () => {
	const scenario = createAgentDirectory();
	const file = join(createTempDirectory(), `${"long-name-".repeat(9)}.jsonl`);
	copyFileSync(scenario.file, file);
	const output = (await runSimulator(scenario, "--each", "--breakdown", file)).stdout.toString();
	expect(output.split("\n").filter((line) => line.length > 80)).toEqual([]);
	expect(output).toMatch(/^Cost without extension( +\$[\d.]+){5} +[\d.]+h$/m);
	expect(output).toMatch(/^long-name-\S+ +\$[\d.]+ +[\d.]+%/m);
	expect(output.match(/^Total +100\.0 /gm)).toHaveLength(6);
});

test("--breakdown adds up to each side's bill, and only the extension has stubs and edit rewrites", async () => {
	const rows = await runForJson(createAgentDirectory(), "-m", "opus-4.8,gpt-5.6,deepseek", "--breakdown");
	expect(Object.keys(rows)).toHaveLength(3);
	for (const { savedPct, breakdown } of Object.values(rows)) {
		const sumSide = (side) => Object.values(breakdown).reduce((total, points) => total + points[side], 0);
		const { logAndStubReads, editRewrites, olderResultReads } = breakdown;
		expect(Math.abs(sumSide("plain") - 100)).toBeLessThan(0.06);
		expect(Math.abs(sumSide("extension") - (100 - savedPct))).toBeLessThan(0.11);
		expect([logAndStubReads.plain, editRewrites.plain]).toEqual([0, 0]);
		expect(logAndStubReads.extension).toBeGreaterThan(0);
		expect(olderResultReads.extension).toBeLessThan(olderResultReads.plain);
	}
});

test("--breakdown assigns another extension's cache misses to its edits", async () => {
	const extension = writeExtension(`export default (pi) => pi.on("context", ({ messages }) => {
		messages.find(({ role }) => role === "user").content = String(messages.length);
	});`);
	const { breakdown } = (await runForJson(createAgentDirectory(), "-m", "deepseek", "-e", extension, "--breakdown"))
		.deepseek;
	expect(breakdown.editRewrites.extension).toBeGreaterThan(100);
	expect(breakdown.olderResultReads.extension).toBe(0);
	expect(breakdown.outputAndNewInput.extension).toBeCloseTo(breakdown.outputAndNewInput.plain, 0);
});

test("--tuning reaches the extension", async () => {
	const scenario = createAgentDirectory();
	const countRewrites = async (tuning) =>
		(await runForJson(scenario, "-m", "gpt-5.6", "--tuning", tuning))["gpt-5.6"].rewrites;
	expect(await countRewrites('{"payback":{"minShare":1}}')).toBeLessThan(await countRewrites("{}"));
});

test.each([
	[["-m", "gpt-9"], 'Unknown model "gpt-9". Expected one of opus-5.6'],
	[["--window", "big"], '--window is "big". Expected an integer'],
	[["-j", "0"], '--jobs is "0". Expected an integer of at least 1'],
	[["--tuning", "{oops"], '--tuning is "{oops". Expected valid JSON'],
	[["--tuning", '{"oops":1}'], 'Unknown key "oops" in --tuning'],
	[["--tuning", '{"payback":{"minShare":"1"}}'], '--tuning.payback.minShare is "1". Expected a number'],
	[["--tuning", "{}", "-e", "other.ts"], "cannot be used with -e"],
	[["-e", "nowhere.ts"], "no extension at"],
	[["--config", '{"mode":"colder"}'], "--config: mode"],
	[["--config", "{oops"], "--config: it is not valid JSON"],
])("%j is refused with its cause", async (args, cause) => {
	const { stderr, exitCode } = await runSimulator({ agentDir: createTempDirectory() }, ...args);
	expect([exitCode, stderr.toString()]).toEqual([2, expect.stringContaining(cause)]);
});

test.each(["1000", "4000"])(
	"a window of %s tokens, in which no session ends, is refused with its cause",
	async (window) => {
		const { stdout, stderr, exitCode } = await runSimulator(createAgentDirectory(), "-m", "local", "--window", window);
		expect([exitCode, stdout.toString()]).toEqual([2, ""]);
		expect(stderr.toString()).toContain(
			`finished on local: plain pi's requests do not fit a window of ${window} tokens`,
		);
	},
);
