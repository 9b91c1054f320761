// The costs of reads, writes and re-fetches in a session, at its model's weights.

import { TUNING } from "../config/tuning.ts";
import { getWeights } from "../models/model-profiles.ts";
import { isPriced } from "../models/pricing.ts";
import type { CacheContext } from "./cache-context.ts";
import { COLD_CACHE, getRequestCost } from "./cost-model.ts";

/** The cost of sending `prompt` cached tokens again. It rises with the provider's rate of unexplained misses. */
export function getReadCost({ session, profile }: CacheContext, prompt: number, output = 0): number {
	const missRate = isPriced(profile) ? session.cache.getStats(profile).missRates.all.getMean() : 0;
	return getRequestCost(
		getWeights(profile),
		{ cachedTokens: prompt, overhead: session.lastRequest?.overhead ?? 0, missRate },
		{ prompt, output },
	);
}

export function getWriteCost({ profile }: CacheContext, prompt: number): number {
	return getRequestCost(getWeights(profile), COLD_CACHE, { prompt });
}

/**
 * The cost of re-fetching `partCount` parts: one more request for each, and `tokens` written once and read for
 * `refetchCarriedTurns`.
 */
export function getRefetchCost(context: CacheContext, prompt: number, partCount: number, tokens: number): number {
	const readCost = TUNING.recovery.refetchCarriedTurns * getReadCost(context, tokens);
	return (
		partCount * getReadCost(context, prompt, TUNING.recovery.refetchOutputTokens) +
		getWriteCost(context, tokens) +
		readCost
	);
}
