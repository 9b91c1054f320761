import { TUNING } from "../config/tuning.ts";
import type { ModelProfile } from "../models/model-profiles.ts";
import { MINUTE_MS } from "../utils/math.ts";
import { EstimateAccuracy, MIN_SAMPLE_TOKENS } from "./estimate-accuracy.ts";
import { PrefixReuseTracker } from "./prefix-reuse.ts";
import type { RequestRecord } from "./request-record.ts";
import { type Ttl, TtlEstimator } from "./ttl-estimator.ts";

/** The maximum TTL of any cache that writes only at breakpoints. After a longer pause, such a cache has expired. */
export const MAX_BREAKPOINT_TTL_MINUTES = 60;

/** The previous request to the same model. */
interface PreviousRequest {
	request: RequestRecord;
	usedAt: number;
	/** The index of the first reply of its run. */
	runStartIndex: number;
	/** The characters, as sent, of the messages before `index`. */
	getCharsBefore(index: number): number;
}

/** The mean share of a warm history that requests failed to read. It starts with `priorHitCount` complete hits. */
class MissRate {
	private missedShareSum = 0;
	private requestCount: number;

	constructor(priorHitCount: number) {
		this.requestCount = priorHitCount;
	}

	add(missedShare: number): void {
		this.missedShareSum += missedShare;
		this.requestCount++;
	}

	getMean(): number {
		return this.missedShareSum / this.requestCount;
	}
}

/** The statistics of one model's cache, from a session's requests. */
export class CacheStats {
	hasHit = false;
	/** The number of consecutive requests that read no tokens, and the number of those that were within the TTL. */
	consecutiveMisses = 0;
	consecutiveEarlyMisses = 0;
	/** Whether a run with reasoning has been seen to stay cached past the next prompt. */
	keepsRunsCached = false;
	/**
	 * The accuracy of four estimates: the prefix that is read after a pass, with a breakpoint (`marker`) and without
	 * (`prefix`); the tokens that a pass removes (`shrink`); and the tokens that a warm keeps cached (`warm`).
	 */
	readonly accuracy = {
		marker: new EstimateAccuracy(),
		prefix: new EstimateAccuracy(),
		shrink: new EstimateAccuracy(),
		warm: new EstimateAccuracy(),
	};
	/** Misses that no pause or edit explains: of all requests, of those after a user prompt, and of the others. */
	readonly missRates = {
		all: new MissRate(TUNING.cache.priorHitCount),
		atPrompts: new MissRate(TUNING.cache.priorHitCountAtPrompts),
		inRuns: new MissRate(TUNING.cache.priorHitCount),
	};

	readonly prefixReuse: PrefixReuseTracker;

	private readonly profile: ModelProfile;
	private readonly ttlEstimator = new TtlEstimator();
	private ttlProbe: "none" | "raised" | "settled" = "none";

	constructor(profile: ModelProfile) {
		this.profile = profile;
		this.prefixReuse = new PrefixReuseTracker(profile);
	}

	getTtl(setting: number | "auto"): Ttl {
		return this.ttlEstimator.getTtl(this.profile, setting);
	}

	/** Whether to skip the pass after a pause of `idleMinutes`, to test if the TTL is longer than estimated. */
	isTtlUncertain(idleMinutes: number): boolean {
		return (
			(this.ttlProbe === "raised" && idleMinutes < MAX_BREAKPOINT_TTL_MINUTES) ||
			this.ttlEstimator.isRiskyGuess(this.profile, idleMinutes)
		);
	}

