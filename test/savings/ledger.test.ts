import { expect, test } from "bun:test";
import { getElidedTokenTotal } from "../../src/savings/usage-account.ts";
import {
	createFakePi,
	createSignedThinking,
	createTextBlock,
	findRecallPath,
	generateLog,
	getResults,
} from "../support/fake-pi.ts";
import { bindingClaude, claude, gpt, local } from "../support/models.ts";

const getLedger = (pi) => pi.createContext().session.ledger;
const getSavings = (pi) => getLedger(pi).account.paid.saved;
const workWithPauses = (pi) => pi.work(30).pause(90).user().work(30).pause(90).user().work(30);

test.each([
	["cold", claude],
	["payback", claude],
	["payback", gpt],
	["always", claude],
])("in mode %s the saving is within 3%% of the bill of what a session without the diet shows", (mode, model) => {
	const without = workWithPauses(createFakePi({ enabled: false }, { model }));
	const pi = workWithPauses(createFakePi({ mode, keepTurns: 10 }, { model }));
	expect(Math.abs(getSavings(pi) - (without.bill - pi.bill))).toBeLessThan(0.03 * Math.max(without.bill, pi.bill));
});

test("a pass that another model's cache pays for is no gain", () => {
	const runSession = (config) => {
		const pi = createFakePi(config).work(12);
		for (const model of [gpt, claude, gpt, claude]) Object.assign(pi, { model }).user().work(1);
		return pi;
	};
	const [without, pi] = [runSession({ enabled: false }), runSession({ mode: "cold" })];
	expect(Math.abs(getSavings(pi) - (without.bill - pi.bill))).toBeLessThan(0.03 * without.bill);
});

test("the reported size is the change in the request", () => {
	const pi = createFakePi().work(9);
	const countResultChars = (messages) => getResults(messages).join("").length;
	const sent = pi.resume();
	expect(pi.createContext().session.journal.getElidedChars()).toBe(
		countResultChars(pi.getHistory()) - countResultChars(sent),
	);
});

test("a rewrite that has not paid back shows as a loss, with its price", async () => {
	const pi = createFakePi({ keepTurns: 20 }).work(25);
	await pi.command("now");
	const status = (await pi.reply().command()).replace(/\s+/g, " ");
	expect(status).toMatch(/^Cost \$0\.\d+ so far, \d+\.\d% more/);
	expect(status).toMatch(/elided 4 items: you requested it −2\.\dk tokens per request, cache rewrite \$0\.\d+$/);
});

test("a re-fetch is charged, and a warm is credited", () => {
	const createSession = () => createFakePi().work(9).pause(60).user().reply();
	const [plainly, refetching, warmed] = [createSession(), createSession(), createSession()];
	refetching.call("read", { path: findRecallPath(getResults(refetching.sent)[0]) });
	for (const pi of [plainly, refetching, warmed]) pi.reply();
	warmed.usage("cache_warm", 1000, 0.0005);
	expect(getSavings(refetching)).toBeLessThan(getSavings(plainly));
	expect(getSavings(warmed)).toBeGreaterThan(getSavings(plainly));
});

test("the last pass says whether the provider dropped reasoning", async () => {
	const diagnostics = [{ type: "anthropic_input_transformations", details: { transformations: [{}, {}] } }];
	const pi = createFakePi()
		.work(9)
		.pause(60)
		.user()
		.reply([createTextBlock("Done.")], { diagnostics });
	expect((await pi.command()).replace(/\s+/g, " ")).toMatch(
		/elided 6 items: the cache had expired.* no cache rewrite.* the provider dropped 2 reasoning blocks/,
	);
});

test("a model with no price shows tokens alone", async () => {
	const pi = createFakePi({}, { model: local }).work(9);
	await pi.command("now");
	const status = await pi.reply().command();
	expect(status).toMatch(/−\d(\.\d)?k tokens per request, cache rewrite/);
	expect(status).not.toContain("$");
});

test("aborted requests without usage neither inflate the saving nor hide their pass", () => {
	const noUsage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
	const abortReply = (pi) =>
		pi
			.reply([createTextBlock("Half")], { stopReason: "aborted", usage: noUsage })
			.user()
			.work(1);
	const [plainly, aborting] = [createFakePi(), createFakePi()].map((pi) => pi.work(40).pause(60).user());
	plainly.work(5);
	for (let round = 0; round < 5; round++) abortReply(aborting);
	expect(getSavings(aborting)).toBeLessThan(1.05 * getSavings(plainly));
	expect(getLedger(aborting).passes.accounts).toMatchObject([{ reason: "pause", actual: { rewritten: 0 } }]);
});

test("no saving is claimed on tokens beyond the window, where pi alone would have compacted", () => {
	const pi = createFakePi({ mode: "payback" }, { model: { ...claude, contextWindow: 60_000 } }).work(100);
	expect(JSON.stringify(pi.getHistory()).length / 4).toBeGreaterThan(60_000);
	expect(getLedger(pi).baselineTokens.prompt).toBeLessThan(60_000 - 16_384);
});

test("digests are charged, and one that read the prefix renews the cache", () => {
	const pi = createFakePi().work(9).pause(4);
	pi.usage("context-diet-digest", 8000, 0.25);
	expect(getSavings(pi)).toBe(-0.25);
	expect(pi.pause(4).user().reply().getPasses()).toEqual([]);
});

test("a re-fetched copy stops counting once it is compacted away", () => {
	const pi = createFakePi().work(9);
	pi.call("read", { path: findRecallPath(getResults(pi.resume())[0]) }).chat(2);
	const before = getElidedTokenTotal(getLedger(pi).account);
	expect(getElidedTokenTotal(getLedger(pi.compact(2).chat(2)).account)).toBeCloseTo(before);
});

test("each tool's share of the saving follows the tokens that it keeps out", () => {
	const pi = createFakePi({ stubTailLines: 0 })
		.call("read", { path: "a" }, generateLog("job0", 300))
		.work(1)
		.chat(3)
		.pause(60)
		.chat(2);
	const { byTool, account } = getLedger(pi);
	expect(byTool.get("read").tokens / byTool.get("bash").tokens).toBeWithin(2.9, 3.2);
	expect(byTool.get("read").tokens + byTool.get("bash").tokens).toBeCloseTo(getElidedTokenTotal(account));
});

test("a compaction that both sides make saves nothing, also where it invalidates bound reasoning", () => {
	const pi = createFakePi({ enabled: false }, { model: bindingClaude }).work(12, (name) => [
		createSignedThinking(name.repeat(99)),
	]);
	pi.compact(8)
		.user()
		.work(3, (name) => [createSignedThinking(name)]);
	expect([getSavings(pi), getElidedTokenTotal(getLedger(pi).account)]).toEqual([
		expect.closeTo(0, 6),
		expect.closeTo(0),
	]);
});
