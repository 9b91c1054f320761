import { describe, expect, test } from "bun:test";
import { getRequestTokens } from "../../src/cache/cache-context.ts";
import { findPaybackStart, isProfitableDespiteSwitchBack } from "../../src/planning/payback.ts";
import {
	createCandidates,
	createContext,
	createUneditedPi,
	getOutputParts,
	overrideThreshold,
} from "../support/contexts.ts";
import { claude, gpt } from "../support/models.ts";

/** A context after 40 turns, with a bill so large that the risk budget does not limit a pass. */
const createFundedContext = (options) => createContext(createUneditedPi(40, options).usage("other", 0, 1000));

/** The minimum `overdueTurns` at which a pass over the oldest 16 results pays, or Infinity if none up to 100 does. */
function findBreakEvenTurns(context) {
	const parts = getOutputParts(context).slice(0, 16);
	for (let turns = 0; turns <= 100; turns++) {
		if (findPaybackStart(context, createCandidates(parts, turns)) !== undefined) return turns;
	}
	return Number.POSITIVE_INFINITY;
}

function setRefetchProbability(context, probability) {
	context.session.recovery.getRefetchProbability = () => probability;
	return context;
}

describe("findPaybackStart", () => {
	test("returns undefined without candidates", () => {
		expect(findPaybackStart(createFundedContext(), [])).toBeUndefined();
	});

	test("returns the index of the first candidate when all are long overdue", () => {
		const context = createFundedContext();
		const candidates = createCandidates(getOutputParts(context).slice(0, 16), 100);
		expect(findPaybackStart(context, candidates)).toBe(candidates[0].fromIndex);
	});

	test("waits until carrying the candidates has cost about as much as the rewrite", () => {
		expect(findBreakEvenTurns(createFundedContext())).toBeWithin(8, 20);
	});

	test("rejects a pass that removes less than the minimum share, however cheap its rewrite", () => {
		const context = createFundedContext({ model: gpt });
		const [newest] = createCandidates(getOutputParts(context).slice(-1), 100);
		const findStart = (share) =>
			findPaybackStart(context, [{ ...newest, savedChars: 4 * share * getRequestTokens(context) }]);
		expect([findStart(0.02), findStart(0.04)]).toEqual([undefined, newest.fromIndex]);
	});

	test("skips an early candidate whose rewrite costs more than it saves", () => {
		const context = createFundedContext({ model: gpt });
		const parts = getOutputParts(context);
		const candidates = createCandidates([parts[0], ...parts.slice(-8)], 20);
		expect(findPaybackStart(context, candidates)).toBe(candidates[1].fromIndex);
	});

	test("waits longer when re-fetches are likely", () => {
		const context = createFundedContext();
		const withoutRefetches = findBreakEvenTurns(setRefetchProbability(context, 0));
		expect(findBreakEvenTurns(setRefetchProbability(context, 0.2))).toBeGreaterThan(withoutRefetches);
	});

	test("charges no re-fetch for superseded results", () => {
		const context = createFundedContext();
		const parts = getOutputParts(context);
		for (const part of parts.slice(0, 16)) part.supersededBy = parts.at(-1);
		const withoutRefetches = findBreakEvenTurns(setRefetchProbability(context, 0));
		expect(findBreakEvenTurns(setRefetchProbability(context, 1))).toBe(withoutRefetches);
	});

	test("waits longer when the pass would postpone a compaction that is due", () => {
		const context = createFundedContext();
		const nearThreshold = overrideThreshold(context, getRequestTokens(context));
		expect(findBreakEvenTurns(nearThreshold)).toBeGreaterThan(findBreakEvenTurns(context));
	});

	test("rejects a rewrite that exceeds the risk budget", () => {
		expect(findBreakEvenTurns(createContext(createUneditedPi(40)))).toBe(Number.POSITIVE_INFINITY);
	});
});

describe("paysDespiteReturn", () => {
	function evaluateModelChange({ resultCount, idleMinutes = 0 }) {
		const pi = createUneditedPi(20, { model: claude }).pause(idleMinutes);
		const context = createContext(Object.assign(pi, { model: gpt }).user());
		return isProfitableDespiteSwitchBack(context, createCandidates(getOutputParts(context).slice(0, resultCount), 0));
	}

	test("is false if the pass saves less than a rewrite of the previous model's cache costs", () => {
		expect(evaluateModelChange({ resultCount: 2 })).toBe(false);
	});

	test("is true if the pass removes most of the request", () => {
		expect(evaluateModelChange({ resultCount: 19 })).toBe(true);
	});

	test("is true once the previous model's cache has expired", () => {
		expect(evaluateModelChange({ resultCount: 2, idleMinutes: 60 })).toBe(true);
	});
});
