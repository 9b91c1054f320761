import type { Api, Model, ModelCost, Usage } from "@earendil-works/pi-ai";
import { calculateCost } from "../pi-host.ts";

const PER_MILLION = 1e-6;

/** A request's token counts: the whole `prompt`, the portion `read` from the cache, and the `output`. */
export interface TokenCounts {
	prompt: number;
	read: number;
	output?: number;
}

export interface Prices {
	cost: ModelCost;
	oneHourWrites: boolean;
}

export function getPromptTokens(usage: Usage): number {
	return usage.input + usage.cacheRead + usage.cacheWrite;
}

export function getTokens(usage: Usage): Required<TokenCounts> {
	return { prompt: getPromptTokens(usage), read: usage.cacheRead, output: usage.output };
}

export function isPriced({ cost }: Prices): boolean {
	return cost.input > 0 || cost.cacheWrite > 0;
}

/** Dollars for a request. All of the prompt that is not read is written, at the tier that its size selects. */
export function getCost({ cost, oneHourWrites }: Prices, { prompt, read, output = 0 }: TokenCounts): number {
	const uncachedTokens = prompt - read;
	const cacheWrite1h = oneHourWrites ? uncachedTokens : 0;
	const usage = { input: 0, output, cacheRead: read, cacheWrite: uncachedTokens, cacheWrite1h, cost: {} };
	const { total } = calculateCost({ cost } as Model<Api>, usage as Usage);
	// Some catalogue entries give a storage fee as the write price. A miss never costs less than plain input.
	if (!cost.tiers?.length && cost.cacheWrite >= cost.input) return total;
	Object.assign(usage, { input: uncachedTokens, cacheWrite: 0, cacheWrite1h: 0 });
	return Math.max(total, calculateCost({ cost } as Model<Api>, usage as Usage).total);
}

/**
 * Returns a function that prices variants of a request. List prices only scale the cost in `usage`, so savings are
 * proportional to the actual bill.
 */
export function createScaledPricer(usage: Usage, prices: Prices): (tokens: TokenCounts) => number {
	const listCost = getCost(prices, getTokens(usage));
	const scale = listCost > 0 ? usage.cost.total / listCost : 0;
	return (tokens) => scale * getCost(prices, tokens);
}

/** Sets the missing prices in `cost` from the billed amounts in `usage`, for a model that pi no longer lists. */
export function learnPrices(cost: ModelCost, usage: Usage): void {
	for (const kind of ["input", "output", "cacheRead", "cacheWrite"] as const) {
		if (!cost[kind] && usage[kind] > 0) cost[kind] = usage.cost[kind] / usage[kind] / PER_MILLION;
	}
}
