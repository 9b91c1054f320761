import { describe, expect, test } from "bun:test";
import { getToolResults } from "../support/real-pi.ts";
import { LlamaPi } from "./server.ts";

const getPrefillTokens = ({ tokens, cached }) => tokens - cached;
const hasFoldedCalls = (request) => getToolResults(request).some((result) => /^- read .*file\d+\.txt/m.test(result));

/** Runs `now` and a prompt. Returns the pass's quote, and the server's counts of the same two figures. */
async function measurePass(pi) {
	const before = await pi.run();
	await pi.command("now");
	const after = await pi.run();
	return { quote: pi.lastQuote, tokens: after.tokens - before.tokens, prefillTokens: getPrefillTokens(after) };
}

describe("a template with strict roles", () => {
	test("refuses two user messages in a row", async () => {
		const pi = await LlamaPi.open({ hasDiet: false, settings: { retry: { enabled: false } } });
		await pi.session.sendCustomMessage({ customType: "note", content: "A note.", display: false });
		await pi.run();
		expect(pi.serverErrors[0].message).toContain("roles must alternate");
	});

	test.each([
		["all of its turns", undefined],
		["the turns after a skill", "SKILL.md"],
	])("accepts a fold of %s, and the requests after it", async (_title, firstFile) => {
		const pi = await LlamaPi.open({ window: 65_536, config: { cacheTtlMinutes: 5 } });
		await pi.runTask(12, { firstFile });
		await pi.runTask(40, { fileChars: 500 });
		const request = await pi.pause().run();
		await pi.runTask(2);
		expect(pi.serverErrors).toEqual([]);
		expect(pi.answerCount).toBe(4);
		expect(hasFoldedCalls(request)).toBe(true);
		expect(request.messages.filter(({ role }) => role === "user")).toHaveLength(3);
	});
});

test("with full attention, an estimate is within 15% of the server's counts", async () => {
	const pi = await LlamaPi.open({ config: { mode: "cold", keepTurns: 6 } });
	await pi.runTask(12);
	const { quote: estimate, tokens, prefillTokens } = await measurePass(pi);
	expect(estimate.tokens / tokens).toBeWithin(0.85, 1.15);
	expect(estimate.rewritten / prefillTokens).toBeWithin(0.85, 1.15);
});

describe("a template that omits earlier reasoning", () => {
	const template = "run-reasoning";
	const task = { reasoningChars: 3000 };

	test("gets an estimate within 20% of the server's counts", async () => {
		const pi = await LlamaPi.open({ template, window: 65_536, config: { keepTurns: 40 } });
		for (let index = 0; index < 6; index++) await pi.runTask(3, task);
		await pi.command("set keepTurns 8");
		const { quote: estimate, tokens, prefillTokens } = await measurePass(pi);
		expect(pi.serverErrors).toEqual([]);
		expect(estimate.tokens / tokens).toBeWithin(0.8, 1.2);
		expect(estimate.rewritten / prefillTokens).toBeWithin(0.8, 1.2);
	});

	test("is credited with avoiding the compactions that plain pi makes", async () => {
		const settings = { compaction: { reserveTokens: 4000, keepRecentTokens: 6000 } };
		const config = { cacheTtlMinutes: 5, keepTurns: 2 };
		const runTasks = async (hasDiet) => {
			const pi = await LlamaPi.open({ template, window: 24_000, settings, hasDiet, config });
			for (let index = 0; index < 8; index++) await pi.pause().runTask(3, task);
			return pi;
		};
		const baselineCount = (await runTasks(false)).getEntries("compaction").length;
		const pi = await runTasks(true);
		const { compactionsAvoided } = JSON.parse(await pi.command("status --json"));
		expect(baselineCount).toBeGreaterThan(0);
		expect([pi.getEntries("compaction").length, compactionsAvoided]).toEqual([0, baselineCount]);
	});
});

describe.each(["sliding window", "hybrid"])("a %s model", (kind) => {
	// The server keeps a limited number of checkpoints. A long session has none left from before an edit.
	test.each([
		["loses its whole cache without a checkpoint", 0],
		["keeps its system prompt with a checkpoint", 32],
	])("%s, and its second estimate is within 15%% of the server's count", async (_title, checkpointCount) => {
		const serverArgs = ["--ctx-checkpoints", String(checkpointCount)];
		const pi = await LlamaPi.open({ kind, serverArgs, config: { mode: "cold", keepTurns: 4 } });
		await pi.runTask(8);
		await measurePass(pi);
		await pi.runTask(4);
		const { quote: estimate, prefillTokens } = await measurePass(pi);
		expect(pi.requests.at(-1).cached > 0).toBe(checkpointCount > 0);
		expect(estimate.rewritten / prefillTokens).toBeWithin(0.85, 1.15);
	});
});

test("a server with 12k of context, declared as 32k, overflows at most once and answers every prompt", async () => {
	const pi = await LlamaPi.open({ template: "run-reasoning", contextSize: 12_288 });
	for (let index = 0; index < 10; index++) await pi.runTask(4);
	expect(pi.serverErrors.map(({ type }) => type)).toBeOneOf([[], ["exceed_context_size_error"]]);
	expect([pi.answerCount, pi.scenario.replies]).toEqual([10, []]);
});
