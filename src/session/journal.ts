import { isDeepStrictEqual } from "node:util";
import { createLayer, EMPTY_LAYER, type Layer } from "../config/config-parser.ts";
import { PrefixSum } from "../utils/prefix-sum.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import { DeliveredMessages } from "./delivered-messages.ts";
import {
	EDIT_KINDS,
	getEditedChars,
	getFirstChangedMessage,
	getLineChars,
	isFinal,
	isFolding,
	isTrim,
} from "./edit-kinds.ts";
import type { CostEstimate, Edit, JournalRecord, Limits, Pass, UnreadableRecord } from "./journal-records.ts";
import { findEarliest, type IndexedMessage, isBefore, isBound, type MessagePart } from "./message-parts.ts";
import { OpenParts } from "./open-parts.ts";
import type { Transcript } from "./transcript.ts";
import { Overrides } from "./user-overrides.ts";

/** The changes that one or more passes made to messages that had already been sent. */
export interface Rewrite {
	reason: string;
	/** The index of the first changed message. */
	fromIndex: number;
	/** The parts that were elided, and those that were restored. */
	parts: MessagePart[];
	restored: MessagePart[];
	savedChars: number;
	estimate: CostEstimate | undefined;
}

/** The text appended to the latest compaction's summary. */
interface Facts {
	text: string;
	/** Whether requests include `text`, and whether it is stored as a message, which other extensions' hooks see. */
	isSent: boolean;
	hasMessage: boolean;
}

const NO_FACTS: Facts = { text: "", isSent: false, hasMessage: false };

/** The active edits of a branch, and the characters that they remove from a request. */
export class Journal {
	readonly edits = new Map<MessagePart, Edit>();
	/** Completed digests, whether or not a pass has applied them. A rejected one is null. */
	readonly digests = new Map<MessagePart, string | null>();
	/** The characters elided from the next request, by tool name. */
	readonly elidedCharsByTool = new Map<string, number>();
	/** Every result that has ever been trimmed to its head and tail. */
	readonly trimmed = new Set<MessagePart>();
	/** The ids of the parts and prompts that another extension has changed or removed. */
	readonly altered = new Set<string>();
	readonly delivered: DeliveredMessages;
	/** The parts that a recall has restored at their original position. */
	readonly recalled = new Set<MessagePart>();
	readonly overrides: Overrides;
	/** By `provider/id`. */
	readonly limits = new Map<string, Limits>();
	/** The models, by `provider/id`, whose payloads have capacity for one of our cache breakpoints. */
	readonly modelsWithBreakpointCapacity = new Set<string>();
	/** The models, by `provider/id`, that have refused a pass since the user last asked for one. */
	readonly refusingModels = new Set<string>();
	/** For each pass, the previous edit of each part that it changed. */
	readonly previousEdits: ReadonlyMap<MessagePart, Edit | undefined>[] = [];
	readonly notices = new Set<string>();
	readonly unreadable = new Set<UnreadableRecord["type"]>();
	/** The settings of the session scope. */
	settings: Layer = EMPTY_LAYER;
	facts: Readonly<Facts> = NO_FACTS;
	/** The facts of the latest model-written summary, which a fold preserves. */
	summaryFacts = "";
	/** Whether the model has ever been sent one of our placeholders. */
	hasSentPlaceholders = false;
	/** Whether a record of an earlier format has held an edit that must be replaced. */
	hasOutdatedEdits = false;
	passCount = 0;

	private readonly transcript: ReadOnly<Transcript>;
	private observedResizeCount = 0;
	/** The `line` edits that are listed in a log. */
	readonly listedLines = new Map<MessagePart, Edit>();
	private readonly openParts: OpenParts;
	private readonly everFoldedReplies = new Set<IndexedMessage>();
	private readonly savedChars = new PrefixSum<MessagePart>((part) => this.getSavedChars(part));
	/** Bound reasoning that a rewrite has invalidated. It is still sent, and the provider drops it unbilled. */
	private readonly invalidParts = new Set<MessagePart>();
	private readonly invalidChars = new PrefixSum<MessagePart>((part) =>
		this.invalidParts.has(part) ? part.chars - this.getSavedChars(part) : 0,
	);

