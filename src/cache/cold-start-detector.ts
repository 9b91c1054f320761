import { TUNING } from "../config/tuning.ts";
import type { ModelProfile } from "../models/model-profiles.ts";
import { isPriced } from "../models/pricing.ts";
import type { Journal } from "../session/journal.ts";
import type { ColdCause } from "../session/journal-records.ts";
import { MINUTE_MS } from "../utils/math.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import { CacheStats } from "./cache-stats.ts";
import type { CachePrediction, PendingChanges, RequestRecord } from "./request-record.ts";

const MAX_PAUSE_COUNT = 100;

/** The request that one model's cache holds. */
interface CachedRequest {
	request: RequestRecord;
	/** The time at which the provider last received it, in a request or a warm. */
	usedAt: number;
	isRewritten: boolean;
	/** The length in messages of each prefix for which the provider has a cache entry, in ascending order. */
	entryLengths: number[];
}

/** The start of a request, up to a message index. */
interface Prefix {
	messageCount: number;
	tokens: number;
}

const EMPTY_PREFIX: Prefix = { messageCount: 0, tokens: 0 };

/** Tracks the content of each model's cache, as inferred from a branch's requests. */
export class CacheTracker {
	requestsSincePass = 0;
	/** The minutes from the last request of a run to the next prompt, for the latest runs. */
	readonly pauseMinutes: number[] = [];

	private readonly journal: ReadOnly<Journal>;
	private readonly cachedRequests = new Map<ModelProfile, CachedRequest>();
	private readonly stats = new Map<ModelProfile, CacheStats>();
	private readonly breakpoints = new Map<ModelProfile, Set<number>>();
	private lastCached: CachedRequest | undefined;
	private otherBranchUseTimes: ReadonlyMap<string, number> = new Map();
	/** The index of the current run's first reply, and the prefixes before its first signed and first plain reasoning. */
	private run: { from: number; signed?: Prefix; plain?: Prefix } = { from: 0 };

	constructor(journal: ReadOnly<Journal>) {
		this.journal = journal;
	}

	getStats(profile: ModelProfile): ReadOnly<CacheStats> {
		return this.getMutableStats(profile);
	}

	/** The length in messages of the longest cached prefix of at most `maxMessageCount` messages. */
	findCacheEntry(profile: ModelProfile, maxMessageCount: number): number | undefined {
		return this.cachedRequests.get(profile)?.entryLengths.findLast((entryLength) => entryLength <= maxMessageCount);
	}

	/**
	 * Every cache breakpoint in a model's requests since the last compaction, each as the number of messages before it.
	 */
	getBreakpoints(profile: ModelProfile): ReadonlySet<number> {
		return this.breakpoints.get(profile) ?? new Set();
	}

	/**
	 * Predicts the cache state for a request to `profile` at the time `now`. `ttlSetting` is the user's
	 * `cacheTtlMinutes`.
	 */
	predict(
		profile: ModelProfile,
		changes: PendingChanges,
		now: number,
		ttlSetting: number | "auto" = "auto",
	): CachePrediction {
		const cached = this.cachedRequests.get(profile);
		const stats = this.getMutableStats(profile);
		const idleMinutes =
			(now - Math.max(cached?.usedAt ?? 0, this.otherBranchUseTimes.get(profile.key) ?? 0)) / MINUTE_MS;
		const hasExpired = idleMinutes > stats.getTtl(ttlSetting).minutes;
		const hasCertainlyExpired = hasExpired && !(ttlSetting === "auto" && stats.isTtlUncertain(idleMinutes));
		const unchangedPrefix =
			changes.hasPrompt && cached === this.lastCached ? this.getPrefixKeptAtPrompt(profile) : undefined;
		const keptPrefix =
			unchangedPrefix && !stats.prefixReuse.reusesPrefixAfter("discard") ? EMPTY_PREFIX : unchangedPrefix;
		return {
			coldCause: this.detectColdStart(profile, changes, hasCertainlyExpired),
			discardedFromIndex: keptPrefix?.messageCount,
			reasoningFromIndex: unchangedPrefix?.messageCount,
			losesPrefixOnEdit: !stats.prefixReuse.reusesPrefixAfter("edit"),
			cachedTokens: changes.isCompacted ? 0 : (keptPrefix?.tokens ?? cached?.request.counted.prompt ?? 0),
			idleMinutes,
			hasExpired,
			isUncached: isPriced(profile) && stats.consecutiveMisses >= TUNING.cache.uncachedMissCount,
			isRewritten: cached?.isRewritten ?? false,
			countedShare: stats.accuracy.shrink.getDiscount(),
		};
	}

