import { describe, expect, test } from "bun:test";
import { TtlEstimator } from "../../src/cache/ttl-estimator.ts";
import { local, unknown } from "../support/models.ts";

const createProfile = ({ model = unknown, rules = {}, ...fields } = {}) => ({
	model,
	cost: model.cost,
	rules,
	...fields,
});
const PROFILE = createProfile({ declaredTtlMinutes: 60 });

/** An estimator that has sampled pauses of `hits` minutes, and then of `misses` minutes. */
function createEstimator({ hits = [], misses = [] } = {}, profile = PROFILE) {
	const estimator = new TtlEstimator();
	for (const minutes of hits) estimator.addSample(profile, minutes, true);
	for (const minutes of misses) estimator.addSample(profile, minutes, false);
	return estimator;
}

const estimateTtl = (samples, profile = PROFILE) => createEstimator(samples, profile).getTtl(profile, "auto");

describe("without samples, the TTL", () => {
	test.each([
		["is the model's, if declared", { declaredTtlMinutes: 5, rules: { ttlMinutes: 30 } }, 5, "model"],
		["is otherwise the family's", { rules: { ttlMinutes: 30 } }, 30, "family"],
		["is infinite for a local server", { model: local }, Number.POSITIVE_INFINITY, "local"],
		["defaults to an hour", {}, 60, "default"],
	])("%s", (_title, fields, minutes, source) => {
		expect(estimateTtl({}, createProfile(fields))).toEqual({ minutes, source });
	});
});

describe("getTtl", () => {
	test("prefers a configured TTL to any sample", () => {
		expect(createEstimator({ hits: [200] }).getTtl(PROFILE, 7)).toEqual({ minutes: 7, source: "config" });
	});

	test("keeps the stated TTL if the samples agree with it", () => {
		expect(estimateTtl({ hits: [30], misses: [90] })).toEqual({ minutes: 60, source: "model" });
	});

	test("extends the TTL to 1.5 times a longer pause that hit", () => {
		expect(estimateTtl({ hits: [100] })).toEqual({ minutes: 150, source: "learned" });
	});

	test("shortens the TTL to just below a pause that missed", () => {
		expect(estimateTtl({ misses: [20] })).toEqual({ minutes: 19, source: "learned" });
	});

	test("ignores misses after pauses of up to 5 minutes", () => {
		expect(estimateTtl({ misses: [4, 5, 5] }).minutes).toBe(60);
	});

	test("does not let two misses outweigh one hit after a longer pause", () => {
		expect(estimateTtl({ hits: [30], misses: [20, 20] }).minutes).toBe(60);
	});

	test("lets three misses outweigh one hit after a longer pause", () => {
		expect(estimateTtl({ hits: [30], misses: [20, 20, 20] }).minutes).toBe(19);
	});

	test("needs two misses to shorten the TTL by more than a factor of 12", () => {
		const profile = createProfile({ declaredTtlMinutes: 720 });
		expect([[20], [20, 20]].map((misses) => estimateTtl({ misses }, profile).minutes)).toEqual([720, 19]);
	});

	test("uses only the last 24 samples", () => {
		expect(estimateTtl({ hits: Array(24).fill(30), misses: Array(17).fill(20) }).minutes).toBe(19);
	});

	test("reflects a sample that is added after an earlier call", () => {
		const estimator = createEstimator();
		estimator.getTtl(PROFILE, "auto");
		estimator.addSample(PROFILE, 20, false);
		expect(estimator.getTtl(PROFILE, "auto").minutes).toBe(19);
	});

	test("learns nothing for a local server", () => {
		expect(estimateTtl({ misses: [20, 20] }, createProfile({ model: local })).source).toBe("local");
	});
});

describe("isRiskyGuess", () => {
	const cost = { ...unknown.cost, input: 1, cacheRead: 0.02 };

	test.each([
		["is true if the TTL is unknown and a miss is expensive", { cost }, {}, 120, true],
		["is false if a miss is cheap", {}, {}, 120, false],
		["is false if the TTL is stated", { cost, declaredTtlMinutes: 60 }, {}, 120, false],
		["is false once a miss has been observed", { cost }, { misses: [90] }, 120, false],
		["is false after a pause of 12 hours", { cost }, {}, 720, false],
	])("%s", (_title, fields, samples, minutes, expected) => {
		const profile = createProfile(fields);
		expect(createEstimator(samples, profile).isRiskyGuess(profile, minutes)).toBe(expected);
	});
});
