import { describe, expect, test } from "bun:test";
import { readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { KeybindingsManager, TUI_KEYBINDINGS, visibleWidth } from "@earendil-works/pi-tui";
import {
	countStubs,
	createFakePi,
	createSignedThinking,
	createTextBlock,
	generateLog,
	getResults,
	image,
} from "../support/fake-pi.ts";
import { bindingClaude, claude, gpt } from "../support/models.ts";

const getPreviewedResults = (text) =>
	[...text.matchAll(/^=== \d+\/\d+ \w+ (?:result|error).* ===\n([\s\S]*?)\n(?=\n=== |$(?!\n))/gm)].map(
		([, body]) => body,
	);

test.each([
	["a warm cache", () => createFakePi().work(8).reply(), "bash result ==="],
	["a pending pass", () => createFakePi().work(8).reply().pause(600), "bash result [stub]"],
	["a pending fold", () => createFakePi({ mode: "payback" }).work(60).reply().pause(600), "bash result [log]"],
	["an oversize result", () => createFakePi().call("mcp", {}, generateLog("huge", 9000)), "mcp result [truncated]"],
	[
		"the diet off",
		() => createFakePi().work(8).pause(600).chat(1).configure({ enabled: false }),
		"restored everything",
	],
])("with %s, the preview has the results of the next request and changes nothing", async (_name, create, text) => {
	const pi = create();
	const [entries, status] = [JSON.stringify(pi.store.getEntries()), await pi.command("status --json")];
	const preview = await pi.command("preview");
	expect([JSON.stringify(pi.store.getEntries()), await pi.command("status --json")]).toEqual([entries, status]);
	expect(preview).toContain(text);
	expect(getPreviewedResults(preview)).toEqual(getResults(pi.user().request()));
});

test("a pass that is deferred until a prompt is included only while the session is idle", async () => {
	const pi = createFakePi({}, { model: bindingClaude }).work(8);
	await pi.command("now");
	expect(await Object.assign(pi, { idle: false }).command("preview")).not.toContain("[stub]");
	const preview = await Object.assign(pi, { idle: true }).command("preview");
	expect(preview).toContain(`, ${countStubs(pi.user().request())} [stub].`);
});

test("it omits what pi does not send", async () => {
	const pi = createFakePi().work(1, () => [createSignedThinking("the plan")]);
	pi.shell("ls", "public").shell("env", "private", { excludeFromContext: true }).user([image]);
	pi.reply([createTextBlock("partial")], { stopReason: "aborted" });
	pi.allTools = ["read", "inactive"].map((name) => ({ name }));
	pi.systemPrompt = "Be brief.";
	const preview = await pi.command("preview");
	expect(preview).toMatch(/Be brief.*"read".*\[reasoning\] About the plan.*public.*\[image image\/png\]/s);
	expect(preview).not.toMatch(/private|partial|inactive/);
	pi.model = { ...gpt, input: ["text"] };
	pi.store.appendModelChange(gpt.provider, gpt.id);
	expect(await pi.command("preview")).not.toMatch(/About the plan|\[image/);
});

test("it hides a result that another extension redacts", async () => {
	const pi = createFakePi().call("read", { path: ".env" }, "TOKEN=secret");
	pi.request((messages) => JSON.parse(JSON.stringify(messages).replaceAll("secret", "***")));
	const preview = await pi.answer().command("preview");
	expect(preview).toMatch(/Other extensions have request hooks.*read result \[modified by another extension\]/s);
	expect(preview).not.toContain("secret");
});

test("it shows a compaction's summary and facts instead of the history", async () => {
	const pi = createFakePi().work(6).compact(2);
	pi.api.appendEntry("context-diet", { v: 4, type: "compacted", forced: false, restored: 1, facts: "\nA fact." });
	const preview = await pi.command("preview");
	expect(preview).toContain(pi.user().request()[0].summary);
	expect(preview).toMatch(/1\/\d compaction summary ===.*A summary\.\nA fact\./s);
	expect(preview).not.toContain("job0");
});

test("it needs a model", async () => {
	expect(await Object.assign(createFakePi(), { model: undefined }).command("preview")).toContain(
		"no model is selected",
	);
});

describe("with a file name", () => {
	test("it writes the exact text to a private file, and prints control characters as symbols", async () => {
		const pi = createFakePi().call("bash", { command: "make" }, "\x1b[2J\tdone");
		const path = join(pi.cwd, "my  request.txt");
		expect(await pi.command('preview "my  request.txt"')).toBe(`Wrote the next request to ${path}`);
		expect([readFileSync(path, "utf8").includes("\x1b[2J\tdone"), statSync(path).mode & 0o777]).toEqual([true, 0o600]);
		expect(await pi.command("preview")).toContain("␛[2J    done");
	});

	test.each([
		["old.txt", "it already exists"],
		["link.txt", "it already exists"],
		["missing/new.txt", "its directory does not exist"],
		["old.txt/new.txt", "ENOTDIR"],
		["--json", 'Invalid file name "--json"'],
		["a\x1b[2J", 'Invalid file name "a␛[2J"'],
	])("it rejects %p", async (name, message) => {
		const pi = createFakePi();
		writeFileSync(join(pi.cwd, "old.txt"), "old");
		symlinkSync("old.txt", join(pi.cwd, "link.txt"));
		expect(await pi.command(`preview ${name}`)).toContain(message);
		expect(readFileSync(join(pi.cwd, "old.txt"), "utf8")).toBe("old");
	});
});

describe("in the terminal UI", () => {
	const KEYS = {
		up: "\x1b[A",
		down: "\x1b[B",
		right: "\x1b[C",
		left: "\x1b[D",
		pageUp: "\x1b[5~",
		home: "\x1b[H",
		end: "\x1b[F",
	};

	async function openViewer(pi) {
		const state = { isOpen: true };
		pi.mode = "tui";
		pi.ui.custom = async (factory) => {
			const [theme, keybindings] = [{ fg: (_color, text) => text }, new KeybindingsManager(TUI_KEYBINDINGS, {})];
			state.viewer = factory({ terminal: { rows: 24 } }, theme, keybindings, () =>
				Object.assign(state, { isOpen: false }),
			);
		};
		await pi.command("preview");
		const getBody = () => state.viewer.render(60).slice(1, -4);
		state.press = (...keys) => {
			for (const key of keys) {
				getBody();
				state.viewer.handleInput(KEYS[key] ?? key);
			}
			return getBody().map((line) => line.trim());
		};
		return state;
	}

	test("keys move by line, page, message and edit", async () => {
		const state = await openViewer(createFakePi({}, { model: claude }).work(5).pause(600));
		const { press } = state;
		expect(press("up", "left")[0]).toBe("── Preview of the next request");
		expect(press("n", "n")[0]).toBe("── 5/11 bash result [stub]");
		expect(press("p", "p")[0]).toBe("── 3/11 bash result [stub]");
		expect(state.viewer.render(60).join()).toContain("No earlier message is edited.");
		expect(press("right", "down", "left")[0]).toBe("── 4/11 assistant");
		const page = press();
		expect([press(" ")[0] === page[0], press("pageUp")]).toEqual([false, page]);
		expect(press("end", "down", " ").at(-1)).toBe("job4 line 99 of the output");
		expect(press("up").at(-1)).toBe("job4 line 98 of the output");
		expect(press("home")[0]).toBe("── Preview of the next request");
		// pi invalidates a component when the theme changes.
		const beforeInvalidation = press("n");
		state.viewer.invalidate();
		expect(press()).toEqual(beforeInvalidation);
		press("q");
		expect(state.isOpen).toBe(false);
	});

	test("escape codes and wide characters stay text, at any width", async () => {
		const text = "\x1b[2J\u202e漢字😀".repeat(200);
		const { viewer, press } = await openViewer(createFakePi().call(text, {}, text));
		press("end");
		for (const width of [20, 200]) {
			const lines = viewer.render(width).map((line) => line.replaceAll("\x1b[0m", ""));
			expect(lines.filter((line) => visibleWidth(line) > width || /[\p{Cc}\u202e]/u.test(line))).toEqual([]);
			expect(lines.join()).toContain("␛");
		}
	});
});
