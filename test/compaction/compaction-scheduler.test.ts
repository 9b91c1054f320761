import { describe, expect, test } from "bun:test";
import { getRequestTokens } from "../../src/cache/cache-context.ts";
import {
	COOLDOWN_MS,
	checkSchedule,
	getTriggerTokens,
	isCompactionUnnecessary,
} from "../../src/compaction/compaction-scheduler.ts";
import { createContext, createUneditedPi, overrideThreshold } from "../support/contexts.ts";
import { createFakePi } from "../support/fake-pi.ts";
import { claude } from "../support/models.ts";

describe("getTriggerTokens", () => {
	const config = { compactAboveTokens: 150_000, compactAbovePercent: 75 };

	test.each([
		["is compactAboveTokens when idle in a large window", 1e6, "idle", 150_000],
		["is compactAbovePercent of a small window when idle", 100_000, "idle", 75_000],
		["ignores compactAboveTokens during a run", 1e6, "streaming", 750_000],
		["is infinite during a run if the window is unknown", 0, "streaming", Number.POSITIVE_INFINITY],
	])("%s", (_title, contextWindow, phase, expected) => {
		expect(getTriggerTokens({ config, profile: { model: { contextWindow } } }, phase)).toBe(expected);
	});
});

describe("checkSchedule", () => {
	/** A request of about 6,000 tokens, with a trigger of 4,000 in both phases. */
	function createScheduledContext({ config, lastCompaction } = {}) {
		const pi = createUneditedPi(6, { model: { ...claude, contextWindow: 40_000 } });
		const context = createContext(pi, { compact: true, compactAbovePercent: 10, ...config });
		if (lastCompaction) {
			const { tokensAfter, ageMs = COOLDOWN_MS } = lastCompaction;
			context.session.compactions.push({
				tokensAfter,
				entry: { timestamp: new Date(context.now - ageMs).toISOString() },
			});
		}
		return context;
	}

	test.each([
		["is due above the trigger", {}, "due"],
		["is not due below the trigger", { config: { compactAbovePercent: 50 } }, undefined],
		["is not due if compact is off", { config: { compact: false } }, undefined],
		["is not due until the last compaction's result has been measured", { lastCompaction: {} }, undefined],
		[
			"is futile if the last compaction left over 90% of the trigger",
			{ lastCompaction: { tokensAfter: 3601 } },
			"futile",
		],
		["is due again if the last compaction left 90% of the trigger", { lastCompaction: { tokensAfter: 3600 } }, "due"],
		["is not due within the cooldown", { lastCompaction: { tokensAfter: 1000, ageMs: COOLDOWN_MS - 1 } }, undefined],
	])("when idle, %s", (_title, options, expected) => {
		expect(checkSchedule(createScheduledContext(options), "idle")).toBe(expected);
	});

	test("during a run, ignores the cooldown", () => {
		const context = createScheduledContext({ lastCompaction: { tokensAfter: 1000, ageMs: 0 } });
		expect(checkSchedule(context, "streaming")).toBe("due");
	});
});

describe("isCompactionUnnecessary", () => {
	const createElidedContext = () => createContext(createFakePi().work(6).pause(600).user().reply());

	test("is true if the request with its elisions is below pi's threshold", () => {
		expect(isCompactionUnnecessary(createElidedContext())).toBe(true);
	});

	test("is false if the request exceeds the threshold despite its elisions", () => {
		const context = createElidedContext();
		expect(isCompactionUnnecessary(overrideThreshold(context, getRequestTokens(context) - 1))).toBe(false);
	});

	test("is false if nothing is elided", () => {
		expect(isCompactionUnnecessary(createContext(createUneditedPi(6)))).toBe(false);
	});

	test("is false once another extension has compacted", () => {
		const context = createElidedContext();
		context.session.compactions.push({ isForeign: true });
		expect(isCompactionUnnecessary(context)).toBe(false);
	});
});
