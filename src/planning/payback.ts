import { createPrefixEstimator } from "../cache/breakpoints.ts";
import { getRequestTokens, getWarmCache, predictCache } from "../cache/cache-context.ts";
import { getRequestCost } from "../cache/cost-model.ts";
import { getReadCost, getRefetchCost, getWriteCost } from "../cache/session-costs.ts";
import { createPostponementCost } from "../compaction/window-pass.ts";
import { TUNING } from "../config/tuning.ts";
import { sumCandidateTokens } from "../elision/candidates.ts";
import { getWeights } from "../models/model-profiles.ts";
import { getTurnsWithoutPass, type PlanningContext } from "../planning-context.ts";
import type { Candidate } from "../policy.ts";
import { getCostTotalsForModel } from "../savings/usage-account.ts";
import { getRiskBudget } from "./risk-budget.ts";

/**
 * The message index from which a pass on a warm cache has the largest gain, or undefined if none has a gain. The
 * session's length is unknown, so this uses the ski-rental rule: run a pass once the cost already incurred by sending
 * stale text reaches the cost of removing it. If text becomes stale at a steady rate, that is also the cheapest
 * interval between passes.
 */
export function findPaybackStart(context: PlanningContext, dueCandidates: Candidate[]): number | undefined {
	const { session, profile } = context;
	const { journal, transcript, ledger } = session;
	const prompt = getRequestTokens(context);
	const minSavedTokens =
		prompt * (profile.rules.bindsReasoning ? TUNING.payback.minShareWhenBound : TUNING.payback.minShare);
	if (sumCandidateTokens(dueCandidates, context) < minSavedTokens) return undefined;

	const getPostponementCost = createPostponementCost(
		context,
		TUNING.payback.meanRemainingShare * (transcript.turn + TUNING.payback.priorTurns),
	);
	const weights = getWeights(profile);
	const cache = getWarmCache(context);
	const estimatePrefix = createPrefixEstimator(context);
	const uneditedCost = getRequestCost(weights, cache, { prompt });
	const readCost = getReadCost(context, prompt);
	// If a pass must wait for a prompt, skipping this prompt means sending the stale text for a whole run.
	const waitTurns = getTurnsWithoutPass(context) / 2;
	const { bill, saved } = getCostTotalsForModel(ledger.account, profile);
	const guaranteedCache = { ...cache, missRate: 0 };
	const guaranteedHitCost = getRequestCost(weights, guaranteedCache, { prompt });
	const riskBudget = getRiskBudget(context, guaranteedHitCost);
	const { countedShare } = predictCache(context);
	const refetchProbability = session.recovery.getRefetchProbability();
	let best: { from: number; gain: number } | undefined;
	const totals = { tokens: 0, overdueTokenTurns: 0, refetchableCount: 0, refetchableTokens: 0, largestTokens: 0 };
	for (const { part, linkedEdits, fromIndex, overdueTurns, savedChars } of dueCandidates.toReversed()) {
		const tokens = countedShare * profile.calibrator.toTokens(savedChars);
		totals.tokens += tokens;
		if (part.kind !== "thinking" && !part.supersededBy) totals.largestTokens = Math.max(totals.largestTokens, tokens);
		totals.overdueTokenTurns += tokens * overdueTurns;
		if (part.kind !== "thinking" && !part.supersededBy && !linkedEdits && !journal.edits.has(part)) {
			totals.refetchableCount++;
			totals.refetchableTokens += tokens;
		}
		if (totals.tokens < minSavedTokens) continue;

		const reducedTokens = Math.max(0, prompt - totals.tokens);
		const billedTokens = reducedTokens - profile.calibrator.toTokens(journal.getBoundCharsAfter(part));
		const prefixEstimate = estimatePrefix(fromIndex);
		const worstRewriteCost =
			getRequestCost(weights, guaranteedCache, {
				prompt: billedTokens,
				reusablePrefixTokens: prefixEstimate.minTokens,
			}) - guaranteedHitCost;
		// A re-fetch soon after the pass would add to the loss.
		const refetchCost = getReadCost(context, reducedTokens) + getWriteCost(context, totals.largestTokens);
		if (worstRewriteCost + TUNING.risk.refetchReserve * refetchCost > riskBudget) continue;
		const rewriteCost =
			getRequestCost(weights, cache, { prompt: billedTokens, reusablePrefixTokens: prefixEstimate.expectedTokens }) -
			uneditedCost;
		// If the session ends early, `rewriteCost` is not recovered, so more risk is accepted when savings already cover
		// it.
		const isCovered = rewriteCost <= saved + TUNING.payback.riskBudgetRatio * bill;
		const remainingTurns =
			(isCovered ? TUNING.payback.meanRemainingShare : TUNING.payback.likelyRemainingShare) *
			(transcript.turn + TUNING.payback.priorTurns);
		// Only if `isCovered` is true may the horizon exceed `meanOverdueTurns` + `waitTurns`.
		const meanOverdueTurns = totals.overdueTokenTurns / totals.tokens;
		const horizonTurns = Math.min(
			remainingTurns,
			(isCovered ? TUNING.payback.leadFactor : 1) * meanOverdueTurns + waitTurns,
		);
		const expectedSavings =
			(readCost - getReadCost(context, reducedTokens)) * horizonTurns - getPostponementCost(totals.tokens);
		const gain =
			expectedSavings -
			rewriteCost -
			refetchProbability * getRefetchCost(context, reducedTokens, totals.refetchableCount, totals.refetchableTokens);
		if (gain > (best?.gain ?? 0)) best = { from: fromIndex, gain };
	}
	return best?.from;
}

/** Whether a pass at a model change pays back even if the user switches back while the previous cache is warm. */
export function isProfitableDespiteSwitchBack(context: PlanningContext, dueCandidates: Candidate[]): boolean {
	const { session, profile, config, now } = context;
	const previousContext = { ...context, profile: session.lastRequest?.profile ?? profile };
	if (session.cache.predict(previousContext.profile, session.changes, now, config.cacheTtlMinutes).hasExpired)
		return true;
	const prompt = getRequestTokens(context);
	const reducedTokens = prompt - sumCandidateTokens(dueCandidates, context);
	return (
		getWriteCost(context, prompt) - getWriteCost(context, reducedTokens) >=
		getWriteCost(previousContext, reducedTokens) - getReadCost(previousContext, prompt)
	);
}
