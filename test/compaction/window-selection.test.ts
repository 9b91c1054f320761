import { describe, expect, test } from "bun:test";
import { getRequestTokens } from "../../src/cache/cache-context.ts";
import {
	createPostponementCost,
	planWindowPass,
	selectAfterCompaction,
	selectToFreeTokens,
} from "../../src/compaction/window-pass.ts";
import { MIN_KEPT_TURNS } from "../../src/elision/retention.ts";
import { createContext, createUneditedPi, overrideThreshold } from "../support/contexts.ts";
import { gpt, local } from "../support/models.ts";

const TURN_COUNT = 20;

/** A context whose request of about 16,000 tokens is `headroomTokens` below pi's threshold. */
function createWindowContext(headroomTokens, { model = local, keepTurns = 999, ...piCompaction } = {}) {
	const context = createContext(createUneditedPi(TURN_COUNT, { model }), { keepTurns });
	return overrideThreshold(context, getRequestTokens(context) + headroomTokens, piCompaction);
}

/** The number of earlier turns that keep their result, beside the current one. */
const countKeptTurns = (candidates) => TURN_COUNT - 1 - candidates.length;

describe("planWindowPass", () => {
	test("selects candidates if pi would compact within two turns", () => {
		expect(planWindowPass(createWindowContext(1000)).length).toBeGreaterThan(0);
	});

	test.each([
		["the threshold is more than two turns away", 2500, {}],
		["pi's compaction is disabled", 1000, { enabled: false }],
		["pi would keep the whole history", 1000, { keepRecentTokens: 20_000 }],
	])("selects nothing if %s", (_title, headroomTokens, piCompaction) => {
		expect(planWindowPass(createWindowContext(headroomTokens, piCompaction))).toBeUndefined();
	});

	test("selects nothing if a summary can be built without a model", () => {
		expect(planWindowPass({ ...createWindowContext(1000), canBuildSummary: true })).toBeUndefined();
	});
});

describe("selectToFreeTokens", () => {
	const selectCandidates = (context) => selectToFreeTokens(context, getRequestTokens(context)).candidates;

	test("respects keepTurns if that frees the target share", () => {
		expect(countKeptTurns(selectCandidates(createWindowContext(100_000, { keepTurns: 15 })))).toBe(15);
	});

	test("keeps the most turns that still free the target share", () => {
		expect(countKeptTurns(selectCandidates(createWindowContext(18_000)))).toBe(8);
	});

	test("keeps MIN_KEPT_TURNS even if the target share is not reached", () => {
		expect(countKeptTurns(selectCandidates(createWindowContext(-5000)))).toBe(MIN_KEPT_TURNS);
	});
});

describe("selectAfterCompaction", () => {
	test("respects keepTurns if enough of the window is free", () => {
		expect(countKeptTurns(selectAfterCompaction(createWindowContext(100_000, { keepTurns: 15 })))).toBe(15);
	});

	test("keeps only the last turn if the latest turns fill the window", () => {
		expect(countKeptTurns(selectAfterCompaction(createWindowContext(-8000)))).toBe(0);
	});
});

describe("createPostponementCost", () => {
	test("is positive if the request stays above the average size between compactions", () => {
		expect(createPostponementCost(createWindowContext(2000, { model: gpt }), 10)(2000)).toBeGreaterThan(0);
	});

	test("is zero if the request falls below that average", () => {
		expect(createPostponementCost(createWindowContext(2000, { model: gpt }), 10)(12_000)).toBe(0);
	});

	test("is zero if no compaction is due within the remaining turns", () => {
		expect(createPostponementCost(createWindowContext(2000, { model: gpt }), 1)(2000)).toBe(0);
	});

	test("is zero if pi's compaction is disabled", () => {
		expect(createPostponementCost(createWindowContext(2000, { model: gpt, enabled: false }), 10)(2000)).toBe(0);
	});
});
