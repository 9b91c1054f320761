import { isLocal, type ModelProfile } from "../models/model-profiles.ts";
import { MIN_SAMPLE_TOKENS } from "./estimate-accuracy.ts";
import type { RequestRecord } from "./request-record.ts";

/** A hosted route also misses at random, so one total miss is not enough there. */
const REQUIRED_MISS_COUNT = { local: 1, hosted: 2 };
/** After a longer pause, a total miss may be an expiry or an unloaded model. */
const MAX_IDLE_MINUTES = 30;

/** What made a request differ from the cached one: a pass, or reasoning that the provider discards at a prompt. */
type Divergence = "edit" | "discard";

/**
 * Learns whether a model can reuse the unchanged prefix of a request that diverges from the cached one. With a sliding
 * window or recurrent layers it cannot, and misses the system prompt too, unless the server has a checkpoint before the
 * edit. llama.cpp keeps 32 by default.
 */
export class PrefixReuseTracker {
	private readonly profile: ModelProfile;
	/** Consecutive total misses, counted per kind of divergence because a server may have a checkpoint at each prompt. */
	private readonly missCounts = new Map<Divergence, number>();

	constructor(profile: ModelProfile) {
		this.profile = profile;
	}

	/** Until one kind of divergence has a sample, the other kind's applies to it. */
	reusesPrefixAfter(divergence: Divergence): boolean {
		const missCount =
			this.missCounts.get(divergence) ?? this.missCounts.get(divergence === "edit" ? "discard" : "edit") ?? 0;
		return missCount < REQUIRED_MISS_COUNT[isLocal(this.profile) ? "local" : "hosted"];
	}

	/** `getPrefixTokens` returns the size of the request before the message at `index`, including the system prompt. */
	observe(
		{ tokens, changes, prediction, overhead = 0 }: RequestRecord,
		getPrefixTokens: (index: number) => number,
	): void {
		const editedFrom = changes.rewrite?.fromIndex ?? Number.POSITIVE_INFINITY;
		const discardedFrom = prediction.reasoningFromIndex ?? Number.POSITIVE_INFINITY;
		const divergenceIndex = Math.min(editedFrom, discardedFrom);
		// A route with a lookback reads only at breakpoints, which its own rules cover.
		if (!Number.isFinite(divergenceIndex) || this.profile.rules.lookback) return;
		if (
			prediction.coldCause ||
			prediction.hasExpired ||
			prediction.isRewritten ||
			prediction.idleMinutes > MAX_IDLE_MINUTES
		)
			return;
		const prefixTokens = getPrefixTokens(divergenceIndex);
		if (prefixTokens < MIN_SAMPLE_TOKENS) return;
		const divergence = editedFrom < discardedFrom ? "edit" : "discard";
		const isTotalMiss = tokens.read <= Math.min(overhead, prefixTokens) / 4;
		this.missCounts.set(divergence, isTotalMiss ? (this.missCounts.get(divergence) ?? 0) + 1 : 0);
	}
}
