import { hasProviderCount } from "../cache/cache-context.ts";
import { findImmediateCandidates, getNextRequestTokens } from "../elision/candidates.ts";
import type { Phase } from "../models/model-profiles.ts";
import type { PlanningContext } from "../planning-context.ts";
import { getCompactionThreshold } from "../session/pi-compaction.ts";
import { MINUTE_MS } from "../utils/math.ts";
import { findReachedLimit } from "./history-limits.ts";

export const COOLDOWN_MS = 5 * MINUTE_MS;
/** A compaction is effective if it reduces the request to at most this share of the trigger size. */
const MAX_EFFECTIVE_SIZE_RATIO = 0.9;

/** The request size in tokens above which compaction is due. During a run, only `compactAbovePercent` applies. */
export function getTriggerTokens({ profile, config }: PlanningContext, phase: Phase): number {
	const nearlyFullTokens = (profile.model.contextWindow * config.compactAbovePercent) / 100 || Number.POSITIVE_INFINITY;
	return phase === "idle" ? Math.min(nearlyFullTokens, config.compactAboveTokens) : nearlyFullTokens;
}

/** Whether to compact now. `futile` means that it is due, but the last compaction did not bring the size down. */
export function checkSchedule(context: PlanningContext, phase: Phase): "due" | "futile" | undefined {
	const triggerTokens = getTriggerTokens(context, phase);
	if (!context.config.compact || getNextRequestTokens(context) <= triggerTokens) return undefined;
	const lastCompaction = context.session.compactions.at(-1);
	if (!lastCompaction) return "due";
	if (!lastCompaction.tokensAfter) return undefined;
	if (lastCompaction.tokensAfter > MAX_EFFECTIVE_SIZE_RATIO * triggerTokens) return "futile";
	// A filling window cannot wait for the cooldown.
	return phase === "idle" && context.now - Date.parse(lastCompaction.entry.timestamp) < COOLDOWN_MS ? undefined : "due";
}

/**
 * Whether pi has exceeded its threshold only by counting text that the request will not include, as it does after
 * failed retries. False if uncertain: the provider must have counted the last request, and no other extension may be
 * involved.
 */
export function isCompactionUnnecessary(context: PlanningContext): boolean {
	const { session, profile } = context;
	const { journal, compactions, changes } = session;
	const hasGrown = (changes.rewrite?.savedChars ?? 0) < 0;
	if (
		!hasProviderCount(context) ||
		hasGrown ||
		journal.altered.size > 0 ||
		compactions.some(({ isForeign }) => isForeign)
	)
		return false;
	const omitsText = journal.getElidedChars() > 0 || findImmediateCandidates(context).length > 0;
	const isWithinThreshold =
		getNextRequestTokens(context) <= getCompactionThreshold(profile.model.contextWindow, context.piCompaction);
	return omitsText && isWithinThreshold && !findReachedLimit(context);
}
