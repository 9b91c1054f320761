import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseSessionEntries } from "@earendil-works/pi-coding-agent";
import contextDiet from "../../index.ts";
import {
	countStubs,
	createFakePi,
	createTextBlock,
	extendsRequest,
	FakePi,
	findRecallPath,
	generateLog,
	getBlocks,
	getResults,
	isStub,
} from "../support/fake-pi.ts";
import { claude, deepseek } from "../support/models.ts";

const throwError = () => {
	throw new Error("broken");
};

function createSessionAfterPass() {
	const pi = createFakePi().work(6);
	pi.resume();
	return { pi: pi.reply().user() };
}

function openFixture(directory, model) {
	const readFixture = (name) => readFileSync(join(import.meta.dir, "../fixtures", directory, name), "utf8");
	const entries = parseSessionEntries(readFixture("session.jsonl"));
	const pi = new FakePi({ config: readFixture("context-diet.json"), model });
	pi.now = Date.parse(entries.at(-1).timestamp);
	// A later version may well find that a new pass pays here, which says nothing of how it reads the old ones.
	pi.flag = "mode=cold";
	return { pi: pi.pause(0).restart(entries), fixture: readFixture };
}

describe.each([
	["v1", claude, { compactAbovePercent: 60 }],
	["v3", deepseek, { stubTailLines: 1 }],
])("the files of format %s, with edits whose form has changed,", (directory, model, sessionSettings) => {
	const getRecallPaths = (request) => new Set(JSON.stringify(request).match(/context-diet:[\w-]+/g));

	test("keep their settings", () => {
		const { pi, fixture } = openFixture(directory, model);
		const { models: _, ...saved } = JSON.parse(fixture("context-diet.json"));
		expect(pi.createContext().config).toMatchObject({ ...saved, ...sessionSettings });
	});

	test("keep every other message, and every recall path", () => {
		const { pi, fixture } = openFixture(directory, model);
		const [stored, request] = [JSON.parse(fixture("request.json")), pi.request()];
		const hasOldForm = (message) => message.role === "custom" || JSON.stringify(message).includes('"oldText":""');
		expect(request).toEqual(expect.arrayContaining(stored.filter((message) => !hasOldForm(message))));
		expect([request.some(hasOldForm), pi.notices]).toEqual([false, []]);
		for (const path of getRecallPaths(stored)) {
			const { isError, content } = pi.recall(path);
			// A short result is now shown in place of its path.
			const isShown = getRecallPaths(request).has(path) || getResults(request).join().includes(`→ ${content[0].text}`);
			expect([isError, isShown]).toEqual([false, true]);
		}
	});

	test("are rewritten once", () => {
		const { pi } = openFixture(directory, model);
		const passCount = pi.getPasses().length;
		const request = pi.request();
		expect(extendsRequest(request, pi.answer().user().restart().request())).toBe(true);
		expect(pi.getPasses().slice(passCount)).toMatchObject([{ reason: "upkeep" }]);
	});
});

describe("a pass gives the same request", () => {
	test("after a restart with other settings", () => {
		const { pi } = createSessionAfterPass();
		const request = pi.request();
		expect(pi.configure({ keepTurns: 50, stubTailLines: 0 }).restart().request()).toEqual(request);
	});

	test("in a fork", () => {
		const { pi } = createSessionAfterPass();
		const request = pi.request();
		pi.store.createBranchedSession(pi.store.getLeafId());
		expect(pi.restart().request()).toEqual(request);
	});

	test("on its own branch, and the originals on one from before it whose cache is warm", async () => {
		const pi = createFakePi().work(6);
		const leafBefore = pi.store.getLeafId();
		await pi.command("now");
		pi.user().reply().user();
		const [request, leaf] = [pi.request(), pi.store.getLeafId()];
		pi.store.branch(leafBefore);
		expect(countStubs(pi.user().request())).toBe(0);
		pi.store.branch(leaf);
		expect(pi.request()).toEqual(request);
	});

	test.each([
		["v2", deepseek, { keepTurns: 99, stubTailLines: 1 }],

		["v4", deepseek, { stubTailLines: 1 }],
		["v5", deepseek, { stubTailLines: 1 }],
	])("from the files of format %s", (directory, model, sessionSettings) => {
		const { pi, fixture } = openFixture(directory, model);
		expect(pi.request()).toEqual(JSON.parse(fixture("request.json")));
		const { models: _, ...saved } = JSON.parse(fixture("context-diet.json"));
		expect(pi.createContext().config).toMatchObject({ ...saved, ...sessionSettings });
		expect(pi.notices).toEqual([]);
	});
});

test("the journal grows with the edits and the runs, not with the requests", () => {
	const { pi } = createSessionAfterPass();
	const getCustomEntries = () => pi.store.getEntries().filter(({ type }) => type === "custom");
	const before = getCustomEntries().length;
	pi.work(50).reply();
	expect(getCustomEntries().slice(before)).toMatchObject([{ data: { type: "arrived", ranges: [expect.anything()] } }]);
});

