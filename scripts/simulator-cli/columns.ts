// The table's columns, which docs/simulator.md explains.
import { sumBy } from "../../src/utils/math.ts";
import { type CostCategory, mapCategories } from "../simulator/cost-breakdown.ts";
import type { RunResult } from "../simulator/play.ts";

/** One recording, played without the extension and with it. */
export interface RunPair {
	plain: RunResult;
	ours: RunResult;
}

export interface Columns {
	bill: number;
	savedPct: number;
	/** Undefined, like `worstPct`, if plain pi finished no session. */
	medianPct: number | undefined;
	worstPct: number | undefined;
	dipPct: number;
	tokensPct: number;
	rewrites: number;
	warms: number;
	refetchPer100: number;
	gapsPer100: number;
	compactions: number;
	summaries: number;
	piCompactions: number;
	midRunLosses: number;
	failed: number;
}

/** Each category's cost, in percent of plain pi's total cost. */
export type Breakdown = Record<CostCategory, { plain: number; extension: number }>;

type Count = { [Key in keyof RunResult]: RunResult[Key] extends number ? Key : never }[keyof RunResult];

export function calculateColumns(pairs: RunPair[]): Columns {
	const sumField = (side: keyof RunPair, key: Count): number => sumBy(pairs, (pair) => pair[side][key]);
	const getExcessPer100 = (key: Count): number =>
		roundTo((100 * (sumField("ours", key) - sumField("plain", key))) / sumField("plain", "requests"), 2);
	// The cost of an unfinished plain run covers fewer steps, so it is not comparable.
	const finished = pairs.filter(({ plain }) => plain.isFinished);
	const savings = finished.map(({ plain, ours }) => calculateSavedPct(ours.cost, plain.cost)).sort((a, b) => a - b);
	return {
		bill: roundTo(sumField("plain", "cost"), 2),
		savedPct: calculateSavedPct(sumField("ours", "cost"), sumField("plain", "cost")),
		medianPct: savings[savings.length >> 1],
		worstPct: savings[0],
		dipPct: Math.min(0, ...finished.map(calculateDip)),
		tokensPct: calculateSavedPct(sumField("ours", "tokens"), sumField("plain", "tokens")),
		rewrites: sumField("ours", "rewrites"),
		warms: sumField("ours", "warms"),
		refetchPer100: getExcessPer100("refetches"),
		gapsPer100: getExcessPer100("gaps"),
		compactions: sumField("ours", "compactions"),
		summaries: sumField("ours", "summaries"),
		piCompactions: sumField("plain", "compactions"),
		midRunLosses: sumField("ours", "midRunLosses"),
		failed: sumField("ours", "refused") + sumBy(finished, ({ ours }) => Number(!ours.isFinished)),
	};
}

export function calculateBreakdown(pairs: RunPair[]): Breakdown {
	const plainCost = sumBy(pairs, ({ plain }) => plain.cost);
	const getPoints = (side: keyof RunPair, category: CostCategory): number =>
		roundTo((100 * sumBy(pairs, (pair) => pair[side].costByCategory[category])) / plainCost, 2);
	return mapCategories((category) => ({ plain: getPoints("plain", category), extension: getPoints("ours", category) }));
}

/** The minimum cumulative saving over all steps, in percent. At most 0. */
function calculateDip({ plain, ours }: RunPair): number {
	return plain.costByStep.reduce((worst, cost, step) => {
		const ourCost = ours.costByStep[step];
		return cost && ourCost ? Math.min(worst, calculateSavedPct(ourCost, cost)) : worst;
	}, 0);
}

function calculateSavedPct(after: number, before: number): number {
	return roundTo(100 * (1 - after / before), 1);
}

function roundTo(value: number, digits: number): number {
	return Number(value.toFixed(digits));
}
