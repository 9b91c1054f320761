import { expect, test } from "bun:test";
import { KeybindingsManager, TUI_KEYBINDINGS, visibleWidth } from "@earendil-works/pi-tui";
import { OWN_SUMMARY_DETAILS } from "../../src/session/session-entries.ts";
import {
	createFakePi,
	createSignedThinking,
	findRecallPath,
	generateLog,
	getResults,
	isStub,
} from "../support/fake-pi.ts";
import { claude } from "../support/models.ts";

const KEYS = {
	up: "\x1b[A",
	down: "\x1b[B",
	pageDown: "\x1b[6~",
	pageUp: "\x1b[5~",
	home: "\x1b[H",
	end: "\x1b[F",
	enter: "\r",
	tab: "\t",
	escape: "\x1b",
};

/** Opens the panel as pi does. `closed` gives the command's last message. */
async function openPanel(pi, { rows = 30, bindings = {} } = {}) {
	const screen = { isOpen: true };
	const opened = Promise.withResolvers();
	pi.ui.custom = (factory) =>
		new Promise((resolve) => {
			const closePanel = (result) => resolve(Object.assign(screen, { isOpen: false }) && result);
			const keybindings = new KeybindingsManager(TUI_KEYBINDINGS, bindings);
			screen.panel = factory({ terminal: { rows } }, { fg: (_color, value) => value }, keybindings, closePanel);
			opened.resolve();
		});
	screen.closed = pi.command("show");
	await Promise.race([opened.promise, screen.closed]);
	return Object.assign(screen, {
		lines: (width = 80) => screen.panel.render(width).map((line) => line.replaceAll("\x1b[0m", "").trimEnd()),
		text: (width) => screen.lines(width).join("\n"),
		selected: () => screen.lines().find((line) => line.startsWith(" →")),
		press(...keys) {
			for (const key of keys) {
				screen.lines();
				screen.panel.handleInput(KEYS[key] ?? key);
			}
			return screen;
		},
	});
}

/** A large elided read, a command that is due, instructions, and a recent result. */
function createSession() {
	const pi = createFakePi({}, { model: { ...claude, contextWindow: 50_000 } });
	pi.call("read", { path: "src/big.ts" }, generateLog("big", 400))
		.call("read", { path: "AGENTS.md" }, generateLog("rule", 200))
		.chat(3);
	pi.pause(600).user().call("bash", { command: "make all" }, generateLog("all", 300)).chat(3);
	return pi.work(1, (name) => [createSignedThinking(name)]).reply();
}

const maskIds = (text) => text.replace(/\b[0-9a-f]{8}\b/g, "<id>");

test.each([60, 120])("at %d columns it shows the window and the items, biggest first", async (width) => {
	const screen = await openPanel(createSession());
	expect(maskIds(screen.text(width))).toMatchSnapshot();
	expect(maskIds(screen.press("enter").text(width))).toMatchSnapshot();
});

test("keys move, filter and sort", async () => {
	const screen = await openPanel(createSession());
	expect(screen.press("down").selected()).toContain("make all");
	expect(screen.press("end", "home", "up", "down").selected()).toContain("big.ts");
	expect(screen.press("/", ..."PROT read").text()).toMatch(/1\/1, by size\)\n.*AGENTS.md/);
	expect(screen.press("enter", "s").text()).toMatch(/by age.*Filter: PROT read/s);
	expect(screen.press("/", "z").text()).toContain("No item matches");
	expect(screen.press("enter", "enter", "d", "escape", "down").selected()).toContain("AGENTS.md");
	expect(screen.press("s").selected()).toContain("whole");
	expect(screen.press("s").selected()).toContain("bash");
	expect(screen.press("s").selected()).toContain("big.ts");
	expect([screen.isOpen, screen.press("escape").isOpen]).toEqual([true, false]);
});

test("it follows the user's key bindings", async () => {
	const screen = await openPanel(createSession(), {
		bindings: { "tui.select.down": "ctrl+n", "tui.select.cancel": "q" },
	});
	expect(screen.press("\x0e").selected()).toContain("make all");
	expect([screen.text().includes("q close"), screen.press("q").isOpen]).toEqual([true, false]);
});

test("changes are priced before they are applied, and made only then", async () => {
	const pi = createSession();
	const screen = await openPanel(pi);
	const entries = pi.store.getEntries().length;
	expect(screen.press("r", "down", "p", "down", "d").text()).toMatch(
		/→ restore.*→ pin.*→ drop.*3 changes pending: \+\S+ tokens per request, cache rewrite \$0\.\d+ \(estimated\)/s,
	);
	expect(pi.store.getEntries()).toHaveLength(entries);
	expect(await screen.press("a").closed).toContain("Your changes are applied");
	expect(getResults(pi.resume()).map(isStub)).toEqual([false, true, false, false]);

	await (await openPanel(pi.reply())).press("p", "a").closed;
	expect(isStub(getResults(pi.resume())[0])).toBe(true);
});

test("a key takes its own change back, a refusal says why, and closing asks before it discards", async () => {
	const pi = createSession();
	const screen = await openPanel(pi);
	expect(screen.press("r", "r").text()).not.toContain("pending");
	expect(screen.press("d").text()).toContain("Cannot drop this: it is already elided.");
	expect(screen.press("down", "r").text()).toContain("already sent in full");
	expect(screen.press("d", "escape").text()).toContain("again to discard");
	await screen.press("escape").closed;
	expect(getResults(pi.user().request()).map(isStub)).toEqual([true, false, false, false]);
});

