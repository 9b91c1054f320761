// Fits `TUNING.need` and `TUNING.logNeed` to every other recording, and checks the fit on the rest.
import { parseArgs } from "node:util";
import { findSessionFiles } from "../src/report/session-loader.ts";
import { sumBy } from "../src/utils/math.ts";
import { fitWeights, predictEvents } from "./retention-fit/poisson.ts";
import { collectSamples, FEATURE_NAMES, type RecordingSamples } from "./retention-fit/samples.ts";
import { readRecording } from "./simulator/recording.ts";
import { resolveFromCaller, runScript } from "./terminal.ts";

/** The check keeps this share of the characters, and counts the share of the needs that they cover. */
const KEPT_SHARE = 0.25;

await runScript("npm run fit-retention -- DIR|FILE …", async () => {
	const paths = parseArgs({ allowPositionals: true }).positionals.map(resolveFromCaller);
	const files = (await findSessionFiles(...paths)).sort();
	if (files.length < 2)
		throw new Error(`Found ${files.length} recordings. Expected at least 2: one to fit and one to check`);
	const recordings = files.map((file) => collectSamples(readRecording(file).branch));
	const [training = [], validation = []] = [0, 1].map((parity) =>
		recordings.filter((_, index) => index % 2 === parity),
	);
	const weights = fitWeights(
		training.flatMap(({ texts }) => texts),
		FEATURE_NAMES.length,
	);
	const need = Object.fromEntries(FEATURE_NAMES.map((name, index) => [name, Number(weights[index]?.toFixed(2))]));
	console.log(JSON.stringify({ need, logNeed: getLogRates(training) }, null, "\t"));
	console.table({ fitted: checkWeights(training, weights), "held out": checkWeights(validation, weights) });
	console.table({ fitted: getLogRates(training), "held out": getLogRates(validation) });
});

function getLogRates(recordings: RecordingSamples[]): Record<string, number> {
	const groups = Map.groupBy(
		recordings.flatMap(({ log }) => log),
		({ content }) => content,
	);
	return Object.fromEntries(
		groups.entries().map(([content, samples]) => {
			const rate = sumBy(samples, ({ eventCount }) => eventCount) / sumBy(samples, ({ exposure }) => exposure);
			return [content, Number(rate.toPrecision(2))];
		}),
	);
}

function checkWeights(recordings: RecordingSamples[], weights: number[]): Record<string, number> {
	const samples = recordings.flatMap(({ texts }) => texts);
	const eventCount = sumBy(samples, (sample) => sample.eventCount);
	const ranked = samples
		.map((sample) => ({ sample, density: predictEvents(sample, weights) / (sample.exposure * sample.chars) }))
		.sort((a, b) => b.density - a.density);
	let remainingChars = KEPT_SHARE * sumBy(samples, ({ exposure, chars }) => exposure * chars);
	let coveredCount = 0;
	for (const { sample } of ranked) {
		remainingChars -= sample.exposure * sample.chars;
		if (remainingChars >= 0) coveredCount += sample.eventCount;
	}
	return {
		recordings: recordings.length,
		needs: eventCount,
		predicted: Math.round(sumBy(samples, (sample) => predictEvents(sample, weights))),
		[`% of needs in the best ${100 * KEPT_SHARE}% of text`]: Math.round((100 * coveredCount) / eventCount),
	};
}