describe("a fault", () => {
	test.each([
		["is corrupt", { v: 1, type: "pass", edits: "none" }],
		["is corrupt", null],
		["newer version", { v: 1, type: "pass", reason: "pause", edits: [{ kind: "novel", id: "FIRST", text: "" }] }],
		["newer version", { v: 99, type: "pass", reason: "pause", edits: [] }],
	])("in an entry is named once (%s), and the other entries apply", (cause, data) => {
		const { pi } = createSessionAfterPass();
		const { id } = pi.getPasses()[0].edits[0];
		pi.store.appendCustomEntry("context-diet", JSON.parse(JSON.stringify(data).replace("FIRST", id)));
		expect(countStubs(pi.chat(2).restart().user().request())).toBe(3);
		expect(pi.notices).toEqual([expect.stringContaining(cause)]);
	});

	test("in a plan adds no edits and keeps the old ones", () => {
		const { pi } = createSessionAfterPass();
		pi.api.appendEntry = throwError;
		expect(countStubs(pi.work(5).resume())).toBe(3);
		expect(pi.notices).toEqual(["context-diet: nothing new was elided: broken"]);
	});

	test("while applying leaves the whole request unchanged", () => {
		const { pi } = createSessionAfterPass();
		const sent = pi.request((messages) => {
			const third = messages.filter(({ role }) => role === "toolResult")[2];
			third.content = Object.defineProperty([], 0, { get: throwError, enumerable: true });
			return messages;
		});
		expect(countStubs(sent.slice(0, 5))).toBe(0);
		expect(pi.notices).toEqual([expect.stringContaining("a request was sent unchanged")]);
	});

	test("in one of pi's entries costs only that entry", () => {
		const pi = createFakePi().work(2);
		pi.append({ role: "assistant", content: [], stopReason: "stop" });
		expect(countStubs(pi.work(4).resume())).toBe(3);
	});

	test("in the UI changes nothing", () => {
		const pi = createFakePi({ unknown: 1, mode: "always" });
		Object.assign(pi.ui, { notify: throwError, setStatus: throwError });
		expect(countStubs(pi.configure({ keepTurns: 2, other: 1 }).work(6).resume())).toBe(3);
	});
});

describe("with an extension that edits the request first", () => {
	test("a result that it redacted is not replaced by text made from the original", () => {
		const redactMessages = (messages) => {
			messages[2].content = [createTextBlock(generateLog("job0").replaceAll("output", "******"))];
			return messages;
		};
		const pi = createFakePi().work(6).pause(60);
		expect(getResults(pi.request(redactMessages)).map(isStub)).toEqual([false, true, true, false, false, false]);
		expect(pi.getPasses()[0].edits).toHaveLength(2);
	});

	test("a result that it starts to hide loses its stub, its saving and its recall", () => {
		const { pi } = createSessionAfterPass();
		const getElidedChars = () => pi.createContext().session.journal.getElidedChars();
		const [path, before] = [findRecallPath(getResults(pi.request())[0]), getElidedChars()];
		pi.request((messages) => messages.slice(3));
		expect(getElidedChars()).toBeLessThan(before);
		expect(pi.restart().recall(path).isError).toBe(true);
	});

	test("a result that it removes does not cost the one beside it, made at the same instant, its stub", () => {
		const calls = ["a", "b"].map((name) => ({ tool: "bash", input: { command: name }, output: generateLog(name) }));
		const pi = createFakePi().calls(calls).chat(3);
		const [, stub] = getResults(pi.resume());
		expect(getResults(pi.request((messages) => messages.toSpliced(2, 1)))).toEqual([stub]);
	});

	test("messages that it adds or removes do not move the stubs", () => {
		const { pi } = createSessionAfterPass();
		const expected = pi.request().slice(3);
		const added = { role: "assistant", content: [createTextBlock("Noted.")], timestamp: 1 };
		expect(pi.request((messages) => [added, ...messages.slice(3)])).toEqual([added, ...expected]);
	});

	test("blocks that it removes do not move the placeholders", () => {
		const calls = ["a", "b"].map((path) => ({
			tool: "write",
			input: { path, content: path === "a" ? generateLog(path) : "short" },
			output: "ok",
		}));
		const pi = createFakePi()
			.calls(calls, [createTextBlock("Writing.")])
			.chat(3);
		pi.resume();
		const sent = pi.request((messages) => {
			messages[1].content.shift();
			return messages;
		});
		expect(getBlocks(sent, "toolCall").map((call) => isStub(call.arguments.content))).toEqual([true, false]);
	});
});

test("off makes the next request whole, and on waits for a cold start", async () => {
	const { pi } = createSessionAfterPass();
	await pi.command("off");
	expect(pi.request()).toEqual(pi.getHistory());
	const whole = pi.reply().sent;
	await pi.command("on");
	expect(extendsRequest(whole, pi.user().request())).toBe(true);
	expect(countStubs(pi.resume())).toBe(5);
});

test("a stub does not go on naming a call that pi withholds later", () => {
	const pi = createFakePi().call("read", { path: "private.txt" }, generateLog("a")).chat(3);
	pi.resume();
	pi.store.appendContextEdit(pi.store.getBranch()[1].id, null);
	expect(JSON.stringify([pi.request(), pi.resume()])).not.toContain("private.txt");
});

test("on a pi without context_with_system, the same edits are made", () => {
	const pi = createFakePi().work(5);
	const expected = pi.resume();
	const handlers = [];
	contextDiet({
		...pi.api,
		appendUsage: undefined,
		on: (name, handler) => name === "context" && handlers.push(handler),
	});
	const applyHandler = (messages, handler) => handler({ messages }, pi.ctx)?.messages ?? messages;
	expect(handlers.reduce(applyHandler, pi.getHistory())).toEqual(expected);
});
