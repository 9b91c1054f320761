// Splits a net saving by source.
import type { RequestRecord } from "../cache/request-record.ts";
import type { TokenCounts } from "../models/pricing.ts";
import { formatDollars, formatPercent } from "../utils/format.ts";

/** For each source, its label as a gain and as a cost. The keys are JSON fields. */
const SOURCE_LABELS = {
	readsAvoided: ["cache reads avoided", "extra cache reads"],
	smallerColdStarts: ["smaller cold starts", "extra cold starts"],
	warmsAvoided: ["cache warms avoided", "larger cache warms"],
	summariesAvoided: ["summaries avoided", "extra summaries"],
	rewrites: ["cache rewrites", "cache rewrites"],
	refetches: ["re-fetches", "re-fetches"],
	extraWarms: ["extra cache warms", "extra cache warms"],
	digests: ["reasoning digests", "reasoning digests"],
} as const;

export type SavingSource = keyof typeof SOURCE_LABELS;
export const SAVING_SOURCES = Object.keys(SOURCE_LABELS) as SavingSource[];

/** The signed contribution of each source. Costs are negative, so the sum is the net saving. */
export type SavingSplit = Record<SavingSource, number>;

export function createSavingSplit(): SavingSplit {
	const gains = { readsAvoided: 0, smallerColdStarts: 0, warmsAvoided: 0, summariesAvoided: 0 };
	return { ...gains, rewrites: 0, refetches: 0, extraWarms: 0, digests: 0 };
}

export function addSavingSplit(target: SavingSplit, addend: Readonly<SavingSplit>, sign = 1): SavingSplit {
	for (const source of SAVING_SOURCES) target[source] += sign * addend[source];
	return target;
}

/** True if `tokens` read less than half of the history that it shares with a previous request of `previousPrompt`. */
export function isColdStart({ overhead = 0 }: RequestRecord, tokens: TokenCounts, previousPrompt: number): boolean {
	return tokens.read - overhead < (Math.min(previousPrompt, tokens.prompt) - overhead) / 2;
}

/**
 * Formats each source that does not round to zero, such as `+$0.52 cache reads avoided`. With `baselineCost`, amounts
 * are percentages of it. They are rounded by largest remainder, so that they add up to the rounded total.
 */
export function formatSavingSources(split: Readonly<SavingSplit>, baselineCost?: number): string[] {
	const total = SAVING_SOURCES.reduce((sum, source) => sum + split[source], 0);
	const digits = baselineCost ? 1 : formatDollars(total).replace(/^.*\./, "").length;
	const unit = baselineCost ? baselineCost / 1000 : 10 ** -digits;
	const amounts = SAVING_SOURCES.filter((source) => split[source] !== 0).map((source) => {
		const units = Math.floor(split[source] / unit);
		return { source, units, remainder: split[source] / unit - units };
	});
	const missingUnits = amounts.reduce((sum, { units }) => sum - units, Math.round(total / unit));
	for (const amount of amounts.toSorted((a, b) => b.remainder - a.remainder).slice(0, missingUnits)) amount.units++;
	return amounts
		.filter(({ units }) => units !== 0)
		.map(({ source, units }) => {
			const magnitude = Math.abs(units) * unit;
			const text = baselineCost ? formatPercent(magnitude, baselineCost) : `$${magnitude.toFixed(digits)}`;
			return units > 0 ? `+${text} ${SOURCE_LABELS[source][0]}` : `−${text} ${SOURCE_LABELS[source][1]}`;
		});
}