test("changes that would not fit the window cannot be applied", async () => {
	const pi = createSession();
	pi.model = { ...pi.model, contextWindow: 16_384 + 7000 };
	const screen = (await openPanel(pi)).press("r", "a");
	expect([screen.isOpen, screen.text().replaceAll("\n", "")]).toEqual([true, expect.stringContaining("would not fit")]);
});

test.each([
	[20, 24],
	[60, 24],
	[101, 50],
])("wide characters and escape codes stay text, within %d columns and %d rows", async (width, rows) => {
	const hostile = "\x1b[2J\x1b]0;title\x07\u009b\u202e漢字😀\t\r".repeat(40);
	const screen = await openPanel(createFakePi().call("bash", { command: hostile }, `${hostile}\n`.repeat(50)), {
		rows,
	});
	for (const key of ["d", "enter", "pageDown", "escape", "/", "漢"]) {
		const lines = screen.press(key).lines(width);
		expect(lines.filter((line) => visibleWidth(line) > width)).toEqual([]);
		if (width >= 60) expect(lines.length).toBeLessThanOrEqual(rows - 4);
		if (key.length > 1 && width >= 60)
			expect(lines.join("")).toSatisfy((text) => text.includes("␛") && !/[\p{Cc}\u202e]/u.test(text));
	}
});

test("a long original scrolls to its end and back", async () => {
	const screen = (await openPanel(createSession())).press("enter", "pageDown", "end");
	expect(screen.text()).toMatch(/big line 399 .*\n Sent to the model\n \[elided/);
	expect(screen.press("up").text()).not.toContain("big line 399");
});

test("an original with one line of 20 MB opens", async () => {
	const huge = await openPanel(createFakePi().call("mcp", {}, "x".repeat(2e7)).reply());
	expect(huge.press("enter", "pageDown", "pageUp").text()).toContain("x".repeat(70));
});

test("an empty session says so", async () => {
	expect((await openPanel(createFakePi())).press("enter", "down", "p").text()).toContain(
		"No tool output or reasoning yet.",
	);
});

test("f searches what is left out, and Escape goes back to the list", async () => {
	const pi = createFakePi().work(5);
	pi.resume();
	const screen = (await openPanel(pi)).press("f", ..."job1 line 42", "enter", "down");
	expect(screen.text()).toMatch(/bash make job1 \(turn 2\): read context-diet:\w+\n.*43: job1 line 42 of/s);
	expect(screen.press("escape").selected()).toContain("bash make");
});

test("the passes have a tab, where one opens to its items and those fetched again are marked", async () => {
	const pi = createSession();
	await pi.call("read", { path: findRecallPath(getResults(pi.sent)[0]) }).command("now");
	const screen = await openPanel(pi.reply());
	expect(screen.press("tab").text(60)).toMatchSnapshot();
	expect(screen.press("down").text(120)).toMatch(/→ .* free +free .* 1 {2}the cache had expired.*re-fetched 1 item/s);
	expect(screen.press("enter").selected()).toMatch(/elided ↺ +read src\/big\.ts/);
	expect(screen.press("r").text()).toContain("1 change pending");
	expect([screen.press("escape").selected(), screen.isOpen]).toEqual([expect.stringContaining("free"), true]);
});

test("the system prompt and the tools have a tab, and Tab goes round", async () => {
	const pi = createSession();
	pi.append({
		role: "system",
		content: "Be good.",
		toolsAdded: [{ name: "mcp__jira__find", description: "d".repeat(9000) }],
	});
	const screen = await openPanel(pi);
	expect(screen.press("tab", "tab", "p", "/").text(60)).toMatch(/→ .* 0 {2}MCP server jira.*"deferred"/s);
	expect(screen.press("down").selected()).not.toContain("jira");
	expect(screen.text()).toContain('"deferred"');
	expect(screen.press("tab", "tab").text()).toContain("[Items]");
	expect((await openPanel(createFakePi())).press("tab", "enter").text()).toContain("No pass or fold yet.");
});

test("an item that a compaction has replaced is neither called whole nor offered back", async () => {
	const screen = (await openPanel(createSession().compact(2))).press("tab", "enter");
	expect(screen.press("r").text()).toContain("Cannot restore this: a compaction has replaced it.");
	expect(screen.press("enter").text()).toContain("replaced by the compaction's log or summary");
});

test.each([
	["a model's summary", undefined, /compaction summary \S+k .*stubs and logs 0/s],
	["a stored fold", OWN_SUMMARY_DETAILS, /^(?!.*compaction summary).*stubs and logs \S+k/s],
])("%s is not counted as prompts, and the items that it replaced stay listed", async (_name, details, legend) => {
	const pi = createSession();
	pi.store.appendCompaction("text ".repeat(2000), pi.store.getBranch().at(-3).id, 0, details);
	const screen = await openPanel(pi.user().reply());
	expect(screen.text(200)).toMatch(legend);
	expect(screen.text(200)).toMatch(/prompts \d{1,2} .*whole +bash make job3.*compacted +read src\/big\.ts/s);
});

test("a summary without a model counts the items that were recalled from it", async () => {
	const pi = createFakePi().work(1);
	const { resultId } = pi;
	pi.work(3).store.appendCompaction("text", pi.store.getBranch().at(-2).id, 0, OWN_SUMMARY_DETAILS);
	const getPassesText = async () => (await openPanel(pi)).press("tab").text(200);
	pi.reply().user().reply();
	expect(await getPassesText()).not.toContain("The agent re-fetched");
	pi.user()
		.call("read", { path: `context-diet:${resultId}` })
		.reply();
	expect(await getPassesText()).toContain("The agent re-fetched 1 item.");
});
