import { expect, test } from "bun:test";
import { createFakePi, generateLog } from "../support/fake-pi.ts";
import { claude, gpt, local } from "../support/models.ts";

/** The reason of the pass, if any, that some work meets once the window has been made so small. */
function getPassReason(work, { threshold, model = local, compaction = {}, next = model, folds = false }) {
	const pi = work(createFakePi({ keepTurns: 99, folds }, { model }));
	pi.settings = { compaction: { reserveTokens: 40_000, keepRecentTokens: 4000, ...compaction } };
	pi.model = { ...next, contextWindow: threshold + 40_000 };
	pi.restart().request();
	return pi.getPasses().at(-1)?.reason;
}

/** About 23,500 tokens. */
const runThirtyTurns = (pi) => pi.work(30);

test.each([
	[{ threshold: 24_500 }, "window"],
	[{ threshold: 24_500, folds: true }, undefined],
	[{ threshold: 26_000 }, undefined],
	[{ threshold: 23_000, compaction: { enabled: false } }, undefined],
	[{ threshold: 0 }, undefined],
	[{ threshold: 23_000, next: claude }, undefined],
	[{ threshold: 23_000, compaction: { keepRecentTokens: 30_000 } }, undefined],
])("where no fold can, a pass replaces a compaction that is two turns away (%#)", (options, reason) => {
	expect(getPassReason(runThirtyTurns, options)).toBe(reason);
});

test("none is needed where bounding the newest result frees enough tokens", () => {
	expect(getPassReason((pi) => pi.work(10).call("mcp", {}, generateLog("huge", 9000)), { threshold: 30_000 })).toBe(
		"upkeep",
	);
});

test.each([
	[0, "window"],
	[60_000, undefined],
])("beside %d characters of prompts, which a compaction would free too, the pass is %p", (chars, reason) => {
	// Reads are as expensive as writes here, so what counts is the size of the requests that follow.
	const model = { ...gpt, cost: { input: 5, output: 30, cacheRead: 4.9, cacheWrite: 0 } };
	const runTurns = (pi) => pi.user("x".repeat(chars)).work(60);
	expect(
		getPassReason(runTurns, { model, threshold: 44_000 + chars / 4, compaction: { keepRecentTokens: 8000 } }),
	).toBe(reason);
});
