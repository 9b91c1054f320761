import { expect, test } from "bun:test";
import { fitWeights, predictEvents } from "../../scripts/retention-fit/poisson.ts";
import { collectSamples, FEATURE_NAMES } from "../../scripts/retention-fit/samples.ts";
import { sumBy } from "../../src/utils/math.ts";
import { createFakePi, generateLog } from "../support/fake-pi.ts";

test("the regression recovers the weights that generated the events", () => {
	const samples = [0, 1, 2, 3].map((value) => {
		const sample = { features: [1, value], exposure: 100_000 };
		return { ...sample, eventCount: predictEvents(sample, [-3, 0.5]) };
	});
	expect(fitWeights(samples, 2)).toEqual([expect.closeTo(-3, 2), expect.closeTo(0.5, 2)]);
});

test("a later quote of a file counts as one need of that file's view", () => {
	const text = generateLog("source");
	const pi = createFakePi({ enabled: false }).call("read", { path: "a.ts" }, text).work(6);
	pi.call("bash", { command: text.split("\n").slice(10, 15).join("\n") }, "ok");
	const neededSamples = collectSamples(pi.store.getBranch()).texts.filter(({ eventCount }) => eventCount > 0);
	expect(sumBy(neededSamples, ({ eventCount }) => eventCount)).toBe(1);
	expect(neededSamples[0].features[FEATURE_NAMES.indexOf("fileView")]).toBe(1);
});
