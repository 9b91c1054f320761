import { expect, test } from "bun:test";
import {
	createFakePi,
	createSignedThinking,
	createTextBlock,
	generateLog,
	getResults,
	isStub,
} from "../support/fake-pi.ts";
import { bindingClaude, claude, gpt, local } from "../support/models.ts";

const payback = { mode: "payback", keepTurns: 5 };
const overrideCost = (model, cost) => ({ ...model, cost: { ...model.cost, ...cost } });
const findFirstPassTurn = (pi) => {
	let turn = 0;
	for (; pi.getPasses().length === 0 && turn < 150; turn++) pi.work(1);
	return turn;
};

test.each([claude, gpt])("without any pause, a few large passes halve the bill on $id", (model) => {
	const [cold, paid] = ["cold", "payback"].map((mode) => createFakePi({ ...payback, mode }, { model }).work(120));
	expect(cold.getPasses()).toEqual([]);
	expect(paid.getPasses().length).toBeWithin(3, 16);
	expect(paid.bill).toBeLessThan(0.6 * cold.bill);
	expect(getResults(paid.sent).slice(-6).some(isStub)).toBe(false);
});

test("cheaper reads postpone the pass", () => {
	const usual = findFirstPassTurn(createFakePi(payback));
	expect(findFirstPassTurn(createFakePi(payback, { model: overrideCost(claude, { cacheRead: 0.1 }) }))).toBeGreaterThan(
		usual,
	);
});

test("a more expensive tier brings the pass forward", () => {
	const usual = findFirstPassTurn(createFakePi(payback));
	const tiers = [{ inputTokensAbove: 9000, input: 20, output: 100, cacheRead: 2, cacheWrite: 25 }];
	expect(findFirstPassTurn(createFakePi(payback, { model: overrideCost(claude, { tiers }) }))).toBeLessThan(usual);
});

test("a small gain never rewrites a large context", () => {
	const pi = createFakePi(payback).work(1).user("x".repeat(400_000)).chat(60);
	expect(pi.getPasses()).toEqual([]);
});

test("a gain near the break-even point does not change the prefix each turn", () => {
	const near = createFakePi(payback);
	findFirstPassTurn(near);
	expect(near.chat(20).getPasses().length).toBeLessThanOrEqual(3);
});

test("where the provider keeps the prefix, a pass can start partway", () => {
	const pi = createFakePi(payback, { model: gpt }).work(1).user("x".repeat(200_000)).reply();
	pi.call("read", { path: "big" }, generateLog("big", 1800)).chat(20);
	expect(getResults(pi.sent).map(isStub)).toEqual([false, true]);
});

test("a free local model gets no warm pass", () => {
	expect(createFakePi(payback, { model: local }).work(80).getPasses()).toEqual([]);
});

test.each([
	[4, undefined],
	[30, "model change"],
])("at a change of model after %d turns, a pass runs only if it pays despite a return", (turns, reason) => {
	const pi = createFakePi().user("x".repeat(40_000)).work(turns);
	Object.assign(pi, { model: gpt }).user().request();
	expect(pi.getPasses()[0]?.reason).toBe(reason);
});

test("a rewrite that is small beside the bill is risked sooner than one that is not", () => {
	const findPassTurnAfterBill = (dollars) =>
		findFirstPassTurn(createFakePi(payback).user("x".repeat(200_000)).usage("other", 0, dollars));
	expect(findPassTurnAfterBill(1000)).toBeLessThan(findPassTurnAfterBill(0));
});

test("a pass from partway leaves older reasoning and so all of it, but takes what it can where there is none", () => {
	const getEditKinds = (before) => {
		const pi = createFakePi({ ...payback, thinkingDrop: true, thinkingKeep: 0 }, { model: gpt })
			.work(1, before)
			.user("x".repeat(200_000))
			.reply();
		pi.user()
			.calls(
				[{ tool: "read", input: { path: "big" }, output: generateLog("big", 1800) }],
				[createSignedThinking("late")],
			)
			.chat(20);
		return pi.getPasses().flatMap(({ edits }) => edits.map(({ kind }) => kind));
	};
	expect([getEditKinds(() => [createSignedThinking("early")]), getEditKinds(() => [])]).toEqual([
		["stub"],
		["drop", "stub"],
	]);
});

test("bound reasoning that a pass ends is not written again, so the pass pays where as much text would stop it", () => {
	const countPassesAfterReply = (content) => {
		const pi = createFakePi({ ...payback, folds: false }, { model: bindingClaude }).work(20);
		pi.reply(content).work(1).reply().user().request();
		return pi.getPasses().length;
	};
	const reasoned = countPassesAfterReply([createSignedThinking("word".repeat(15_000)), createTextBlock("Done.")]);
	expect([reasoned, countPassesAfterReply([createTextBlock("word".repeat(30_000))])]).toEqual([1, 0]);
});
