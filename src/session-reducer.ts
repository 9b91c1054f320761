import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { CacheTracker } from "./cache/cold-start-detector.ts";
import { MissTracker } from "./cache/miss-tracker.ts";
import { measurePromptGrowth } from "./cache/prompt-growth.ts";
import { estimateOverheadTokens, getSurplusTokens } from "./cache/prompt-overhead.ts";
import { ReasoningMeter } from "./cache/reasoning-meter.ts";
import type { PendingChanges, RequestRecord } from "./cache/request-record.ts";
import type { ModelProfile } from "./models/model-profiles.ts";
import { getTokens } from "./models/pricing.ts";
import { parseContextSize } from "./models/provider-errors.ts";
import { RecoveryMeter } from "./recall/recovery-meter.ts";
import { Ledger } from "./savings/ledger.ts";
import { Journal, type Rewrite } from "./session/journal.ts";
import {
	DIGEST_USAGE_KIND,
	decodeRecord,
	type JournalRecord,
	type UnreadableRecord,
} from "./session/journal-records.ts";
import { isSent, wasAnswered } from "./session/message-size.ts";
import { getEntryCost, getEntryTime, getReply, isFactsEntry, isOwnSummary } from "./session/session-entries.ts";
import type { Transcript } from "./session/transcript.ts";

export interface Compaction {
	entry: CompactionEntry;
	/** Whether another extension wrote its summary. */
	isForeign: boolean;
	/** Whether a limit triggered the compaction, and the number of facts added to its summary. */
	forced: boolean;
	restored: number;
	/** The prompt tokens of the first request after the compaction. */
	tokensAfter?: number;
}

const NO_CHANGES = {
	rewrite: undefined,
	isCompacted: false,
	hasExternalChange: false,
	hasPrompt: false,
	breakpoints: [],
	refetches: [],
};

/**
 * The state derived from a branch, entry by entry. There is no other state, so a resumed or forked session equals one
 * that never stopped. The report runs several instances over one transcript.
 */
export class Session {
	readonly transcript: Transcript;
	readonly journal: Journal;
	readonly cache: CacheTracker;
	readonly missTracker: MissTracker;
	readonly recovery: RecoveryMeter;
	readonly ledger: Ledger;
	readonly compactions: Compaction[] = [];
	/** For each model, the number of passes that had been made when it last answered. */
	readonly acceptedPassCounts = new Map<ModelProfile, number>();
	/** For each model, the context size in tokens that its server has reported in an error. */
	readonly contextSizes = new Map<ModelProfile, number>();
	private readonly reasoningMeter: ReasoningMeter;
	lastRequest: RequestRecord | undefined;
	/** The model that was last selected or last answered. Summaries are billed to it. */
	billedProfile: ModelProfile | undefined;
	changes: PendingChanges = { ...NO_CHANGES, thinkingLevel: undefined };
	/** The cause and entry id of the `compacting` record, if one was written since the last request. */
	pendingCompaction: { cause: string; entryId: string | undefined } | undefined;

	constructor(transcript: Transcript) {
		this.transcript = transcript;
		this.journal = new Journal(transcript);
		this.cache = new CacheTracker(this.journal);
		this.missTracker = new MissTracker(transcript, this.journal);
		this.recovery = new RecoveryMeter(transcript, this.journal);
		this.reasoningMeter = new ReasoningMeter(transcript, this.journal);
		this.ledger = new Ledger(transcript, this.journal);
	}

	/** Processes the next entry of the real branch, and returns its journal record, if any. */
	add(entry: SessionEntry): JournalRecord | UnreadableRecord | undefined {
		const [previous, reply, record] = [this.lastRequest, getReply(entry), decodeRecord(entry)];
		if (reply?.usage) this.reasoningMeter.observeReply(reply, this.changes);
		this.transcript.add(entry);
		const request = reply && this.addReply(reply);
		if (request) this.missTracker.observeRequest(request);
		else this.missTracker.observeEntry(entry);
		const growth = request && measurePromptGrowth(request, previous, this);
		if (growth) request.profile.calibrator.addSample(...growth);
		if (!reply) this.addEvent(entry);
		if (record?.type === "warm") this.ledger.observeOneSidedWarm(record.only, getEntryTime(entry));
		else if (record) this.addRecord(record, entry.id);
		if (entry.type === "model_change")
			this.billedProfile = this.transcript.models.registerListed(entry.provider, entry.modelId) ?? this.billedProfile;
		else if (request) this.billedProfile = request.profile;
		const usageProfile =
			entry.type === "usage" ? this.transcript.models.registerListed(entry.provider, entry.model) : undefined;
		this.ledger.addPayment(getEntryCost(entry), usageProfile ?? this.billedProfile);
		return record;
	}

