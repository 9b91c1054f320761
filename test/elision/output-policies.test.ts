import { describe, expect, test } from "bun:test";
import {
	createFakePi,
	createTextBlock,
	extendsRequest,
	findRecallPath,
	generateLog,
	getBlocks,
	getResults,
	getResultText,
	image,
	isStub,
} from "../support/fake-pi.ts";

/** The first result of a session, as it is sent once it is old and the cache is cold. */
const getStaleResult = (pi) => getResults(pi.chat(3).resume())[0];
const getStaleArguments = (pi) => getBlocks(pi.chat(3).resume(), "toolCall").map((call) => call.arguments);

describe("output", () => {
	test("goes when it is more than keepTurns old, parallel calls together", () => {
		const createCallPair = (name) =>
			[1, 2].map((n) => ({ tool: "bash", input: { command: name + n }, output: generateLog(name) }));
		const pi = createFakePi().calls(createCallPair("a")).calls(createCallPair("b")).chat(2);
		const sent = pi.resume();
		expect(getResults(sent).map(isStub)).toEqual([true, true, false, false]);
		const getStructure = (messages) => messages.map(({ role, toolCallId }) => [role, toolCallId]);
		expect(getStructure(sent)).toEqual(getStructure(pi.getHistory()));
	});

	test("goes from minChars on", () => {
		expect(isStub(getStaleResult(createFakePi().call("tool", {}, "x".repeat(399))))).toBe(false);
		expect(isStub(getStaleResult(createFakePi().call("tool", {}, "x".repeat(400))))).toBe(true);
	});

	test.each(["same", ""])("with the call id %p used twice goes only where it is old, under its own label", (id) => {
		const pi = createFakePi().call("read", { path: "old.ts" }, generateLog("old"), { id }).chat(3);
		const results = getResults(pi.call("read", { path: "new.ts" }, generateLog("new"), { id }).resume());
		expect([getResultText(pi.recall(findRecallPath(results[0]))), results[1]]).toEqual([
			generateLog("old"),
			generateLog("new"),
		]);
	});

	test.each([
		["read", { path: "/skills/deploy/SKILL.md" }],
		["read", { path: "AGENTS.md" }],
		["bash", { command: "cd app && cat CLAUDE.md | head -200" }],
		["batch_read", { files: [{ path: "AGENTS.override.md" }] }],
		["bash", { command: "cat skills/x/*.md" }],
		["read", { path: "/home/me/.pi/agent/skills/x/references/rules.md" }],
		["read", { path: ".cursorrules" }],
		["read", { path: "docs/PLAN.md" }],
		["todo", { action: "list" }],
		["TodoWrite", {}],
		["ask_user", {}],
		["question", {}],
		["AskUserQuestion", {}],
		["mcp__tools__AskQuestions", {}],
		["kept_tool", {}],
	])("of %s %j stays after 100 turns", (tool, input) => {
		expect(
			getStaleResult(
				createFakePi({ neverElide: ["kept_tool"] })
					.call(tool, input, generateLog("rules"))
					.chat(100),
			),
		).toBe(generateLog("rules"));
	});

	test("of a skill stays wherever it lives, and so do its documents, but not its code", () => {
		const pi = createFakePi().call("read", { path: "/opt/deploy/SKILL.md" }, generateLog("a"));
		for (const path of ["/opt/deploy/forms.md", "/opt/deploy/run.py", "/opt/other.md"])
			pi.call("read", { path }, generateLog("b"));
		pi.call("bash", { command: "show deploy" }, `---\nname: deploy\ndescription: Ships\n---\n${generateLog("c")}`);
		expect(getResults(pi.chat(3).resume()).map(isStub)).toEqual([false, false, true, true, false]);
	});

	test("of a plan goes once there is a later one, which a short answer is not", () => {
		const pi = createFakePi()
			.call("todo", { items: 1 }, generateLog("old"))
			.call("todo", { items: 2 }, generateLog("new"));
		pi.call("todo", { items: 2 }, "Done.").call("read", { path: "TODO.md" }, generateLog("old"));
		pi.call("write", { path: "TODO.md", content: generateLog("new") }, "ok");
		expect(getResults(pi.chat(3).resume()).map(isStub)).toEqual([true, false, false, true, false]);
		expect(getBlocks(pi.sent, "toolCall").at(-1).arguments.content).toBe(generateLog("new"));
	});

	test.each(["subagent", "web_fetch", "mcp", "task"])(
		"of %s can be recalled, and its stub asks for no rerun",
		(tool) => {
			const pi = createFakePi().call(tool, {}, generateLog("once"));
			const stub = getStaleResult(pi);
			expect(stub).toMatch(/^\[elided 2\.\dk chars: read context-diet:\w+\]$/);
			expect(getResultText(pi.recall(findRecallPath(stub)))).toBe(generateLog("once"));
		},
	);

	test("with an image stays, unless elideImages is on", () => {
		const content = [createTextBlock("Read image"), image];
		expect(getStaleResult(createFakePi().call("read", { path: "a.png" }, content))).toBe("Read image");
		const pi = createFakePi({ elideImages: true }).call("read", { path: "a.png" }, content);
		expect(pi.recall(findRecallPath(getStaleResult(pi))).content).toEqual(content);
		expect(JSON.stringify(pi.sent)).not.toContain(image.data);
	});

	test("of a user's command follows the same rules", () => {
		const pi = createFakePi()
			.shell("make", generateLog("mine"))
			.shell("make bad", generateLog("bad"), { exitCode: 1 })
			.chat(3);
		const [good, bad] = pi.resume().filter(({ role }) => role === "bashExecution");
		expect(good.command).toBe("make");
		expect(getResultText(pi.recall(findRecallPath(good.output)))).toBe(generateLog("mine"));
		expect(bad.output).toBe(generateLog("bad"));
	});

	test("is not elided where read is not active", () => {
		const pi = Object.assign(createFakePi(), { tools: ["bash"] }).work(6);
		expect(pi.resume()).toEqual(pi.getHistory());
	});
});

