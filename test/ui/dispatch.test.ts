import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { COMMANDS } from "../../src/ui/commands/command-table.ts";
import { countStubs, createFakePi, createSignedThinking, generateLog } from "../support/fake-pi.ts";
import { claude, deepseek, gemini } from "../support/models.ts";

const readSavedConfig = (pi) => JSON.parse(readFileSync(pi.configPath, "utf8"));

test.each([
	["off", { enabled: false }],
	["on", { enabled: true }],
	["keep 7", { keepTurns: 7 }],
	["ttl 2.5", { cacheTtlMinutes: 2.5 }],
	["  TTL  Auto ", { cacheTtlMinutes: "auto" }],
	["mode payback", { mode: "payback" }],
	["set Keep-Files docs/**/*.md, README.md", { keepFiles: ["docs/**/*.md", "README.md"] }],
	["set mode always global", { mode: "always" }],
	["set keepTurns=5 --global", { keepTurns: 5 }],
	["set enabled no", { enabled: false }],
	["args off", { elideArgs: false }],
	["compact on", { compact: true }],
	["compact off", { compact: false }],
	["compact at 60% global", { compactAbovePercent: 60 }],
	["thinking on", { thinking: true }],
	["thinking off", { thinking: false }],
	["thinking drop on", { thinkingDrop: true }],
])("%p saves %j", async (input, change) => {
	const pi = createFakePi();
	await pi.command(input);
	expect(readSavedConfig(pi)).toEqual({ mode: "cold", keepTurns: 2, ...change });
});

test.each([
	"nonsense",
	"keep",
	"keep -1",
	"keep 1 2",
	"mode warm",
	"compact at 5",
	"compact at 50 here",
	"report some",
	"thinking drop",
	"set nothing 1",
	"set keepTurns",
	"status --xml",
	"report --by colour",
	"report --since 3/4/2026",
	"report --sinse today",
])("%p prints the usage and changes nothing", async (input) => {
	const pi = createFakePi();
	const usage = await pi.command(input);
	expect(usage).toContain("Usage: /context-diet");
	expect(usage.split("\n").filter((line) => line.length > 78)).toEqual([]);
	expect(readSavedConfig(pi)).toEqual({ mode: "cold", keepTurns: 2 });
});

const getCompletions = async (pi, typed) => (await pi.registered.getArgumentCompletions(typed)) ?? [];
const getLabels = async (pi, typed) => (await getCompletions(pi, typed)).map(({ label }) => label);

test("Tab reaches every command word by word, each with a description", async () => {
	const pi = createFakePi();
	for (const { name } of COMMANDS.filter(({ name }) => name)) {
		const words = name.split(" ");
		const typed = words.with(-1, "").join(" ");
		expect(await getCompletions(pi, typed)).toContainEqual({
			value: name,
			label: words.at(-1),
			description: expect.any(String),
		});
	}
	expect(await getCompletions(pi, "MODE p")).toMatchObject([{ value: "mode payback", label: "payback" }]);
});

test.each([
	["mode cold ", ["session", "project", "model", "global"]],
	["off s", ["session"]],
	["set keepF", ["keepFiles"]],
	["set mode ", ["cold", "payback", "always"]],
	["set elideArgs ", ["true", "false"]],
	["report all --by m", ["month", "model"]],
	["report --since y", ["yesterday"]],
	["report all --json ", ["--by", "--since", "--until", "--breakdown", "--all-rows", "--presets"]],
	["status --json ", []],
])("Tab after %p offers %j", async (typed, expected) => {
	expect(await getLabels(createFakePi(), typed)).toEqual(expected);
});

test("Tab offers the ids and paths that each command can take, and finds a file by its name", async () => {
	const pi = createFakePi().call("read", { path: "docs/Spec.md" }, generateLog("spec"));
	const spec = pi.resultId;
	pi.chat(3).resume();
	const fresh = pi.call("bash", { command: "make" }, generateLog("make")).resultId;
	expect(await getLabels(pi, "pin ")).toEqual(["docs/Spec.md", spec, fresh]);
	expect(await getLabels(pi, "pin ./docs")).toEqual(["docs/Spec.md"]);
	expect(await getCompletions(pi, "pin spec")).toMatchObject([{ value: "pin docs/Spec.md" }]);
	expect([await getLabels(pi, "drop "), await getLabels(pi, "restore "), await getLabels(pi, "unpin ")]).toEqual([
		[fresh],
		["all", "docs/Spec.md", spec],
		[],
	]);
	await pi.command("pin docs/Spec.md");
	expect(await getLabels(pi, "unpin ")).toEqual(["all", "docs/Spec.md", spec]);
});