	observeRequest(request: RequestRecord, previous: PreviousRequest | undefined): void {
		const { tokens, changes, prediction } = request;
		if (tokens.prompt === 0) return;
		const hasKnownCause = prediction.coldCause !== undefined && prediction.coldCause !== "pause";
		if (tokens.read > 0) {
			this.hasHit = true;
			this.consecutiveMisses = 0;
			this.consecutiveEarlyMisses = 0;
		} else if (!changes.rewrite && !hasKnownCause) {
			this.consecutiveMisses++;
			if (!prediction.hasExpired) this.consecutiveEarlyMisses++;
		}
		if (previous && !changes.hasExternalChange) this.checkEstimates(request, previous);
		// A server that never reports a hit may still cache, and a miss with a known cause is no evidence about the TTL.
		if (!previous || !this.hasHit || changes.hasExternalChange || hasKnownCause) return;
		this.prefixReuse.observe(
			request,
			(index) => (request.overhead ?? 0) + previous.getCharsBefore(index) / request.charsPerToken,
		);
		const isTotalMissExpected =
			prediction.discardedFromIndex === 0 || (changes.rewrite && !this.prefixReuse.reusesPrefixAfter("edit"));
		if (!isTotalMissExpected) this.updateTtlAndMissRates(request, previous);
	}

	private checkEstimates(
		{ tokens, overhead = 0, surplus, changes, prediction }: RequestRecord,
		previous: PreviousRequest,
	): void {
		const { accuracy } = this;
		const estimate = changes.rewrite?.estimate;
		if (estimate && surplus !== undefined) accuracy.shrink.add(-estimate.tokens, -estimate.tokens - surplus);
		if (prediction.coldCause || prediction.hasExpired) return;
		const readMessageTokens = tokens.read - overhead;
		if (estimate?.reach)
			accuracy[estimate.reach.needsMarker ? "marker" : "prefix"].add(estimate.reach.tokens, readMessageTokens);
		else if (!changes.rewrite && previous.usedAt > previous.request.time) {
			accuracy.warm.add(prediction.cachedTokens - overhead, readMessageTokens);
		}
	}

	private updateTtlAndMissRates(
		{ time, tokens: { read }, overhead = 0, charsPerToken, changes, prediction }: RequestRecord,
		previous: PreviousRequest,
	): void {
		const { rewrite, hasPrompt } = changes;
		const { counted, indexedReply } = previous.request;
		const getTokensBefore = (index: number): number => Math.max(0, previous.getCharsBefore(index)) / charsPerToken;
		const wasReadUpTo = (index: number): boolean | undefined => {
			const historyTokens = Math.min(getTokensBefore(index), counted.prompt - overhead);
			return historyTokens < MIN_SAMPLE_TOKENS ? undefined : read - overhead >= historyTokens / 2;
		};
		const idleMinutes = (time - previous.usedAt) / MINUTE_MS;
		const firstChangedIndex = rewrite?.fromIndex ?? indexedReply.index;
		const wasRead = wasReadUpTo(firstChangedIndex);
		if (rewrite && !wasRead && this.profile.rules.lookback) {
			// Only the system prompt can show that the cache outlived the pause, and another session may have renewed that.
			const survivedPause = rewrite.reason === "pause" && read > 0 && idleMinutes < MAX_BREAKPOINT_TTL_MINUTES;
			if (survivedPause && this.ttlProbe === "none") this.ttlProbe = "raised";
			return;
		}
		if (wasRead === undefined) return;

		// Some providers discard the last run's reasoning at a prompt, and with it that run's cache. The older runs then
		// show whether the cache has expired.
		const wasAlive =
			wasRead || (hasPrompt && wasReadUpTo(Math.min(firstChangedIndex, previous.runStartIndex)) === true);
		const isPastTtl = idleMinutes > this.getTtl("auto").minutes;
		this.ttlEstimator.addSample(this.profile, idleMinutes, wasAlive);
		if (isPastTtl && this.ttlProbe === "raised") this.ttlProbe = "settled";
		if (isPastTtl || rewrite) return;

		const runTokens =
			getTokensBefore(indexedReply.index) - getTokensBefore(prediction.discardedFromIndex ?? indexedReply.index);
		this.keepsRunsCached ||= runTokens > 4 * MIN_SAMPLE_TOKENS && counted.prompt - read < MIN_SAMPLE_TOKENS;
		const missedShare = Math.min(
			1,
			Math.max(0, (prediction.cachedTokens - read) / Math.max(1, prediction.cachedTokens - overhead)),
		);
		this.missRates.all.add(missedShare);
		this.missRates[hasPrompt ? "atPrompts" : "inRuns"].add(missedShare);
	}
}
