import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { createRetention, HIGH_PRESSURE } from "../../src/elision/retention.ts";
import { createContext, createUneditedPi } from "../support/contexts.ts";
import { bindingClaude } from "../support/models.ts";

const withPreset = (context, preset) => ({ ...context, config: { ...context.config, preset } });

describe("getTextTurns", () => {
	const context = createContext(createUneditedPi(10));

	test("grows with the need rate and the penalty, and shrinks with the size and the pressure", () => {
		const turns = (rate, chars, pressure, preset = "balanced") =>
			createRetention(withPreset(context, preset), pressure).getTextTurns(rate, chars, chars);
		const base = turns(0.1, 4000);
		expect([turns(0.2, 4000), turns(0.1, 4000, 1, "conservative")].every((other) => other > base)).toBe(true);
		const shorter = [turns(0.1, 8000), turns(0.1, 4000, 2), turns(0.1, 4000, 1, "aggressive")];
		expect(shorter.every((other) => other < base)).toBe(true);
	});

	test("is a whole number of turns for any rate, size and pressure", () => {
		const property = fc.property(
			fc.double({ min: 1e-6, max: 5, noNaN: true }),
			fc.integer({ min: 1, max: 1e7 }),
			fc.constantFrom(undefined, 2, HIGH_PRESSURE),
			(rate, chars, pressure) => {
				const turns = createRetention(context, pressure).getTextTurns(rate, chars, chars);
				expect(Number.isInteger(turns) && turns >= 0).toBe(true);
			},
		);
		fc.assert(property, { seed: 7, numRuns: 200 });
	});

	test("is longer in a session that has fetched elided text again", () => {
		const refetching = createContext(createUneditedPi(10));
		refetching.session.recovery.getRefetchProbability = () => 0.1;
		const [before, after] = [context, refetching].map((each) => createRetention(each).getTextTurns(0.05, 4000, 4000));
		expect(after).toBeGreaterThan(2 * before);
	});

	test("prices a whole run where a pass must wait for a prompt", () => {
		const bound = createContext(createUneditedPi(70, { model: bindingClaude }));
		const short = createContext(createUneditedPi(5, { model: bindingClaude }));
		const [afterLongRun, afterShortRun] = [bound, short].map((each) => createRetention(each).getLogTurns(0.04, 17));
		expect(afterLongRun).toBeGreaterThan(afterShortRun);
	});
});