describe("a failure", () => {
	const runFailingCommand = (pi, lines) =>
		pi.call("bash", { command: "npm test" }, generateLog("failing", lines), { isError: true });
	const rerunCommand = (pi) => pi.call("bash", { command: "npm test", timeout: 5 }, "ok");

	test("stays", () => {
		expect(isStub(getStaleResult(runFailingCommand(createFakePi(), 500)))).toBe(false);
		expect(isStub(getStaleResult(rerunCommand(runFailingCommand(createFakePi(), 100))))).toBe(false);
	});

	test("goes when it is long and has run again, or keepErrors is off", () => {
		expect(isStub(getStaleResult(rerunCommand(runFailingCommand(createFakePi(), 500))))).toBe(true);
		expect(isStub(getStaleResult(runFailingCommand(createFakePi({ keepErrors: false }), 100)))).toBe(true);
	});
});

describe("arguments", () => {
	const placeholder = expect.stringMatching(
		/^\[elided \d+ chars, \+\d+ -\d+ lines: read context-diet:[\w-]+\] \+ new line 0/,
	);
	const change = { oldText: generateLog("old"), newText: generateLog("new") };

	test("of successful writes and edits become placeholders, in each form of edit", () => {
		const pi = createFakePi().call("write", { path: "a", content: generateLog("a") }, "ok");
		pi.call("edit", { path: "b", edits: [change, change] }, "ok").call("edit", { path: "c", ...change }, "ok");
		const [write, edit, older] = getStaleArguments(pi);
		expect(getResultText(pi.recall(findRecallPath(write.content)))).toBe(generateLog("a"));
		expect(JSON.parse(getResultText(pi.recall(findRecallPath(edit.edits[0].newText)))).edits).toEqual([change, change]);
		expect(edit).toEqual({ path: "b", edits: [{ oldText: "[elided]", newText: placeholder }] });
		expect(older).toEqual({ path: "c", oldText: "[elided]", newText: placeholder });
	});

	test("come back with the keys that the placeholder left out", () => {
		const input = { path: "a", content: generateLog("a"), mode: "0755" };
		const pi = createFakePi().call("write", input, "ok");
		expect(JSON.parse(getResultText(pi.recall(findRecallPath(getStaleArguments(pi)[0].content))))).toEqual(input);
	});

	test.each([
		["a failed call", {}, "write", { path: "a", content: generateLog("a") }, true],
		["a replacement tool with its own schema", {}, "write", { file_path: "a", content: generateLog("a") }, false],
		["a shell command", {}, "bash", { command: generateLog("echo") }, false],
		["a write to an instruction file", {}, "write", { path: "AGENTS.md", content: generateLog("a") }, false],
		["a write with elideArgs off", { elideArgs: false }, "write", { path: "a", content: generateLog("a") }, false],
	])("of %s stay", (_name, config, tool, input, isError) => {
		expect(getStaleArguments(createFakePi(config).call(tool, input, "result", { isError }))).toEqual([input]);
	});
});

describe("an enormous result", () => {
	const huge = generateLog("huge", 5000);

	test("is sent as head and tail from its first request, and later becomes a stub", () => {
		const pi = createFakePi()
			.work(1)
			.call("mcp", {}, [createTextBlock(huge), image]);
		const before = pi.sent;
		const first = pi.request();
		const bounded = getResults(first)[1];
		expect(extendsRequest(before, first)).toBe(true);
		expect(bounded).toMatch(
			/^huge line 0 .*\n\[elided \d+ chars: read context-diet:\w+\]\n.*huge line 4999 of the output$/s,
		);
		expect(bounded.length).toBeWithin(49_800, 50_001);
		expect(first.at(-1).content[1]).toEqual(image);
		expect(extendsRequest(first, pi.chat(3).request())).toBe(true);
		expect(isStub(getResults(pi.configure({ keepTurns: 2, elideImages: true }).resume())[1])).toBe(true);
	});

	test("that was already sent whole waits for a pass", () => {
		const pi = createFakePi({ maxToolResultChars: 0 }).call("mcp", {}, huge).reply();
		expect(getResults(pi.configure({ mode: "cold", keepTurns: 2 }).user().request())).toEqual([huge]);
		expect(getResults(pi.resume())[0].length).toBeLessThan(50_001);
	});

	test("stays bounded when pi withholds its call", () => {
		const pi = createFakePi().call("mcp", {}, huge).reply();
		pi.store.appendContextEdit(pi.store.getBranch()[1].id, null);
		expect(getResults(pi.user().request())[0].length).toBeLessThan(50_001);
	});

	test("that holds instructions stays whole", () => {
		expect(getResults(createFakePi().call("skill", {}, huge).request())).toEqual([huge]);
	});

	test("that pi has bounded is left alone", () => {
		const pi = createFakePi({ maxToolResultChars: 1000 }).call("bash", { command: "make" }, generateLog("make"));
		expect(getResults(pi.request())).toEqual([generateLog("make")]);
	});

	test.each([300, 301, 302, 303])("is not cut inside an emoji at a limit of %d", (maxToolResultChars) => {
		const pi = createFakePi({ maxToolResultChars }).call("mcp", {}, "😀".repeat(500));
		const [bounded] = getResults(pi.request());
		expect([bounded.includes("[elided"), bounded.isWellFormed()]).toEqual([true, true]);
	});
});