	constructor(transcript: ReadOnly<Transcript>) {
		this.transcript = transcript;
		this.delivered = new DeliveredMessages(transcript);
		this.openParts = new OpenParts(transcript);
		this.overrides = new Overrides(transcript, this.edits);
	}

	/** Applies `record`, and returns the rewrite that it causes, if any. */
	add(record: JournalRecord | UnreadableRecord): Rewrite | undefined {
		switch (record.type) {
			case "pass":
				return this.addPass(record);
			case "steer":
				this.overrides.add(record);
				if (record.action === "now") this.refusingModels.clear();
				break;
			case "setting": {
				const entries = Object.entries({ ...this.settings.settings, [record.key]: record.value });
				this.settings = createLayer(entries.filter(([, value]) => value !== undefined));
				break;
			}
			case "altered":
				this.addAltered(record.ids);
				break;
			case "arrived":
				this.delivered.add(record);
				break;
			case "compacted":
				this.facts = { text: record.facts, isSent: !record.needsMessage, hasMessage: false };
				this.summaryFacts = record.facts;
				this.hasSentPlaceholders ||= record.facts !== "";
				break;
			case "digest": {
				const part = this.transcript.findPart(record.id);
				if (part) this.digests.set(part, record.text);
				break;
			}
			case "limits":
				this.limits.set(`${record.provider}/${record.model}`, record);
				break;
			case "room":
				this.modelsWithBreakpointCapacity[record.hasRoom ? "add" : "delete"](record.model);
				break;
			case "refused":
				this.refusingModels.add(record.model);
				break;
			case "notice":
				this.notices.add(record.key);
				break;
			case "damaged":
			case "newer":
				this.unreadable.add(record.type);
		}
		return undefined;
	}

	/** Whether a block of bound reasoning was made for a prefix that has since been rewritten. */
	isInvalid(part: MessagePart): boolean {
		// An unreadable entry may have held edits. Its notice marks the first request sent without them.
		for (const cause of this.unreadable) if (!this.notices.has(cause)) return true;
		return this.invalidParts.has(part);
	}

	/** Processes a compaction, after it has been added to the transcript. */
	addCompaction(isFold: boolean): void {
		if (isFold) this.hasSentPlaceholders = true;
		else this.summaryFacts = "";
		this.facts = NO_FACTS;
		this.invalidateAfter(({ owner }) => owner.index < this.transcript.firstLiveIndex);
		this.refreshSizes(this.transcript.firstLiveIndex);
	}

	/**
	 * Records the facts message. `isInTime` means that it precedes the first request with the summary; only then does it
	 * cause the facts to be sent.
	 */
	addFactsMessage(isInTime: boolean): void {
		this.facts = { ...this.facts, isSent: this.facts.isSent || isInTime, hasMessage: true };
	}

	/** Processes pi's own edit of the message `indexed`, after it has been added to the transcript. */
	addContextEdit(indexed: IndexedMessage): void {
		// In format 1, a read's stub names the path of its call, which pi now withholds.
		for (const result of indexed.results) if (result.tool === "read") this.edits.delete(result);
		this.refreshSizes(indexed.index);
	}

	/** Processes the new entries of `transcript.resizes`. */
	observeResizes(): void {
		const resizes = this.transcript.resizeIndexes.slice(this.observedResizeCount);
		this.observedResizeCount += resizes.length;
		if (resizes.length > 0) this.refreshSizes(Math.min(...resizes));
	}

	/** The live parts that have no final edit and that no other extension has altered, oldest first. */
	getOpenParts(): MessagePart[] {
		return this.openParts.getParts();
	}

	/** The live replies that are not folded, oldest first. */
	getUnfoldedReplies(): IndexedMessage[] {
		return this.openParts.getReplies();
	}

	/** Whether a reply and its results are sent as part of a log. */
	isFolded({ results }: IndexedMessage): boolean {
		return (
			results.length > 0 && results.every((result) => isFolding(this.edits.get(result)) && !result.owner.isWithheld)
		);
	}

