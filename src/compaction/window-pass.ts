import { createPrefixEstimator } from "../cache/breakpoints.ts";
import { extendsCountedRequest, getOverheadTokens, getRequestTokens, getWarmCache } from "../cache/cache-context.ts";
import { COLD_CACHE, getRequestCost } from "../cache/cost-model.ts";
import { getReadCost } from "../cache/session-costs.ts";
import { TUNING } from "../config/tuning.ts";
import { findDueCandidates, getNextRequestTokens, sumCandidateTokens } from "../elision/candidates.ts";
import { isElisionSuspended } from "../elision/protections.ts";
import { HIGH_PRESSURE, MAX_PRESSURE } from "../elision/retention.ts";
import { getWeights } from "../models/model-profiles.ts";
import type { PlanningContext } from "../planning-context.ts";
import type { Candidate } from "../policy.ts";
import {
	DEFAULT_SUMMARY_TOKENS,
	estimateCutIndex,
	getCompactionThreshold,
	hasCompactableHistory,
	SUMMARY_PROMPT_TOKENS,
} from "../session/pi-compaction.ts";
import { findReachedLimit } from "./history-limits.ts";
import { buildSummary } from "./summary-builder.ts";

/** The pressures that a pass tries in ascending order, until it frees enough tokens. */
const PRESSURES = Array.from({ length: Math.log2(HIGH_PRESSURE) + 1 }, (_, exponent) => 2 ** exponent);

/** Candidates, and the share of the tokens available for messages that is free after they are applied. */
interface Selection {
	candidates: Candidate[];
	freeShare: number;
}

/**
 * The candidates to apply so that pi need not compact within `lookaheadTurns`. Undefined if pi is not about to compact,
 * or if no pass frees enough tokens to be cheaper than that compaction.
 */
export function planWindowPass(context: PlanningContext): Candidate[] | undefined {
	const { session, profile, piCompaction } = context;
	const { transcript } = session;
	const thresholdTokens = getCompactionThreshold(profile.model.contextWindow, piCompaction);
	if (!extendsCountedRequest(context) || !piCompaction.enabled || thresholdTokens <= 0) return undefined;
	const requestTokens = getNextRequestTokens(context);
	// Far above the threshold a pass is too late: pi limits the output by the last request's size, regardless of elision.
	if (
		requestTokens < thresholdTokens - TUNING.window.lookaheadShare * thresholdTokens ||
		requestTokens > thresholdTokens + piCompaction.reserveTokens / 2
	)
		return undefined;
	if (
		requestTokens + TUNING.window.lookaheadTurns * estimateTokensPerTurn(context) < thresholdTokens ||
		findReachedLimit(context, TUNING.window.nearLimitShare)
	)
		return undefined;
	if (!hasCompactableHistory(transcript, piCompaction)) return undefined;
	// A summary without a model can wait for the threshold and costs no call, whereas a pass would only postpone it.
	const firstKeptIndex = estimateCutIndex(transcript, piCompaction, transcript.messages.length);
	if (context.canBuildSummary && buildSummary(context, firstKeptIndex) !== undefined) return undefined;
	const { candidates, freeShare } = selectToFreeTokens(context, Math.max(requestTokens, thresholdTokens));
	return freeShare >= TUNING.window.minFreeShare &&
		isCheaperThanCompaction(context, candidates, requestTokens, thresholdTokens)
		? candidates
		: undefined;
}

/**
 * Returns a function from the tokens that a pass removes to the cost of postponing a compaction that is due within
 * `remainingTurns`. The requests in the turns gained may be larger than the mean between two compactions.
 */
export function createPostponementCost(context: PlanningContext, remainingTurns: number): (tokens: number) => number {
	const { session, profile, piCompaction } = context;
	const thresholdTokens = getCompactionThreshold(profile.model.contextWindow, piCompaction);
	const prompt = getRequestTokens(context);
	const tokensPerTurn = estimateTokensPerTurn(context);
	const overheadTokens = getOverheadTokens(context);
	const compactedTokens =
		session.compactions.at(-1)?.tokensAfter || overheadTokens + DEFAULT_SUMMARY_TOKENS + piCompaction.keepRecentTokens;
	const isDue =
		piCompaction.enabled &&
		thresholdTokens > compactedTokens &&
		tokensPerTurn > 0 &&
		prompt + remainingTurns * tokensPerTurn > thresholdTokens;
	if (!isDue) return () => 0;
	const meanReadCost = getReadCost(context, (compactedTokens + thresholdTokens) / 2);
	return (tokens) => (tokens / tokensPerTurn) * Math.max(0, getReadCost(context, prompt - tokens) - meanReadCost);
}

