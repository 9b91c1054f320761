import { createPrefixEstimator } from "../cache/breakpoints.ts";
import { getRequestTokens, getWarmCache, predictCache } from "../cache/cache-context.ts";
import { COLD_CACHE, getRequestCost, getWarmCost } from "../cache/cost-model.ts";
import { getReadCost } from "../cache/session-costs.ts";
import { TUNING } from "../config/tuning.ts";
import { findDueCandidates, sumCandidateTokens } from "../elision/candidates.ts";
import type { Phase } from "../models/model-profiles.ts";
import { isPriced } from "../models/pricing.ts";
import type { PlanningContext } from "../planning-context.ts";
import { getDollarTotals } from "../savings/usage-account.ts";
import { MINUTE_MS } from "../utils/math.ts";
import { getRiskBudget } from "./risk-budget.ts";

type WarmingAction = "warm" | "stop";

export interface WarmingDecision {
	action: WarmingAction;
	reason: "no prices" | "run in progress" | "return unlikely" | "return likely" | "unproven" | "no cache" | "budget";
}

/** Decides whether to renew the cache now. `piAction` is what pi would do with the request as sent. */
export function decideWarming(context: PlanningContext, phase: Phase, piAction: WarmingAction): WarmingDecision {
	const { session, profile, config, now } = context;
	const { lastRequest, ledger, cache } = session;
	const { warmer } = profile;
	if (!lastRequest || !warmer || !isPriced(profile)) {
		const isStale =
			sumCandidateTokens(findDueCandidates(context), context) > config.stopWarmingShare * getRequestTokens(context);
		return { action: phase === "idle" && isStale ? "stop" : piAction, reason: "no prices" };
	}
	const baselineWouldWarm = wouldBaselineWarm(context, phase, piAction);
	if (phase === "streaming") return { action: baselineWouldWarm ? "warm" : "stop", reason: "run in progress" };

	const warmCost = getWarmCost(profile, lastRequest.counted.prompt);
	const gain = estimateGainOnReturn(context);
	const intervalMinutes = warmer.intervalMinutes;
	const idleMinutes = (now - lastRequest.time) / MINUTE_MS;
	const getExpectedValue = (elapsedMinutes: number): number => {
		if (elapsedMinutes > warmer.maxMinutes.idle) return 0;
		// This warm extends the cache from the previous warm's expiry to its own.
		const fromMinutes = elapsedMinutes - intervalMinutes + (profile.declaredTtlMinutes ?? intervalMinutes);
		const probability = estimateReturnProbability(cache.pauseMinutes, fromMinutes, fromMinutes + intervalMinutes);
		return (
			probability * gain -
			warmCost +
			(1 - probability) * Math.max(0, getExpectedValue(elapsedMinutes + intervalMinutes))
		);
	};
	if (getExpectedValue(Math.max(idleMinutes, intervalMinutes)) <= 0) {
		const isTooRisky = baselineWouldWarm && !mayLetCacheExpire(context);
		return isTooRisky ? { action: "warm", reason: "budget" } : { action: "stop", reason: "return unlikely" };
	}
	if (baselineWouldWarm) return { action: "warm", reason: "return likely" };
	if (!hasCacheToKeep(context)) return { action: "stop", reason: "no cache" };
	if (warmCost > getRiskBudget(context)) return { action: "stop", reason: "budget" };
	// A warm that plain pi would not send requires an observed return after a longer pause, or savings that cover it.
	const hasReturned = cache.pauseMinutes.some(
		(pauseMinutes) => pauseMinutes > idleMinutes && pauseMinutes <= warmer.maxMinutes.idle,
	);
	const { bill, saved } = getDollarTotals(ledger.account);
	const isJustified = hasReturned || saved + TUNING.warming.riskBudgetRatio * bill > warmCost;
	return isJustified ? { action: "warm", reason: "return likely" } : { action: "stop", reason: "unproven" };
}

export function wouldBaselineWarm(
	{ session, profile }: PlanningContext,
	phase: Phase,
	piAction: WarmingAction,
): boolean {
	const { lastRequest, ledger } = session;
	const isSameSize = Math.abs(ledger.baselineTokens.prompt - (lastRequest?.counted.prompt ?? 0)) < 1;
	return isSameSize ? piAction === "warm" : (profile.warmer?.wouldWarm(ledger.baselineTokens.prompt, phase) ?? false);
}

/**
 * Whether the last request wrote a cache that is still warm, on a route where warming has not been observed to fail.
 */
function hasCacheToKeep(context: PlanningContext): boolean {
	const { lastRequest, cache } = context.session;
	const { hasHit, consecutiveEarlyMisses, accuracy } = cache.getStats(context.profile);
	const wasStored =
		lastRequest !== undefined && lastRequest.tokens.prompt > 0 && (hasHit || lastRequest.reply.usage.cacheWrite > 0);
	return (
		wasStored && consecutiveEarlyMisses === 0 && !predictCache(context).coldCause && accuracy.warm.getDiscount() === 1
	);
}

/** Whether the risk budget covers a user who returns immediately, to a cache that plain pi would have kept warm. */
function mayLetCacheExpire(context: PlanningContext): boolean {
	const { session, profile } = context;
	const reducedTokens = Math.max(
		0,
		getRequestTokens(context) - sumCandidateTokens(findDueCandidates(context), context),
	);
	// Plain pi pays for this warm, and then reads its prompt once more.
	const baselineCost = 2 * getWarmCost(profile, session.ledger.baselineTokens.prompt);
	return (
		getRequestCost(profile, COLD_CACHE, { prompt: reducedTokens }) - baselineCost <=
		getRiskBudget(context, baselineCost)
	);
}

/** The probability that a user who has been idle for `fromMinutes` returns by `toMinutes`. */
function estimateReturnProbability(pauses: readonly number[], fromMinutes: number, toMinutes: number): number {
	const longerPauses = pauses.filter((pauseMinutes) => pauseMinutes > fromMinutes);
	const priorProbability = 1 - (fromMinutes / toMinutes) ** TUNING.warming.tailExponent;
	return (
		(longerPauses.filter((pauseMinutes) => pauseMinutes <= toMinutes).length +
			TUNING.warming.priorPauseCount * priorProbability) /
		(longerPauses.length + TUNING.warming.priorPauseCount)
	);
}

/**
 * The cost that a warm cache saves when the user returns. A cold cache allows a free pass, whereas with a warm cache
 * the pass is either paid for or skipped.
 */
function estimateGainOnReturn(context: PlanningContext): number {
	const { profile, config } = context;
	const dueCandidates = findDueCandidates(context);
	const prompt = getRequestTokens(context);
	const reducedTokens = Math.max(0, prompt - sumCandidateTokens(dueCandidates, context));
	const cache = { ...getWarmCache(context), missRate: 0 };
	const staleReadCost = config.expectedTurns * (getReadCost(context, prompt) - getReadCost(context, reducedTokens));
	const warmCacheCosts = [getRequestCost(profile, cache, { prompt }) + staleReadCost];
	if (config.mode !== "cold" && dueCandidates[0]) {
		warmCacheCosts.push(
			getRequestCost(profile, cache, {
				prompt: reducedTokens,
				reusablePrefixTokens: createPrefixEstimator(context)(dueCandidates[0].fromIndex).expectedTokens,
			}),
		);
	}
	return getRequestCost(profile, COLD_CACHE, { prompt: reducedTokens }) - Math.min(...warmCacheCosts);
}
