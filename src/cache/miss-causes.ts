// The causes of cache misses, and totals by cause.
import { formatCount, formatDollars } from "../utils/format.ts";

/** The keys are those of the JSON output. */
export const MISS_CAUSE_LABELS = {
	ttl: "pause past the TTL",
	model: "model change",
	thinking: "thinking level change",
	compaction: "compaction",
	pass: "context-diet pass",
	system: "system prompt changed",
	tools: "tool list changed",
	message: "earlier message changed",
	parameters: "parameters changed",
	reasoning: "reasoning discarded",
	provider: "provider",
	unknown: "unknown",
} as const;
export type MissCause = keyof typeof MISS_CAUSE_LABELS;

export interface MissExplanation {
	cause: MissCause;
	/** What changed. */
	details: string[];
	/** Set only if the extension's handler was observed to make the change. */
	extension?: string | undefined;
}

export interface MissCost {
	/** The tokens that had been sent before and were not read from the cache. */
	tokens: number;
	/** Their cost in excess of a cache read: as paid, and at list prices on a subscription. */
	dollars: number;
	listDollars: number;
}

export interface CacheMiss extends MissExplanation, MissCost {
	turn: number;
	time: number;
	/** `provider/id`. */
	model: string;
}

export interface MissTotal extends MissCost {
	cause: MissCause;
	extension: string | undefined;
	count: number;
}

/** Adds `miss` to the total in `totals` for its cause and extension, and returns that total. */
export function addMiss(totals: Map<string, MissTotal>, miss: CacheMiss): MissTotal {
	const { cause, extension } = miss;
	const emptyTotal = { cause, extension, count: 0, tokens: 0, dollars: 0, listDollars: 0 };
	const total = totals.getOrInsert(getMissKey(miss), emptyTotal);
	total.count++;
	for (const field of ["tokens", "dollars", "listDollars"] as const) total[field] += miss[field];
	return total;
}

export function getMissKey({ cause, extension }: CacheMiss | MissTotal): string {
	return extension === undefined ? cause : `${cause} ${extension}`;
}

/** Returns one total for each cause and extension, the most expensive first. */
export function sumMisses(misses: Iterable<CacheMiss>): MissTotal[] {
	const totals = new Map<string, MissTotal>();
	for (const miss of misses) addMiss(totals, miss);
	return [...totals.values()].sort(
		(a, b) => b.dollars - a.dollars || b.listDollars - a.listDollars || b.tokens - a.tokens,
	);
}

export function describeMissCost({ tokens, dollars }: Pick<MissCost, "tokens" | "dollars">): string {
	return `${formatCount(tokens)} tokens${dollars > 0 ? `, ${formatDollars(dollars)}` : ""}`;
}