	/** The live replies that are folded, in unspecified order. */
	getFoldedTurns(): IndexedMessage[] {
		return [...this.everFoldedReplies].filter(
			(indexed) => indexed.index >= this.transcript.firstLiveIndex && !indexed.isWithheld && this.isFolded(indexed),
		);
	}

	/**
	 * The index of the first reply in the log that contains the message at `index`, or `index` if that is not a folded
	 * reply.
	 */
	findLogStartIndex(index: number): number {
		const { messages, firstLiveIndex } = this.transcript;
		let reply = messages[index];
		while (reply && this.isFolded(reply) && !reply.results.some((result) => this.edits.get(result)?.opensLog)) {
			const [result] = messages[reply.index - 1]?.parts ?? [];
			const previous = result?.kind === "output" ? result.call?.owner : undefined;
			if (!previous || previous.index < firstLiveIndex || !this.isFolded(previous)) break;
			reply = previous;
		}
		return reply?.index ?? index;
	}

	/** The index of the first message that changes when `parts` get their edits in `changes`. */
	getFirstChangedIndex(
		changes: ReadonlyMap<MessagePart, Edit | undefined>,
		parts: Iterable<MessagePart> = changes.keys(),
	): number {
		let first = this.transcript.messages.length;
		for (const part of parts)
			first = Math.min(first, getFirstChangedMessage(part, changes.get(part), this.edits.get(part)).index);
		return first;
	}

	/** The characters that the edit of `part` removes. */
	getSavedChars(part: MessagePart): number {
		const edit = this.edits.get(part);
		return edit && !part.owner.isWithheld ? part.chars - getEditedChars(part, edit) : 0;
	}

	/** The characters elided from the next request. */
	getElidedChars(): number {
		return this.savedChars.sumRange(this.transcript.firstLiveIndex);
	}

	/** The size, as sent, of the request's messages before `index`; by default, of all of them. */
	getSentChars(index: number = this.transcript.messages.length): number {
		const { transcript } = this;
		const { firstLiveIndex } = transcript;
		const unsentChars =
			this.savedChars.sumRange(firstLiveIndex, index) + this.invalidChars.sumRange(firstLiveIndex, index);
		const historyChars = transcript.getOffset(index) - transcript.getOffset(firstLiveIndex);
		return this.getSummaryChars() + historyChars - unsentChars;
	}

	/** The size of the summary as sent, with its facts. */
	getSummaryChars(): number {
		return this.transcript.summaryChars + (this.facts.isSent ? this.facts.text.length : 0);
	}

	/** The size of the reasoning that an edit of the part would invalidate. A call's own reasoning precedes it. */
	getBoundCharsAfter({ kind, owner }: MessagePart): number {
		const { messages, boundChars } = this.transcript;
		const index = owner.index + Number(kind === "arguments");
		return Math.max(
			0,
			boundChars - (messages[index]?.boundCharsBefore ?? boundChars) - this.invalidChars.sumRange(index),
		);
	}

	/** Recomputes the open parts and the sizes after messages or edits have changed at or after the index `from`. */
	private refreshSizes(from: number): void {
		this.updateOpenParts(true);
		for (const [part, edit] of this.listedLines) {
			if (this.edits.get(part) !== edit || !this.transcript.isLive(part)) this.listedLines.delete(part);
		}
		this.elidedCharsByTool.clear();
		for (const part of this.edits.keys()) this.updateToolTotal(part, 1);
		this.recountSizes(from);
	}

	private updateOpenParts(hasRemovedEdits: boolean): void {
		if (hasRemovedEdits) this.openParts.reset();
		this.openParts.update(
			(part) => !isFinal(this.edits.get(part)) && !this.altered.has(part.id),
			(reply) => this.isFolded(reply),
		);
	}

	private updateToolTotal(part: MessagePart, sign: 1 | -1): void {
		if (!this.transcript.isLive(part)) return;
		this.elidedCharsByTool.set(
			part.tool,
			(this.elidedCharsByTool.get(part.tool) ?? 0) + sign * this.getSavedChars(part),
		);
	}

	private recountSizes(from: number): void {
		this.savedChars.recount(this.transcript.messages, from);
		this.invalidChars.recount(this.transcript.messages, from);
	}