/** The mean growth of the unedited history over the last `growthSampleTurns`, in tokens per turn. */
function estimateTokensPerTurn({ session: { transcript }, profile }: PlanningContext): number {
	const { messages, turn } = transcript;
	const sampleStart =
		messages.findLast((message) => message.turn <= turn - TUNING.window.growthSampleTurns) ?? messages[0];
	const chars = transcript.getOffset(messages.length) - (sampleStart?.offset ?? 0);
	return profile.calibrator.toTokens(chars) / (turn - (sampleStart?.turn ?? 0) || 1);
}

/** The candidates for the lowest of `PRESSURES` that frees the target share, or else for the highest. */
export function selectToFreeTokens(
	context: PlanningContext,
	requestTokens: number,
	thresholdTokens: number = getCompactionThreshold(context.profile.model.contextWindow, context.piCompaction),
): Selection {
	const availableTokens = Math.max(1, thresholdTokens - getOverheadTokens(context));
	// During a burst of re-fetches, as little as possible is elided.
	const targetFreeShare = isElisionSuspended(context) ? TUNING.window.minFreeShare : TUNING.window.targetFreeShare;
	let selection: Selection = { candidates: [], freeShare: 0 };
	for (const pressure of PRESSURES) {
		const candidates = findDueCandidates(context, pressure);
		selection = {
			candidates,
			freeShare: (thresholdTokens - requestTokens + sumCandidateTokens(candidates, context)) / availableTokens,
		};
		if (selection.freeShare >= targetFreeShare) break;
	}
	return selection;
}

/**
 * The candidates for the free pass after a compaction. If less than `minFreeShareAfterCompaction` would be free, only
 * the last turn is kept unedited.
 */
export function selectAfterCompaction(context: PlanningContext): Candidate[] {
	if (context.profile.model.contextWindow === 0) return findDueCandidates(context);
	const { candidates, freeShare } = selectToFreeTokens(context, getRequestTokens(context));
	return freeShare >= TUNING.window.minFreeShareAfterCompaction || isElisionSuspended(context)
		? candidates
		: findDueCandidates(context, MAX_PRESSURE);
}

/** Whether a pass costs no more than a compaction, per turn until the window is full again. */
function isCheaperThanCompaction(
	context: PlanningContext,
	candidates: Candidate[],
	requestTokens: number,
	thresholdTokens: number,
): boolean {
	const weights = getWeights(context.profile);
	const cache = getWarmCache(context);
	const tokensPerTurn = estimateTokensPerTurn(context);
	const getRewriteCost = (prompt: number, reusablePrefixTokens: number): number =>
		getRequestCost(weights, cache, { prompt, reusablePrefixTokens }) - getReadCost(context, prompt);
	const getCostPerTurn = (prompt: number, oneTimeCost: number): number =>
		oneTimeCost / Math.max(1, (thresholdTokens - prompt) / tokensPerTurn) +
		getReadCost(context, (prompt + thresholdTokens) / 2);
	const reducedTokens = requestTokens - sumCandidateTokens(candidates, context);
	const passCost = getRewriteCost(
		reducedTokens,
		createPrefixEstimator(context)(candidates[0]?.fromIndex ?? context.session.transcript.messages.length)
			.expectedTokens,
	);
	const keptTokens = Math.min(context.piCompaction.keepRecentTokens + tokensPerTurn, requestTokens - cache.overhead);
	const compactedTokens = cache.overhead + DEFAULT_SUMMARY_TOKENS + keptTokens;
	// The summariser reads each message once in either case, so only its own prompt and its output are counted.
	const summaryCost = getRequestCost(weights, COLD_CACHE, {
		prompt: SUMMARY_PROMPT_TOKENS,
		output: DEFAULT_SUMMARY_TOKENS,
	});
	return (
		getCostPerTurn(reducedTokens, passCost) <=
		getCostPerTurn(compactedTokens, summaryCost + getRewriteCost(compactedTokens, cache.overhead))
	);
}
