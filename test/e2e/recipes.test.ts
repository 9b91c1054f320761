// Each recipe in docs/recipes.md, taken from that page and run in a real pi.
import { expect, test } from "bun:test";
import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { CURRENT_PI, ONLY_NAMED_RESOURCES, ROOT } from "../../examples/pi-cli.ts";
import { arrangeExtensions, registerSummarizer } from "../support/other-extensions.ts";
import { WITH_EXTENSION } from "../support/pi-process.ts";
import { createReads, createScenario, getRequestText, getStubs, isSummary, RealPi } from "../support/real-pi.ts";

/** The code blocks under a heading. */
function readRecipe(title) {
	const section = readFileSync(join(ROOT, "docs/recipes.md"), "utf8")
		.split("\n## ")
		.find((text) => text.startsWith(title));
	return [...section.matchAll(/```\w*\n(.*?)\n```/gs)].map(([, code]) => code);
}

const sendPrompts = async (pi, lines) => {
	for (const line of lines.split("\n")) await pi.session.prompt(line);
};

/** Runs a script in which `pi` is this checkout's, with some arguments. */
function runScript(script, { agentDir, cwd }, args) {
	const pi = `pi() { ${[process.execPath, CURRENT_PI, ...args].map($.escape).join(" ")} "$@" </dev/null; }`;
	return $`bash -e -o pipefail -c ${`${pi}\n${script}`}`
		.cwd(cwd)
		.env({ ...process.env, PI_CODING_AGENT_DIR: agentDir })
		.quiet();
}

const defaults = { mode: "payback", keepTurns: "auto" };
const free = { cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }, promptCache: undefined };

test("a local model", async () => {
	const [settings, config] = readRecipe("A local model").map((json) => JSON.parse(json.replace("ollama", "scripted")));
	const pi = await RealPi.open({ window: 32_000, model: free, settings, config: defaults });
	expect(getStubs(await pi.run(createReads(30)))).toEqual([]);
	expect([
		getRequestText(await pi.run(createReads(15))).includes("A record of the earlier conversation"),
		pi.requests.some(isSummary),
	]).toEqual([true, false]);
	expect(await pi.command()).toContain("avoided 1 compaction");
	const uncached = await RealPi.open({ model: free, config: { ...defaults, ...config } });
	expect(getStubs(await uncached.run(createReads(30))).length).toBeGreaterThan(0);
});

test("a subscription", async () => {
	const pi = await RealPi.open({ config: defaults });
	pi.session.modelRuntime.isUsingOAuth = () => true;
	pi.session.modelRuntime.getProvider("scripted").auth.oauth = { isSubscription: true };
	await pi.run(createReads(90));
	await sendPrompts(pi, readRecipe("A subscription")[0]);
	expect([/The diet saved \S+%/.test(pi.notices.at(-1)), pi.notices.at(-1).includes("$")]).toEqual([true, false]);
});

test.skipIf(process.platform === "win32")("CI and print mode", async () => {
	const scenario = await createScenario({ config: defaults });
	scenario.replies.push(...createReads(40));
	scenario.replies.push({ text: "A long answer.\n".repeat(10_000) });
	await runScript(readRecipe("CI and print mode")[0], scenario, WITH_EXTENSION);
	expect(JSON.parse(readFileSync(join(scenario.cwd, "diet.json"), "utf8")).saved).toBeGreaterThan(0);
});

test("a team's project settings", async () => {
	const pi = await RealPi.open();
	await sendPrompts(pi, readRecipe("A team's project settings")[0]);
	expect(existsSync(join(pi.scenario.cwd, ".pi/context-diet.json"))).toBe(true);
	expect(await (await pi.restart()).command("config")).toMatch(
		/mcp__jira__\*"\] +project\nkeepFiles +\["docs\/spec\/\*\*","ARCHITECTURE.md"\] +project/,
	);
});

test.skipIf(process.platform === "win32")("beside a redactor", async () => {
	const scenario = await createScenario({ config: { mode: "always" } });
	const redactor = `export default (pi) => pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replaceAll("99999", "***")));`;
	writeFileSync(join(scenario.cwd, "redactor.ts"), redactor);
	scenario.replies.push(
		...["seq 99800 $((99998 + 1))", "seq 300"].map((command) => ({ calls: [["bash", { command }]] })),
		...createReads(4),
	);
	await runScript(
		`${readRecipe("Beside a redactor")[0].replace("./pi-context-diet", $.escape(ROOT))} -p Go.`,
		scenario,
		ONLY_NAMED_RESOURCES,
	);
	expect(getStubs(scenario.requests.at(-1))[0]).toEndWith("298\n299\n300");
	expect(scenario.requests.filter((request) => getRequestText(request).includes("99999"))).toEqual([]);
});

test("beside another compactor", async () => {
	const pi = await RealPi.open({
		settings: { compaction: { keepRecentTokens: 1000 } },
		extensions: arrangeExtensions("before", registerSummarizer),
	});
	await sendPrompts(pi, readRecipe("Beside another compactor")[0]);
	await pi.run(createReads(8));
	await pi.session.compact();
	expect([pi.getEntries("compaction")[0].fromHook, pi.requests.some(isSummary)]).toEqual([true, false]);
	expect(await pi.command("compact")).toContain("safe off");
});

test("subagents", async () => {
	const scenario = await createScenario({ config: defaults });
	await runScript(`pi install ${$.escape(ROOT)}`, scenario, []);
	scenario.replies.push(...createReads(60));
	const { stderr } = await runScript(readRecipe("Subagents")[0], scenario, []);
	expect(stderr.toString()).toMatch(/The diet saved \$.*Find every caller of parse\(\)\./s);
});

test("the SDK", async () => {
	const scenario = await createScenario({ config: { ...defaults, keepTurns: 2 } });
	scenario.replies.push(...createReads(40));
	symlinkSync(ROOT, join(scenario.cwd, "pi-context-diet"), "junction");
	symlinkSync(join(ROOT, "node_modules"), join(scenario.cwd, "node_modules"), "junction");
	writeFileSync(join(scenario.cwd, "agent.mjs"), readRecipe("The SDK")[0]);
	const { stdout } = await runScript(`${$.escape(process.execPath)} agent.mjs`, scenario, []);
	expect(JSON.parse(stdout).saved).toBeGreaterThan(0);
});