	observeRequest(request: RequestRecord): void {
		const { profile, changes } = request;
		const previous = this.lastCached?.request.profile === profile ? this.lastCached : undefined;
		const getCharsBefore = (index: number): number => this.journal.getSentChars(index);
		this.getMutableStats(profile).observeRequest(
			request,
			previous && { ...previous, runStartIndex: this.run.from, getCharsBefore },
		);

		this.updateRun(request);
		this.requestsSincePass = changes.rewrite ? 1 : this.requestsSincePass + 1;
		if (changes.hasPrompt && this.lastCached)
			this.pauseMinutes.push((request.time - this.lastCached.request.time) / MINUTE_MS);
		if (this.pauseMinutes.length > MAX_PAUSE_COUNT) this.pauseMinutes.shift();
		if (changes.isCompacted) for (const state of [this.cachedRequests, this.breakpoints]) state.clear();
		for (const messageCount of changes.breakpoints)
			this.breakpoints.getOrInsertComputed(profile, () => new Set<number>()).add(messageCount);
		for (const cached of changes.rewrite ? this.cachedRequests.values() : []) {
			cached.isRewritten = true;
			cached.entryLengths = cached.entryLengths.filter(
				(entryLength) => entryLength <= (changes.rewrite?.fromIndex ?? entryLength),
			);
		}
		this.lastCached = {
			request,
			usedAt: request.time,
			isRewritten: false,
			entryLengths: this.getEntriesAfter(request),
		};
		this.cachedRequests.set(profile, this.lastCached);
	}

	/** Records a repeat of the last request, such as a warm, and its `readTokens` if known. */
	observeRenewal(time: number, readTokens?: number): void {
		if (!this.lastCached) return;
		this.lastCached.usedAt = time;
		const { profile, counted } = this.lastCached.request;
		// A warm that hits is not yet a sample: only the next request shows whether it extended the TTL.
		if (readTokens !== undefined && readTokens < counted.prompt / 2)
			this.getMutableStats(profile).accuracy.warm.add(counted.prompt, readTokens);
	}

	/**
	 * Records when each model last received this prefix on another branch. That delays a predicted cold start, but is not
	 * a TTL sample.
	 */
	observeOtherBranches(usedAt: ReadonlyMap<string, number>): void {
		this.otherBranchUseTimes = usedAt;
	}

	/**
	 * The prefix that stays cached after a prompt, if the provider or its chat template then discards the last run's
	 * reasoning.
	 */
	private getPrefixKeptAtPrompt(profile: ModelProfile): Prefix | undefined {
		if (profile.reasoning.scope === "run") return this.run.plain;
		return profile.rules.discardsReasoning && !this.getMutableStats(profile).keepsRunsCached
			? this.run.signed
			: undefined;
	}

	private updateRun({ changes, indexedReply, counted, charsPerToken }: RequestRecord): void {
		if (changes.hasPrompt) this.run = { from: indexedReply.index };
		else if (changes.isCompacted) this.run = { from: this.run.from };
		const { run, journal } = this;
		for (const prefix of [run.signed, run.plain]) {
			if (!prefix || !changes.rewrite || changes.rewrite.fromIndex >= prefix.messageCount) continue;
			const suffixChars = journal.getSentChars(indexedReply.index) - journal.getSentChars(prefix.messageCount);
			prefix.tokens = Math.max(1, counted.prompt - suffixChars / charsPerToken);
		}
		for (const part of indexedReply.parts) {
			if (part.kind === "thinking")
				run[part.isPlain ? "plain" : "signed"] ??= { messageCount: indexedReply.index, tokens: counted.prompt };
		}
	}

	/**
	 * Reading a prefix renews the entries inside it. New entries are written after it, at the added breakpoints and at
	 * the end of the request.
	 */
	private getEntriesAfter({
		profile,
		tokens,
		overhead = 0,
		charsPerToken,
		changes,
		indexedReply,
	}: RequestRecord): number[] {
		const entryLengths = this.cachedRequests.get(profile)?.entryLengths ?? [];
		const wasRead = (messageCount: number): boolean =>
			tokens.read >= TUNING.cache.minReadShare * (overhead + this.journal.getSentChars(messageCount) / charsPerToken);
		entryLengths.length = entryLengths.findLastIndex(wasRead) + 1;
		entryLengths.push(
			...changes.breakpoints.filter((messageCount) => messageCount > (entryLengths.at(-1) ?? 0)),
			indexedReply.index,
		);
		return entryLengths;
	}

	private detectColdStart(profile: ModelProfile, changes: PendingChanges, hasExpired: boolean): ColdCause | undefined {
		const cached = this.cachedRequests.get(profile);
		if (!this.lastCached) return undefined;
		if (changes.isCompacted) return "compaction";
		if (!cached) return "model change";
		const cachedThinkingLevel = cached.request.changes.thinkingLevel ?? changes.thinkingLevel;
		if (cachedThinkingLevel !== changes.thinkingLevel && profile.rules.levelChangeInvalidatesCache)
			return "thinking level";
		return hasExpired ? (cached === this.lastCached ? "pause" : "model change") : undefined;
	}

	private getMutableStats(profile: ModelProfile): CacheStats {
		return this.stats.getOrInsertComputed(profile, () => new CacheStats(profile));
	}
}
