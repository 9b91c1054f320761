import { createPrefixEstimator } from "../cache/breakpoints.ts";
import { getPrefixTokens, getRequestTokens, getWarmCache, predictCache } from "../cache/cache-context.ts";
import { getRequestCost, splitTokens } from "../cache/cost-model.ts";
import { isBilled } from "../models/model-profiles.ts";
import type { PlanningContext } from "../planning-context.ts";
import type { ChangeSet } from "../policy.ts";
import { getEditedChars } from "../session/edit-kinds.ts";
import type { CostEstimate } from "../session/journal-records.ts";
import { findEarliest, isBound, type MessagePart } from "../session/message-parts.ts";
import { getCompactionThreshold } from "../session/pi-compaction.ts";
import { sumBy } from "../utils/math.ts";

/**
 * Estimates the effect of `changes` on the next request. The cost is that of the tokens which miss the cache because of
 * them.
 */
export function estimateCost(context: PlanningContext, changes: ChangeSet): CostEstimate {
	const { session, profile } = context;
	const { journal, transcript } = session;
	const sumTokenDelta = (parts: Iterable<MessagePart>): number =>
		profile.calibrator.toTokens(
			sumBy(parts, (part) => {
				const edit = changes.get(part);
				return (edit ? getEditedChars(part, edit) : part.chars) - part.chars + journal.getSavedChars(part);
			}),
		);
	const tokenDelta = Math.round(sumTokenDelta(changes.keys()));
	const firstPart = findEarliest(changes.keys());
	const { coldCause, isUncached, discardedFromIndex = transcript.lastReplyIndex + 1 } = predictCache(context);
	if (!firstPart || coldCause || isUncached || firstPart.owner.index >= discardedFromIndex)
		return { tokens: tokenDelta, rewritten: 0 };

	// Bound reasoning that `changes` invalidate is not written again, whether this extension or the provider removes it.
	const invalidatedTokens = profile.calibrator.toTokens(journal.getBoundCharsAfter(firstPart));
	const growthTokens = sumTokenDelta([...changes.keys()].filter((part) => !isBound(part))) - invalidatedTokens;
	const { cachedTokens, overhead, missRate = 0 } = getWarmCache(context);
	// The provider's token count differs from the estimate for the whole request, and the same ratio applies to each
	// part.
	const countedRatio = Math.max(0, (getRequestTokens(context) - overhead) / (getPrefixTokens(context) - overhead || 1));
	const countedGrowthTokens = Math.min(1, countedRatio) * growthTokens;
	const prompt = Math.max(0, getRequestTokens(context) + countedGrowthTokens);
	// The cache already ends at `discardedFrom`, so later changes do not shorten it.
	const uncachedGrowthTokens = sumTokenDelta(
		[...changes.keys()].filter((part) => !isBound(part) && part.owner.index >= discardedFromIndex),
	);
	const cache = {
		cachedTokens: cachedTokens + countedGrowthTokens - Math.min(1, countedRatio) * uncachedGrowthTokens,
		overhead,
	};
	const { documentedTokens, needsBreakpoint, expectedTokens } = createPrefixEstimator(context)(
		journal.getFirstChangedIndex(changes),
	);
	const reusablePrefixTokens =
		Math.min(expectedTokens, overhead) + countedRatio * Math.max(0, expectedTokens - overhead);
	const lostTokens = splitTokens(cache, { prompt }).read - splitTokens(cache, { prompt, reusablePrefixTokens }).read;
	// `missRate` is the probability of a miss without any change. An edit of a warm cache rewrites at least 1 token, so
	// that it is never reported as free.
	const rewrittenTokens = Math.max(
		Number(firstPart.owner.index < transcript.lastReplyIndex),
		Math.round((1 - missRate) * lostTokens),
	);
	const dollars =
		(1 - missRate) *
		(getRequestCost(profile, cache, { prompt, reusablePrefixTokens }) - getRequestCost(profile, cache, { prompt }));
	return {
		tokens: tokenDelta,
		rewritten: rewrittenTokens,
		...(isBilled(profile) && { dollars: Number(dollars.toFixed(4)) }),
		reach: { tokens: Math.round(documentedTokens), needsMarker: needsBreakpoint },
	};
}

/** The maximum size of the next request, in tokens, that pi does not compact and the model does not reject. */
export function getMaxRequestTokens({ profile: { model }, piCompaction }: PlanningContext): number {
	const threshold = getCompactionThreshold(model.contextWindow, piCompaction);
	return (piCompaction.enabled && threshold > 0 ? threshold : model.contextWindow) || Number.POSITIVE_INFINITY;
}