	private invalidateAfter(isUnaffected: (part: MessagePart) => boolean): void {
		const { thinkingParts } = this.transcript;
		for (const part of thinkingParts.slice(thinkingParts.findLastIndex(isUnaffected) + 1))
			if (isBound(part)) this.invalidParts.add(part);
	}

	/** Removes the edits of `ids`: an edit derives from the original text, which would no longer be sent. */
	private addAltered(ids: string[]): void {
		let from = Number.POSITIVE_INFINITY;
		for (const id of ids) {
			this.altered.add(id);
			const part = this.transcript.findPart(id);
			if (part && this.edits.delete(part)) from = Math.min(from, part.owner.index);
		}
		if (Number.isFinite(from)) this.refreshSizes(from);
		else this.updateOpenParts(false);
	}

	private addPass({ reason, edits, restored = [], quote: estimate }: Pass): Rewrite | undefined {
		const { transcript, overrides } = this;
		const elidedCharsBefore = this.getElidedChars();
		const restoredParts =
			reason === "off" ? [...this.edits.keys()] : restored.flatMap((id) => transcript.findPart(id) ?? []);
		const changes = new Map<MessagePart, Edit | undefined>(restoredParts.map((part) => [part, undefined]));
		const elided = new Map<MessagePart, Edit | undefined>();
		for (const edit of edits) {
			const [part, kind] = [transcript.findPart(edit.id), EDIT_KINDS.get(edit.kind)];
			if (!part) continue;
			if (kind?.target !== part.kind) this.unreadable.add(kind ? "damaged" : "newer");
			else {
				const isUndoing =
					overrides.pendingReverts.has(part) && isDeepStrictEqual(overrides.pendingReverts.get(part), edit);
				if (!isUndoing) elided.set(part, this.edits.get(part));
				changes.set(part, edit);
			}
		}
		const touched = [...changes.keys()];
		const changed = touched.filter((part) => !isDeepStrictEqual(changes.get(part), this.edits.get(part)));
		const [first, firstChangedIndex] = [findEarliest(changed), this.getFirstChangedIndex(changes, changed)];
		this.previousEdits.push(new Map(changed.map((part) => [part, this.edits.get(part)])));
		const reopensParts = changed.some(
			(part) =>
				this.edits.has(part) && changes.get(part)?.kind !== this.edits.get(part)?.kind && !isFolding(changes.get(part)),
		);
		for (const [part, edit] of changes) this.setEdit(part, edit);
		this.updateOpenParts(reopensParts);
		for (const part of reason === "recall" ? touched : []) this.recalled.add(part);
		this.passCount++;
		overrides.addPass(touched, ["upkeep", "off", "recall", "refused"].includes(reason) ? new Map() : elided);
		if (!first) return undefined;
		// A result that has not been sent yet is not cached and precedes no reasoning.
		const isRewrite = first.owner.index <= transcript.lastReplyIndex;
		if (isRewrite) this.invalidateAfter((part) => isBefore(part, first));
		this.recountSizes(firstChangedIndex);
		if (!isRewrite) return undefined;
		const fromIndex = Math.max(transcript.firstLiveIndex, firstChangedIndex);
		return {
			reason,
			fromIndex,
			parts: [...elided.keys()],
			restored: restoredParts,
			savedChars: this.getElidedChars() - elidedCharsBefore,
			estimate,
		};
	}

	private setEdit(part: MessagePart, edit: Edit | undefined): void {
		this.updateToolTotal(part, -1);
		if (edit) this.edits.set(part, edit);
		else this.edits.delete(part);
		this.updateToolTotal(part, 1);
		if (isFolding(edit)) this.everFoldedReplies.add(getFirstChangedMessage(part, edit));
		if (edit?.kind === "line" && getLineChars(edit) > 0 && this.transcript.isLive(part))
			this.listedLines.set(part, edit);
		else this.listedLines.delete(part);
		this.hasOutdatedEdits ||= edit?.isOutdated === true;
		if (isTrim(edit)) this.trimmed.add(part);
		this.hasSentPlaceholders ||= edit !== undefined && part.kind !== "thinking";
	}
}
