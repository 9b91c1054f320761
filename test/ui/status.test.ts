import { expect, test } from "bun:test";
import { describePass } from "../../src/ui/status/pass-text.ts";
import { createFakePi, createSignedThinking, generateLog } from "../support/fake-pi.ts";
import { bindingClaude, local, unknown } from "../support/models.ts";

const getHeadLines = async (pi) => (await pi.command("status")).split("\n").slice(0, 3);
const createSavingSession = (config, options) => createFakePi(config, options).work(30).pause(600).user().work(1);

test("the status starts with what it saved, what it leaves out and what is next, within 80 columns", async () => {
	const pi = createSavingSession();
	expect(await getHeadLines(pi)).toEqual([
		expect.stringMatching(/^Saved \$0\.\d+ so far, \d+\.\d% of the cost without the diet\.$/),
		expect.stringMatching(/^Eliding 27 old items \(\S+ tokens\)/),
		expect.stringMatching(/^Next: elide \S+ stale tokens once the cache expires/),
	]);
	expect((await pi.command()).split("\n").filter((line) => line.length > 78)).toEqual([]);
	expect(await pi.command()).toBe(await pi.command("status"));
});

test.each([
	[() => createFakePi(), "Next: nothing to elide until output becomes stale."],
	[() => createFakePi({ enabled: false }), "Elision is paused because the diet is off."],
	[() => Object.assign(createFakePi(), { tools: [] }), "because the read tool is not active"],
	[() => createFakePi({ mode: "payback" }).work(4), "once the saving exceeds the rewrite cost"],
	[() => createFakePi().work(9).pause(600), "the cache had expired"],
	[() => createFakePi({ mode: "payback" }, { model: bindingClaude }).work(9), "at your next prompt"],
	[() => createFakePi({ mode: "payback" }, { model: local }).work(9), "when the context window is nearly full"],
	[() => createFakePi({}, { model: unknown, cacheMinutes: 0 }).work(14), "within 10 requests"],
])("the third line explains the planner's decision (%#)", async (make, words) => {
	const [, , next] = await getHeadLines(make());
	expect([next.includes(words), next.length <= 78, next]).toEqual([true, true, next]);
});

test("a loss is called a cost", async () => {
	const pi = createFakePi({ keepTurns: 20 }).work(25);
	await pi.command("now");
	expect((await getHeadLines(pi.reply()))[0]).toMatch(/^Cost \$0\.\d+ so far, \S+ more than without the diet/);
});

test("a subscriber sees the share and compactions, and no dollars anywhere", async () => {
	const pi = Object.assign(createFakePi({ mode: "payback" }, { model: { ...unknown, contextWindow: 50_000 } }), {
		isSignedIn: true,
	});
	pi.restart().work(70);
	expect((await getHeadLines(pi))[0]).toMatch(/^Saved \S+% so far, at list prices, and avoided \d compactions?\.$/);
	for (const input of ["status", "thinking", "undo", "now", "off"]) expect(await pi.command(input)).not.toContain("$");
	expect(JSON.parse(await pi.command("status --json"))).toMatchObject({
		billed: false,
		bill: 0,
		listPrice: { bill: expect.closeTo(pi.bill, 4) },
	});
});

test("status --json and show --json are one document each, and agree with the request", async () => {
	const pi = createSavingSession().call("bash", { command: "\x1b[31m\u202e\u009bred" }, generateLog("red"));
	pi.mode = "tui";
	const [statusText, showText] = [await pi.command("status --json"), await pi.command("show --json")];
	expect(statusText + showText).not.toMatch(/[\p{Cc}\u202e]/u);
	const [status, { window, items, ...show }] = [JSON.parse(statusText), JSON.parse(showText)];
	expect(status).toMatchObject({
		version: 1,
		requests: 32,
		bill: expect.closeTo(pi.bill, 4),
		elided: { items: 27 },
		next: { reason: "warm cache" },
	});
	expect([show.version, items.length, items.filter(({ state }) => state === "elided").length]).toEqual([1, 32, 27]);
	const { size, used, free, ...parts } = window;
	expect([used + free, Object.values(parts).reduce((a, b) => a + b)]).toEqual([size, used]);
	const { input, cacheRead, cacheWrite } = pi.reply().store.getLeafEntry().message.usage;
	expect(used / (input + cacheRead + cacheWrite)).toBeWithin(0.95, 1.05);
});