	addRecord(record: JournalRecord | UnreadableRecord, entryId?: string): void {
		const compaction = this.compactions.at(-1);
		if (compaction && record.type === "compacted") {
			[compaction.forced, compaction.restored] = [record.forced, record.restored];
			this.ledger.observeCompactionCause(record.forced);
		}
		if (record.type === "markers") {
			this.addChanges({ breakpoints: record.after.map((id) => (this.transcript.findMessage(id)?.index ?? -1) + 1) });
		}
		if (record.type === "prefix" || record.type === "compared") this.missTracker.observeRecord(record);
		if (record.type === "compacting") this.pendingCompaction = { cause: record.cause, entryId };
		const elidedCharsBefore = this.journal.getElidedChars();
		const revertedIds = record.type === "pass" ? this.journal.overrides.getRevertedIds(record) : undefined;
		const rewrite = this.journal.add(record);
		if (record.type === "pass") {
			const [{ turn }, savedChars] = [this.transcript, this.journal.getElidedChars() - elidedCharsBefore];
			this.ledger.observePass({ reason: record.reason, turn, action: record, savedChars, revertedIds }, entryId);
		}
		if (!rewrite) return;
		this.recovery.observeRewrite(rewrite);
		this.addChanges({ rewrite: mergeRewrites(this.changes.rewrite, rewrite) });
	}

	/**
	 * Processes `reply`, which must be the transcript's last message. Returns its request if the provider processed it.
	 */
	addReply(reply: AssistantMessage): RequestRecord | undefined {
		const { lastRequest, changes, transcript } = this;
		const indexed = transcript.messages.at(-1);
		const contextSize = reply.stopReason === "error" && parseContextSize(reply.errorMessage ?? "");
		if (contextSize) this.contextSizes.set(transcript.models.registerAuthor(reply), contextSize);
		this.journal.observeResizes();
		if (!indexed || !wasAnswered(reply)) return undefined;
		const profile = transcript.models.registerAuthor(reply);
		if (reply.stopReason !== "error") this.acceptedPassCounts.set(profile, this.journal.passCount);
		// The server has been restarted with a larger context.
		if (getTokens(reply.usage).prompt > (this.contextSizes.get(profile) ?? Number.POSITIVE_INFINITY)) {
			this.contextSizes.delete(profile);
		}
		const { charsPerToken } = profile.calibrator;
		const tokens = getTokens(reply.usage);
		const { prompt } = tokens;
		const sentChars = this.journal.getSentChars(indexed.index);
		const counted = { prompt, sentChars, systemChars: prompt > 0 ? transcript.system.chars : 0 };
		const baseRecord = {
			profile,
			time: indexed.time,
			reply,
			indexedReply: indexed,
			tokens,
			sentChars,
			counted: prompt > 0 || !lastRequest ? counted : lastRequest.counted,
			charsPerToken,
			changes,
			prediction: this.cache.predict(profile, changes, indexed.time),
		};
		const surplus = getSurplusTokens(baseRecord, lastRequest);
		const request: RequestRecord = {
			...baseRecord,
			surplus,
			overhead: estimateOverheadTokens({ ...baseRecord, surplus }, lastRequest),
		};
		this.cache.observeRequest(request);
		this.ledger.observeRequest(request);
		[this.lastRequest, this.pendingCompaction] = [request, undefined];
		// An aborted request often has no usage. Its pass is accounted for with the next one.
		const deferredChanges =
			isSent(reply) || prompt > 0 ? {} : { rewrite: changes.rewrite, refetches: changes.refetches };
		if (!profile.rules.bindsReasoning || changes.hasPrompt || changes.rewrite?.reason === "now")
			this.journal.overrides.clearPassRequest();
		this.addChanges({ ...NO_CHANGES, hasExternalChange: prompt === 0, ...deferredChanges });
		const compaction = this.compactions.at(-1);
		if (compaction) compaction.tokensAfter ||= prompt;
		return request;
	}

