// Models a provider's cache reads and writes. The planner, the warming arbiter, the ledger and the report all price
// requests with it.
import { getCost, type Prices, type TokenCounts } from "../models/pricing.ts";
import { MINUTE_MS } from "../utils/math.ts";
import { MAX_BREAKPOINT_TTL_MINUTES } from "./cache-stats.ts";
import { MIN_SAMPLE_TOKENS } from "./estimate-accuracy.ts";
import type { RequestRecord } from "./request-record.ts";

const LONG_PAUSE_MINUTES = 30;

/** One model's cache, in tokens. */
export interface CacheState {
	/** The size of the cached request, and of the system prompt and tools at its start. */
	cachedTokens: number;
	overhead: number;
	/** The share of the cached tokens after `overhead` that the provider fails to read. */
	missRate?: number;
}

export const COLD_CACHE: CacheState = { cachedTokens: 0, overhead: 0 };

export interface RequestSize {
	prompt: number;
	/** After an edit, the longest unchanged prefix that the provider can look up. */
	reusablePrefixTokens?: number;
	output?: number;
}

/** Calculates how many tokens of `request` the provider reads from the cache. It writes the remainder. */
export function splitTokens(
	{ cachedTokens, overhead, missRate = 0 }: CacheState,
	request: RequestSize,
): Required<TokenCounts> {
	const { prompt, reusablePrefixTokens = prompt, output = 0 } = request;
	const readableTokens = cachedTokens - missRate * Math.max(0, cachedTokens - overhead);
	return { prompt, read: Math.max(0, Math.min(prompt, reusablePrefixTokens, readableTokens)), output };
}

export function getRequestCost(prices: Prices, cache: CacheState, request: RequestSize): number {
	return getCost(prices, splitTokens(cache, request));
}

/** A warm reads the whole prompt, and requests 1 output token. */
export function getWarmCost(prices: Prices, prompt: number): number {
	return getCost(prices, { prompt, read: prompt, output: 1 });
}

/**
 * The cache state for a hypothetical version of `request` whose previous request had `cachedTokens`. The actual usage
 * shows how much of the cache was readable, unless a pass invalidated it.
 */
export function inferCacheState(request: RequestRecord, cachedTokens: number): CacheState {
	const { tokens, prediction, overhead = 0 } = request;
	if (didBreakCache(request)) return { cachedTokens, overhead };
	if (prediction.cachedTokens === 0) return { cachedTokens: tokens.read, overhead };
	const reusableTokens = Math.max(prediction.cachedTokens, tokens.read);
	const readOverheadTokens = Math.min(overhead, tokens.read);
	return {
		cachedTokens: cachedTokens + reusableTokens - prediction.cachedTokens,
		overhead: readOverheadTokens,
		missRate: (reusableTokens - tokens.read) / (reusableTokens - readOverheadTokens || 1),
	};
}

/**
 * The cache state for a hypothetical version of a request whose cache was last renewed at `renewedAt`, by the declared
 * TTL.
 */
export function getCacheAfterPause(
	{ profile, overhead = 0, time }: RequestRecord,
	lastPromptTokens: number,
	renewedAt: number,
): CacheState {
	const isAlive = time - renewedAt <= (profile.declaredTtlMinutes ?? 0) * MINUTE_MS;
	return isAlive ? { cachedTokens: Math.max(lastPromptTokens, overhead), overhead } : COLD_CACHE;
}

/**
 * Whether a pass made a request miss a live cache. Ambiguous cases return true, so that no loss is reported as a
 * saving.
 */
export function didBreakCache({ prediction, changes, tokens: { read }, overhead = 0 }: RequestRecord): boolean {
	const isEdited = prediction.isRewritten || (changes.rewrite && changes.rewrite.reason !== "discarded reasoning");
	if (!isEdited || prediction.isUncached) return false;
	// An edit does not explain a miss of the system prompt too, after a pause long enough for a cache to expire.
	const isLongPause = prediction.idleMinutes >= LONG_PAUSE_MINUTES;
	if (read === 0 && overhead >= MIN_SAMPLE_TOKENS && isLongPause && !prediction.losesPrefixOnEdit) return false;
	if (!prediction.hasExpired) return !prediction.coldCause;
	return read > 2 * overhead || (read > 0 && prediction.idleMinutes < MAX_BREAKPOINT_TTL_MINUTES);
}
