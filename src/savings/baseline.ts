import { type CacheState, getCacheAfterPause, inferCacheState, splitTokens } from "../cache/cost-model.ts";
import type { RequestRecord } from "../cache/request-record.ts";
import { getWeights, type ModelProfile } from "../models/model-profiles.ts";
import { getCost, type TokenCounts } from "../models/pricing.ts";
import type { Journal } from "../session/journal.ts";
import type { OutputPart } from "../session/message-parts.ts";
import {
	estimateCutIndex,
	estimateSummaryRequestTokens,
	estimateSummaryTokens,
	getCompactionThreshold,
} from "../session/pi-compaction.ts";
import type { Transcript } from "../session/transcript.ts";
import { sumBy } from "../utils/math.ts";
import type { ReadOnly } from "../utils/read-only.ts";

/** The start of a request's history: a summary of `summaryChars`, and then the messages from the index `from`. */
interface HistoryStart {
	from: number;
	summaryChars: number;
	/** The size of the kept reasoning that was bound to the history which the summary replaced. */
	invalidChars: number;
}

export interface BaselineRequest {
	tokens: Required<TokenCounts>;
	/** The list price of the summary that pi would have had to make first, if any. */
	summaryCost: number | undefined;
}

/**
 * Models what pi would have done without the diet: send the whole history except re-fetches, compact at its own
 * threshold, and warm by its own rule.
 */
export class Baseline {
	private readonly transcript: ReadOnly<Transcript>;
	private readonly journal: ReadOnly<Journal>;
	/** For each model, the size of the last request in tokens. */
	private readonly lastPromptTokens = new Map<ModelProfile, number>();
	/** The size of each request since the last compaction, with the index of its reply. */
	private promptSizes: { index: number; tokens: number }[] = [];
	private refetchResults: readonly OutputPart[] = [];
	private start: HistoryStart = { from: 0, summaryChars: 0, invalidChars: 0 };
	private actualStart: HistoryStart = this.start;
	/** The time at which the baseline's cache was last renewed, and whether that differs from the actual cache's. */
	private renewal = { time: 0, differs: false };

	constructor(transcript: ReadOnly<Transcript>, journal: ReadOnly<Journal>) {
		this.transcript = transcript;
		this.journal = journal;
	}

	/** The request that plain pi would have made in place of a real one. */
	observeRequest(request: RequestRecord): BaselineRequest {
		const { profile, tokens, changes } = request;
		if (changes.refetches.length > 0) this.refetchResults = [...this.refetchResults, ...changes.refetches];
		const summaryCost = this.compactIfDue(request);
		const prompt = this.getPromptTokens(request);
		const cache = this.getCacheState(request);
		this.lastPromptTokens.set(profile, prompt);
		this.promptSizes.push({ index: request.indexedReply.index, tokens: prompt });
		this.renewal = { time: request.time, differs: false };
		return { tokens: splitTokens(cache, { prompt, output: tokens.output }), summaryCost };
	}

	/** Records a warm. `sender` says whether only this extension, only plain pi or both would have sent it. */
	observeWarm(time: number, sender: "ours" | "plain" | "both"): void {
		this.renewal = { time: sender === "ours" ? this.renewal.time : time, differs: sender !== "both" };
	}

	observeOwnSummary(): void {
		this.actualStart = this.getActualStart();
	}

	/**
	 * Records an actual compaction and its `cost`. Returns the cost of plain pi's compaction, or undefined if it would
	 * have made none: when `isForced` is set and the two histories already start at different messages.
	 */
	observeCompaction(profile: ModelProfile | undefined, isForced: boolean, cost: number): number | undefined {
		const { transcript, start } = this;
		const hasSameStart = start === this.actualStart;
		const actualStart = this.getActualStart();
		this.actualStart = actualStart;
		if (isForced && !hasSameStart) return undefined;
		// The summariser reads what requests held, so any edit has made its input smaller.
		const hasSameInput = hasSameStart && ![...this.journal.edits.keys()].some(({ owner }) => owner.index >= start.from);
		this.compactTo(
			actualStart.from >= start.from
				? actualStart
				: this.createStart(start.from, actualStart.summaryChars, transcript.boundCharsAtCompaction),
		);
		return hasSameInput || !profile || cost === 0 ? cost : this.getSummaryCost(profile, start, actualStart.from);
	}

