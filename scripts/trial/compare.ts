// Compares the two sides, over the rounds that both have finished.
import { sumBy } from "../../src/utils/math.ts";
import type { Run, Side } from "./run.ts";

export const MEASURES = ["solved", "turns", "bill", "cacheHitPct", "failedEdits", "refetches"] as const;
export type Measure = (typeof MEASURES)[number];

/** With fewer pairs, chance alone makes them all agree more than one time in twenty. */
export const MIN_PAIRS = 6;
/** [minimum pair count, Student's t for a 95% interval]. */
const T_VALUES = [
	[31, 2.05],
	[16, 2.14],
	[11, 2.23],
	[9, 2.31],
	[7, 2.45],
	[MIN_PAIRS, 2.58],
] as const;

export interface Spread {
	mean: number;
	/** The standard deviation, or null for a single run. */
	sd: number | null;
}

export interface Comparison extends Record<Side, Spread> {
	/** The diet minus plain pi, and half of its 95% interval, which is null with too few pairs. */
	difference: number;
	margin: number | null;
	/** Whether that interval excludes zero. */
	isClear: boolean;
}

export interface Summary {
	pairs: number;
	measures: Record<Measure, Comparison>;
}

/** Undefined while no round has both of its sides. */
export function compareRuns(runs: Run[]): Summary | undefined {
	const pairs = runs.flatMap((diet) => {
		const plain = runs.find(({ side, task, round }) => side === "plain" && task === diet.task && round === diet.round);
		return diet.side === "diet" && plain ? { plain, diet } : [];
	});
	const t = T_VALUES.find(([minPairs]) => pairs.length >= minPairs)?.[1];
	const compareMeasure = (measure: Measure): Comparison => {
		const getValues = (side: Side): number[] => pairs.map((pair) => Number(pair[side][measure]));
		const { mean, sd } = calculateSpread(
			pairs.map(({ plain, diet }) => Number(diet[measure]) - Number(plain[measure])),
		);
		const margin = t && sd !== null ? (t * sd) / Math.sqrt(pairs.length) : null;
		const isClear = margin !== null && Math.abs(mean) > margin;
		return {
			plain: calculateSpread(getValues("plain")),
			diet: calculateSpread(getValues("diet")),
			difference: mean,
			margin,
			isClear,
		};
	};
	const measures = Object.fromEntries(MEASURES.map((measure) => [measure, compareMeasure(measure)]));
	return pairs.length > 0 ? { pairs: pairs.length, measures: measures as Summary["measures"] } : undefined;
}

function calculateSpread(values: number[]): Spread {
	const mean = sumBy(values, Number) / values.length;
	const sd = values.length > 1 ? Math.sqrt(sumBy(values, (value) => (value - mean) ** 2) / (values.length - 1)) : null;
	return { mean, sd };
}
