import { describe, expect, test } from "bun:test";
import {
	countStubs,
	createFakePi,
	createPlainThinking,
	createSignedThinking,
	extendsRequest,
	generateLog,
	getBlocks,
} from "../support/fake-pi.ts";
import { bindingClaude, claude, deepseek, gatewayClaude, gemini, gpt, olderGpt } from "../support/models.ts";

const createReasoning = (name) => [createSignedThinking(name)];
const getThinkingLabels = (messages) =>
	getBlocks(messages, "thinking").map(({ thinking }) => thinking.replace("About job", ""));
const drop = { thinkingDrop: true, thinkingKeep: 2 };

describe("signed reasoning", () => {
	test("is sent as it is by default", () => {
		const pi = createFakePi().work(6, createReasoning).reply();
		expect(getBlocks(pi.resume(), "thinking")).toEqual(getBlocks(pi.getHistory(), "thinking"));
	});

	test.each([claude, gpt])("is dropped on $id at a pass, oldest first, up to thinkingKeep", (model) => {
		const pi = createFakePi(drop, { model }).work(6, createReasoning).reply();
		expect(getThinkingLabels(pi.user().request())).toHaveLength(6);
		expect(getThinkingLabels(pi.resume())).toEqual(["4", "5"]);
	});

	test("of the run in progress stays, also when the user wishes it", () => {
		const pi = createFakePi(drop).work(2, createReasoning).reply().user().work(4, createReasoning);
		expect(getThinkingLabels(pi.resume())).toEqual(["2", "3", "4", "5"]);
	});

	test.each([gemini, olderGpt, deepseek])("stays on $id, which needs it or does not bill it", (model) => {
		expect(getThinkingLabels(createFakePi(drop, { model }).work(6, createReasoning).reply().resume())).toHaveLength(6);
	});

	test("is the only kind that is dropped", () => {
		const pi = createFakePi(drop).work(6, (name) => [createPlainThinking(name)]);
		expect(getThinkingLabels(pi.reply().resume())).toHaveLength(6);
	});
});

describe("on a model that binds reasoning to the history", () => {
	test("a pass waits for a user prompt, and is announced once", async () => {
		const pi = createFakePi({}, { model: bindingClaude }).work(6, createReasoning);
		await pi.command("now");
		expect(countStubs(pi.pause(60).request())).toBe(0);
		expect(countStubs(pi.reply().user().request())).toBe(4);
		expect(getThinkingLabels(pi.sent)).toHaveLength(6);
		pi.work(6).reply().resume();
		expect(pi.notices.filter((notice) => notice.includes("discards its earlier reasoning"))).toHaveLength(1);
	});

	test("behind a gateway the blocks before the first edit stay, and the pass is priced from there", async () => {
		const pi = createFakePi({ keepTurns: 99 }, { model: gatewayClaude }).work(45, createReasoning);
		const { resultId } = pi.call("write", { path: "a", content: generateLog("a") }, "ok").work(1, createReasoning);
		await pi.work(2, createReasoning).reply().user().command(`drop ${resultId}`);
		expect(getThinkingLabels(pi.request()).slice(-2)).toEqual(["44", "46"]);
		expect(pi.getPasses()[0].quote.rewritten).toBeLessThan(2500);
	});

	test("a call's own reasoning stands before its placeholder, and stays", () => {
		const write = { tool: "write", input: { path: "a", content: generateLog("a") }, output: "ok" };
		const pi = createFakePi({}, { model: gatewayClaude })
			.calls([write], createReasoning("job-own"))
			.work(4, createReasoning)
			.reply();
		expect(getThinkingLabels(pi.resume())).toEqual(["-own"]);
	});

	test("behind a gateway no stale block is sent, and later ones are", () => {
		const pi = createFakePi({}, { model: gatewayClaude }).work(6, createReasoning).reply();
		const passed = pi.resume();
		expect(getThinkingLabels(passed)).toEqual(["0"]);
		expect(getThinkingLabels(pi.work(2, createReasoning).request())).toEqual(["0", "6", "7"]);
		expect(extendsRequest(passed, pi.sent)).toBe(true);
	});

	test("undoing a pass drops the blocks made since, once", async () => {
		const pi = createFakePi({}, { model: gatewayClaude }).work(6, createReasoning).reply();
		pi.resume();
		await pi.work(2, createReasoning).reply().command("off");
		expect([countStubs(pi.user().request()), getThinkingLabels(pi.sent)]).toEqual([0, ["0"]]);
		expect(getThinkingLabels(pi.work(1, createReasoning).reply().user().request())).toEqual(["0", "8"]);
	});

	test("a pass made for another model leaves no stale block to come back to", () => {
		const pi = createFakePi({}, { model: gatewayClaude }).work(6, createReasoning).reply();
		Object.assign(pi, { model: gpt }).pause(10).chat(1);
		expect(getThinkingLabels(Object.assign(pi, { model: gatewayClaude }).user().request())).toEqual(["0"]);
	});

	test("with thinking off, when pi does not ask for drops, we make them", () => {
		const pi = createFakePi({}, { model: bindingClaude }).work(6, createReasoning).reply();
		pi.resume();
		pi.store.appendThinkingLevelChange("off");
		expect(getThinkingLabels(pi.request())).toEqual(["0"]);
	});

	test("an unreadable entry counts as an undone pass", () => {
		const pi = createFakePi({}, { model: gatewayClaude }).work(2, createReasoning);
		pi.store.appendCustomEntry("context-diet", "garbage");
		expect(getThinkingLabels(pi.request())).toEqual([]);
		expect(getThinkingLabels(pi.work(1, createReasoning).request())).toEqual(["2"]);
	});
});