	private getActualStart(): HistoryStart {
		const { firstLiveIndex, summaryChars, boundCharsAtCompaction } = this.transcript;
		return this.createStart(firstLiveIndex, summaryChars, boundCharsAtCompaction);
	}

	private compactIfDue(request: RequestRecord): number | undefined {
		const { transcript, start } = this;
		const { profile, tokens, indexedReply, charsPerToken } = request;
		const prompt = this.getPromptTokens(request);
		// If nothing is elided, the actual session already shows what pi did.
		if (start === this.actualStart && prompt < tokens.prompt + 1) return undefined;
		const settings = this.journal.limits.get(profile.key) ?? {
			window: profile.model.contextWindow,
			...transcript.models.modelInfo.getCompactionSettings(profile.model),
		};
		const threshold = getCompactionThreshold(settings.window, settings);
		if (!settings.enabled || prompt <= threshold || tokens.prompt > settings.window || threshold <= 0) return undefined;
		const from = estimateCutIndex(transcript, settings, indexedReply.index);
		if (from <= start.from) return undefined;
		const summaryChars =
			transcript.modelSummary.summary.length || estimateSummaryTokens(transcript, start.from, from) * charsPerToken;
		this.compactTo(this.createStart(from, summaryChars, indexedReply.boundCharsBefore));
		return this.getSummaryCost(profile, start, from);
	}

	private getPromptTokens({ tokens, indexedReply, sentChars, charsPerToken, prediction }: RequestRecord): number {
		const { from, summaryChars, invalidChars } = this.start;
		const historyChars =
			indexedReply.offset - this.transcript.getOffset(from) - sumBy(this.refetchResults, (part) => part.chars);
		return Math.max(
			0,
			tokens.prompt +
				(prediction.countedShare * (summaryChars + historyChars - invalidChars - sentChars)) / charsPerToken,
		);
	}

	private getCacheState(request: RequestRecord): CacheState {
		const { profile, overhead = 0, changes, prediction } = request;
		const cachedTokens = Math.min(
			this.lastPromptTokens.get(profile) ?? 0,
			this.getPrefixTokens(prediction.discardedFromIndex),
		);
		const isColdInBoth = prediction.coldCause === "thinking level" || prediction.coldCause === "model change";
		if (this.renewal.differs && !isColdInBoth) return getCacheAfterPause(request, cachedTokens, this.renewal.time);
		// After a compaction that plain pi would not have made, the actual request is no evidence about plain pi's cache.
		if (changes.isCompacted && cachedTokens > 0 && !prediction.hasExpired) return { cachedTokens, overhead };
		const inferredCache = inferCacheState(request, cachedTokens);
		return cachedTokens === 0 && prediction.cachedTokens > 0
			? { ...inferredCache, cachedTokens: Math.min(overhead, request.tokens.read) }
			: inferredCache;
	}

	/** The size of the request that the reply at `replyIndex` answered, which is the prefix before that message. */
	private getPrefixTokens(replyIndex: number | undefined): number {
		if (replyIndex === undefined) return Number.POSITIVE_INFINITY;
		if (replyIndex === 0) return 0;
		return this.promptSizes[this.promptSizes.findLastIndex(({ index }) => index < replyIndex) + 1]?.tokens ?? 0;
	}

	/** A summary's request is not cached. */
	private getSummaryCost(profile: ModelProfile, start: HistoryStart, to: number): number {
		const { calibrator } = profile;
		const { cost } = getWeights(profile);
		const { transcript } = this;
		const prompt = estimateSummaryRequestTokens(transcript, calibrator, { ...start, to });
		const output =
			calibrator.toTokens(transcript.modelSummary.summary.length) || estimateSummaryTokens(transcript, start.from, to);
		return getCost({ cost: { ...cost, cacheWrite: 0 }, oneHourWrites: false }, { prompt, read: 0, output });
	}

	/** `boundChars` is the size of all bound reasoning up to the compaction. */
	private createStart(from: number, summaryChars: number, boundChars: number): HistoryStart {
		return {
			from,
			summaryChars,
			invalidChars: boundChars - (this.transcript.messages[from]?.boundCharsBefore ?? boundChars),
		};
	}

	private compactTo(start: HistoryStart): void {
		this.start = start;
		this.refetchResults = this.refetchResults.filter((part) => part.owner.index >= start.from);
		this.lastPromptTokens.clear();
		this.promptSizes = [];
	}
}