	/** Processes an `entry` that is not a reply, after it has been added to the transcript. */
	addEvent(entry: SessionEntry): void {
		this.journal.observeResizes();
		if (entry.type === "message") {
			const [result] = this.transcript.messages.at(-1)?.parts ?? [];
			const isRefetch = result?.kind === "output" && this.recovery.observeResult(result);
			if (isRefetch) this.addChanges({ refetches: [...this.changes.refetches, result] });
			if (entry.message.role === "user") {
				this.addChanges({ hasPrompt: true });
				this.recovery.observePrompt();
			}
			if (entry.message.role === "system") this.addChanges({ hasExternalChange: true });
		} else if (entry.type === "compaction") this.addCompaction(entry);
		else if (entry.type === "context_edit" || entry.type === "branch_summary") {
			const indexed = entry.type === "context_edit" && this.transcript.findMessage(entry.targetId);
			if (indexed) this.journal.addContextEdit(indexed);
			this.addChanges({ hasExternalChange: true });
		} else if (entry.type === "thinking_level_change") this.addChanges({ thinkingLevel: entry.thinkingLevel });
		else if (entry.type === "usage") this.addUsageEntry(entry);
		else if (isFactsEntry(entry)) this.journal.addFactsMessage(this.changes.isCompacted);
	}

	private addCompaction(entry: CompactionEntry): void {
		const { transcript, ledger, pendingCompaction } = this;
		const isFold = isOwnSummary(entry);
		const from = transcript.findMessage(this.compactions.at(-1)?.entry.firstKeptEntryId ?? "")?.index ?? 0;
		this.journal.addCompaction(isFold);
		ledger.passes.addCompaction();
		if (isFold) {
			const action = { type: "fold", from, to: transcript.firstLiveIndex, tokensBefore: entry.tokensBefore } as const;
			const reason = pendingCompaction?.cause ?? "full";
			ledger.passes.add({ reason, turn: transcript.turn, action, savedChars: 0 }, pendingCompaction?.entryId);
			ledger.observeOwnSummary();
		} else ledger.observeCompaction(entry.usage);
		this.addChanges({ isCompacted: true });
		const isForeign = !!entry.fromHook && !isFold && !decodeRecord(entry);
		this.compactions.push({ entry, isForeign, forced: isFold, restored: 0 });
	}

	/** Adds `dollars` to the bill, for a payment that has no entry. */
	addPayment(dollars: number): void {
		this.ledger.addPayment(dollars, undefined);
	}

	/** Records a warm that has no entry, as in a forecast. `isExtra` means that plain pi would not have made it. */
	addWarm(time: number, dollars: number, isExtra: boolean): void {
		if (isExtra) this.ledger.observeOneSidedWarm("ours", time);
		this.ledger.observeWarm(dollars, time);
		this.cache.observeRenewal(time);
	}

	addChanges(changes: Partial<PendingChanges>): void {
		this.changes = { ...this.changes, ...changes };
	}

	private addUsageEntry(entry: Extract<SessionEntry, { type: "usage" }>): void {
		const [isWarm, isDigest] = [entry.kind === "cache_warm", entry.kind === DIGEST_USAGE_KIND];
		if (isWarm) this.ledger.observeWarm(getEntryCost(entry), getEntryTime(entry));
		if (isDigest) this.ledger.observeDigest(entry.usage);
		// A digest request that reads the cached prefix renews its TTL, as a warm does.
		const hasReadPrefix = isDigest && entry.usage.cacheRead > (this.lastRequest?.overhead ?? 0);
		if (isWarm || hasReadPrefix) this.cache.observeRenewal(getEntryTime(entry), entry.usage.cacheRead);
	}
}

function mergeRewrites(earlier: Rewrite | undefined, later: Rewrite): Rewrite {
	if (!earlier) return later;
	return {
		reason: later.reason,
		fromIndex: Math.min(earlier.fromIndex, later.fromIndex),
		parts: [...earlier.parts, ...later.parts],
		estimate: later.fromIndex < earlier.fromIndex ? later.estimate : earlier.estimate,
		restored: [...earlier.restored, ...later.restored],
		savedChars: earlier.savedChars + later.savedChars,
	};
}