test("help fits a screen of 60 by 24, and names every command", async () => {
	const lines = (await createFakePi().command("help")).split("\n");
	const words = lines.join(" ").split(/\W+/);
	expect(COMMANDS.filter(({ name }) => name && !words.includes(name.split(" ")[0]))).toEqual([]);
	expect([lines.length <= 20, lines.filter((line) => line.length > 58), lines[1]]).toEqual([
		true,
		[],
		expect.stringContaining("status"),
	]);
});

test("now passes once on a warm cache, and says why when it cannot", async () => {
	const pi = createFakePi();
	expect(await pi.command("now")).toContain("Nothing is stale yet");
	expect(await pi.work(6).command("now")).toMatch(/elides at least 3 items/);
	expect(countStubs(pi.work(4).request())).toBe(3);
	await pi.command("off");
	expect(await pi.command("now")).toContain("the diet is off");
});

test("off says what it costs, and warns when the history will not fit", async () => {
	const pi = createFakePi().work(30).pause(60).user().reply();
	expect(await pi.command("off")).toMatch(/sent unedited: \d+.*k more tokens.*up to \$0\.\d+\. Saved for all/);
	pi.model = { ...claude, contextWindow: 10_000 };
	expect(await pi.command("off")).toContain("will not fit the 10k window");
});

test("show lists what is elided and what is next, biggest first, as plain text", async () => {
	const pi = createFakePi()
		.work(20)
		.call("bash", { command: `\x1b[31mbig\n${"x".repeat(200)}` }, generateLog("big", 300))
		.chat(3);
	pi.resume();
	const [elided, next] = (await pi.call("read", { path: "a.ts" }, generateLog("a")).chat(3).command("show")).split(
		"\n\n",
	);
	expect(elided).toMatch(/^Elided: 21 items, \S+ tokens\n +\S+ +\w+ +bash ␛\[31mbig x+…\n.*and 6 smaller$/s);
	expect(next).toMatch(/^Stale, not yet elided: 1 item.*\n.* read a\.ts$/);
	expect(await createFakePi().command("show")).toContain("Elided: nothing");
});

test("compact at holds for the session, across a restart", async () => {
	const pi = createFakePi({ compact: true, progressColor: false }, { model: { ...claude, contextWindow: 100_000 } });
	await pi.command("compact at 40");
	expect([pi.restart().footer, readSavedConfig(pi).compactAbovePercent]).toEqual([
		"🥗 nothing saved yet · context 0%, compacts at 40%",
		undefined,
	]);
	await pi.command("compact at 50 global");
	expect(pi.footer).toEndWith("compacts at 50%");
});

test("compact now says that the session is busy", async () => {
	expect(await Object.assign(createFakePi(), { idle: false }).command("compact now")).toContain("busy");
});

const createReasoningSession = (model) => createFakePi({}, { model }).work(1, (name) => [createSignedThinking(name)]);

test("thinking says when reasoning cannot be digested", async () => {
	expect(await createReasoningSession(claude).command("thinking")).toMatch(/cannot be digested.\n.*thinking drop on/);
	expect(await createReasoningSession(gemini).command("thinking")).toContain("It is not dropped either");
});

test("thinking dump needs a saved session", async () => {
	expect(await createReasoningSession(deepseek).command("thinking dump")).toContain("not saved");
});

describe("the footer", () => {
	test("shows the net saving, and can be hidden", () => {
		const pi = createFakePi().work(6);
		pi.resume();
		expect(pi.answer().user().work(1).footer).toMatch(/^🥗 saved \$0\.\d+ \(\d+%\)$/);
		pi.configure({ showStatus: false }).request();
		expect(pi.footer).toBeUndefined();
	});

	test("marks mode always, which also warns at the start and elides on every request", async () => {
		const pi = createFakePi({ mode: "always" }).work(6);
		expect(pi.getPasses()).toHaveLength(2);
		expect(pi.footer).toEndWith("⚠ mode always");
		expect(pi.notices).toEqual([expect.stringContaining("mode always")]);
		expect(await pi.command("mode always")).toContain("invalidates the prompt cache");
	});

	test("goes from green through amber to red on the way to a compaction", () => {
		const pi = Object.assign(createFakePi({ compact: true }, { model: { ...claude, contextWindow: 20_000 } }), {
			mode: "tui",
		});
		const colors = [2, 12, 4].map((turns) => /<(\w+)>context \d+%, compacts at 75%/.exec(pi.work(turns).footer)[1]);
		expect(colors).toEqual(["success", "warning", "error"]);
	});
});