test("each item has a state and a reason", async () => {
	const pi = createFakePi({ keepFiles: ["*.md"] }).work(1, (name) => [createSignedThinking(name)]);
	pi.call("read", { path: "a.md" }, generateLog("a"))
		.call("read", { path: "SKILL.md" }, "short")
		.call("mcp", {}, generateLog("huge", 9000));
	pi.call("read", { path: "b.ts" }, generateLog("b"))
		.call("read", { path: "b.ts" }, generateLog("b2"))
		.call("read", { path: "c.ts" }, generateLog("c"));
	await pi.command("pin c.ts");
	const { items: parts } = JSON.parse(await pi.work(1).command("show --json"));
	expect(parts.map(({ tool, subject, state, why }) => `${tool} ${subject}: ${state}, ${why}`).sort()).toMatchSnapshot();
});

test("a pass that turns lines of a log back into stubs does not claim to leave them out", async () => {
	const pi = createFakePi().work(40);
	pi.resume();
	pi.reply().configure({}).resume();
	await pi.reply().command("undo");
	pi.user().request();
	const [, fold, undo] = pi.createContext().session.ledger.passes.accounts.map(describePass);
	expect([fold, undo]).toEqual([
		expect.stringContaining("into a log"),
		expect.stringMatching(/^applied your undo to \d+ items · \+/),
	]);
});

test("details appear when they are not zero, or on request", async () => {
	const getLabels = async (pi, input) =>
		(await pi.command(input))
			.split("\n")
			.slice(4)
			.flatMap((line) => /^\S+/.exec(line) ?? []);
	expect((await createFakePi().work(2).command()).split("\n")).toHaveLength(3);
	expect(await getLabels(createSavingSession().compact(), "status")).toEqual(["Net", "Last", "Compaction"]);
	expect(await getLabels(createFakePi(), "status all")).toEqual([
		"Re-fetched",
		"Compaction",
		"Elided",
		"Settings",
		"Cache",
		"Calibration",
	]);
});

test("a session that is behind says when it breaks even, and does so then", async () => {
	const pi = createFakePi({ keepTurns: 20 }).work(35);
	await pi.command("now");
	const requests = Number(/^It breaks even in about (\d+) requests\.$/m.exec(await pi.reply().command())[1]);
	expect(await pi.chat(requests - 2).command()).toMatch(/^Cost/);
	expect(await pi.chat(4).command()).not.toContain("breaks even");
});

test("a pass that applies an undo and also elides reports the undo first, apart from its own reason", async () => {
	const pi = createFakePi().work(10);
	pi.resume();
	await pi.answer().user().work(6).command("undo");
	pi.resume();
	expect(describePass(pi.createContext().session.ledger.passes.accounts.at(-1))).toMatch(
		/^applied your undo to 7 items, and elided \d+ items: the cache had expired/,
	);
});

test.each([
	["status foo", 'Unknown argument "foo" for status. Expected "all" or "--json".'],
	["pins foo", 'Unknown argument "foo" for pins. Expected no arguments.'],
	["show --json foo", 'Unknown argument "foo" for show. Expected only [--json].'],
	["off here", 'Unknown argument "here" for off. Expected a scope: session, project, model, global.'],
	["foo", 'Unknown command "foo". Expected one of the commands below.'],
	["mode warm", 'Invalid value "warm" for mode. Expected "cold" or "payback" or "always".'],
])("the error for %p names the invalid value and the expected ones", async (input, message) => {
	expect((await createFakePi().command(input)).replaceAll("\n", " ")).toStartWith(message);
});
