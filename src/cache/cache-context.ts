// Estimates the size of the next request and the state of its cache.

import type { Config } from "../config/config-schema.ts";
import type { ModelProfile } from "../models/model-profiles.ts";
import type { Journal } from "../session/journal.ts";
import type { Transcript } from "../session/transcript.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import type { CacheTracker } from "./cold-start-detector.ts";
import type { CacheState } from "./cost-model.ts";
import type { CachePrediction, PendingChanges, RequestRecord } from "./request-record.ts";

export interface CacheContext {
	readonly session: {
		readonly transcript: ReadOnly<Transcript>;
		readonly journal: ReadOnly<Journal>;
		readonly cache: ReadOnly<CacheTracker>;
		readonly lastRequest: RequestRecord | undefined;
		readonly changes: PendingChanges;
	};
	/** The model that the next request goes to. */
	readonly profile: ModelProfile;
	readonly config: Readonly<Config>;
	readonly now: number;
	/** Whether this route's payloads have been observed to have capacity for an additional cache breakpoint. */
	readonly hasBreakpointCapacity: boolean;
}

export function predictCache({ session, profile, config, now }: CacheContext): CachePrediction {
	return session.cache.predict(profile, session.changes, now, config.cacheTtlMinutes);
}

/** The tokens, as sent, of the system prompt, the tools and the messages before `index`. */
export function getPrefixTokens(context: CacheContext, index?: number): number {
	return (
		getOverheadTokens(context) +
		context.profile.calibrator.toTokens(Math.max(0, context.session.journal.getSentChars(index)))
	);
}

/** The tokens of the next request's system prompt and tools. */
export function getOverheadTokens({ session: { lastRequest, transcript }, profile }: CacheContext): number {
	const addedTokens = profile.calibrator.toTokens(transcript.system.chars - (lastRequest?.counted.systemChars ?? 0));
	return Math.max(0, (lastRequest?.overhead ?? 0) + addedTokens);
}

/** Whether this model's provider has counted a request since the last compaction. */
export function hasProviderCount({ session: { lastRequest, changes }, profile }: CacheContext): boolean {
	return lastRequest?.profile === profile && lastRequest.counted.prompt > 0 && !changes.isCompacted;
}

/** Whether the next request only adds to one that the provider has counted. */
export function extendsCountedRequest(context: CacheContext): boolean {
	return hasProviderCount(context) && !context.session.changes.rewrite;
}

/** The next request's size in tokens: the provider's last count plus later additions, or else an estimate. */
export function getRequestTokens(context: CacheContext): number {
	const { lastRequest, journal } = context.session;
	if (!lastRequest || !extendsCountedRequest(context)) return getPrefixTokens(context);
	const addedTokens = context.profile.calibrator.toTokens(journal.getSentChars() - lastRequest.counted.sentChars);
	return lastRequest.counted.prompt + addedTokens + getOverheadTokens(context) - (lastRequest.overhead ?? 0);
}

/** The cache that the next request will find if it is warm. */
export function getWarmCache(context: CacheContext): CacheState {
	const { cache, changes } = context.session;
	const missRate = cache.getStats(context.profile).missRates[changes.hasPrompt ? "atPrompts" : "inRuns"].getMean();
	return { cachedTokens: predictCache(context).cachedTokens, overhead: getOverheadTokens(context), missRate };
}
