import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ToolCall, ToolResultMessage } from "@earendil-works/pi-ai";
import type { ReadOnly } from "../utils/read-only.ts";
import { EDIT_KINDS, type Patch } from "./edit-kinds.ts";
import { type FoldedTurn, renderFoldedTurns } from "./fold-log.ts";
import type { Journal } from "./journal.ts";
import { hasSameCall, isIntact } from "./message-integrity.ts";
import type { IndexedMessage, MessagePart } from "./message-parts.ts";
import type { Transcript } from "./transcript.ts";

/** The messages of one request, matched to the transcript. They are copies without entry ids. */
export class RequestMessages {
	readonly messages: AgentMessage[];
	/** Filled by `applyEdits`: the id of the call that holds each log, by the last result in that log. */
	readonly logCallIds = new Map<IndexedMessage, string>();
	private readonly transcript: ReadOnly<Transcript>;
	/** Maps a transcript index to a position in `messages`. Other extensions may have added or removed messages. */
	private readonly positions: (number | undefined)[];

	constructor(transcript: ReadOnly<Transcript>, messages: AgentMessage[]) {
		this.messages = messages;
		this.transcript = transcript;
		const { messages: indexedMessages } = transcript;
		this.positions = new Array(indexedMessages.length);
		let nextIndex = transcript.firstLiveIndex;
		messages.forEach((message, position) => {
			if (message.role !== "assistant" && message.role !== "toolResult" && message.role !== "bashExecution") return;
			let index = nextIndex;
			while (index < indexedMessages.length && !isCopyOf(indexedMessages[index], message)) index++;
			if (index === indexedMessages.length) return;
			this.positions[index] = position;
			nextIndex = index + 1;
		});
	}

	/** The copy of a reply, a result or a `!cmd`, unless another extension has removed it. */
	getCopy(indexed: IndexedMessage): AgentMessage | undefined {
		return this.messages[this.positions[indexed.index] ?? -1];
	}

	/** The live `parts` that another extension has changed or removed. A result also counts if its call has changed. */
	findAltered(parts: Iterable<MessagePart>): MessagePart[] {
		const altered: MessagePart[] = [];
		for (const part of parts) {
			if (!this.transcript.isLive(part)) continue;
			const reply = part.kind === "output" && part.call && this.getCopy(part.call.owner);
			if (!isIntact(part, this.getCopy(part.owner)) || (reply && !hasSameCall(reply, part))) altered.push(part);
		}
		return altered;
	}

	/** Returns the messages with all active edits applied, except those of `altered` parts. `messages` is not mutated. */
	applyEdits(journal: ReadOnly<Journal>, altered: ReadonlySet<MessagePart> = new Set()): AgentMessage[] {
		const folded = this.mapFoldedTurns(journal, altered);
		const applyPartEdits = <Message extends AgentMessage>(
			{ parts, isWithheld }: IndexedMessage,
			message: Message,
		): Message => {
			let patch: Patch | undefined;
			for (const part of isWithheld ? [] : parts) {
				const edit = journal.edits.get(part);
				if (!edit || altered.has(part)) continue;
				patch ??= {};
				EDIT_KINDS.get(edit.kind)?.rewrite(message, part, edit, patch);
			}
			return patch ? Object.assign({}, message, patch) : message;
		};
		const messages = [...this.messages];
		this.positions.forEach((position = -1, index) => {
			const [indexed, message] = [this.transcript.messages[index], messages[position]];
			if (indexed && message && !folded[position]) messages[position] = applyPartEdits(indexed, message);
		});
		return folded.length > 0 ? this.renderFolds(messages, folded, journal, applyPartEdits) : messages;
	}

	/**
	 * Maps each position to the reply of its folded turn. A turn with a missing message or altered result is not folded.
	 */
	private mapFoldedTurns(
		journal: ReadOnly<Journal>,
		altered: ReadonlySet<MessagePart>,
	): (IndexedMessage | undefined)[] {
		const turns = journal.getFoldedTurns();
		const folded = new Array<IndexedMessage | undefined>(turns.length > 0 ? this.messages.length : 0);
		const getPosition = ({ index }: IndexedMessage): number => this.positions[index] ?? -1;
		for (const reply of turns) {
			if (
				getPosition(reply) === -1 ||
				reply.results.some((result) => getPosition(result.owner) === -1 || altered.has(result))
			)
				continue;
			folded[getPosition(reply)] = reply;
			for (const { owner } of reply.results) folded[getPosition(owner)] = reply;
		}
		return folded;
	}

	/** Replaces each sequence of folded turns in `messages` with one reply and one result. */
	private renderFolds(
		messages: AgentMessage[],
		folded: (IndexedMessage | undefined)[],
		journal: ReadOnly<Journal>,
		applyPartEdits: (indexed: IndexedMessage, reply: AssistantMessage) => AssistantMessage,
	): AgentMessage[] {
		const sent: AgentMessage[] = [];
		let turns: (FoldedTurn & { indexed: IndexedMessage })[] = [];
		let needsSearchHint = true;
		const flushLog = (): void => {
			const lastResult = turns.at(-1)?.indexed.results.at(-1)?.owner;
			// A sequence may have no `keepsCall` line if one of its turns has been restored.
			const anchor = turns.find(({ lines }) => lines[0]?.keepsCall) ?? turns.at(-1);
			if (!anchor || !lastResult) return;
			const { id, results } = anchor.indexed;
			const reply = applyPartEdits(anchor.indexed, anchor.reply);
			const call = reply.content.find((block) => block.type === "toolCall");
			const result = results.map(({ owner }) => this.getCopy(owner)).find((copy) => isResultOf(copy, call));
			if (!call || !result) throw new Error(`the folded reply ${id} has no call with a result`);
			const written = results[0]?.call?.written;
			const isCallUnedited = !written || !journal.edits.has(written);
			sent.push(...renderFoldedTurns(turns, { reply, call, result, isCallUnedited }, needsSearchHint));
			this.logCallIds.set(lastResult, call.id);
			needsSearchHint &&= turns.length === 1 && anchor.lines.length === 1;
			turns = [];
		};
		messages.forEach((reply, position) => {
			const indexed = folded[position];
			if (!indexed) {
				if (turns.length > 0) flushLog();
				sent.push(reply);
			} else if (reply.role === "assistant") {
				const lines = indexed.results.map((result) => journal.edits.get(result)).filter((line) => line !== undefined);
				if (lines.some(({ opensLog }) => opensLog)) flushLog();
				turns.push({ indexed, reply, lines });
			}
		});
		flushLog();
		return sent;
	}
}

function isResultOf(message: AgentMessage | undefined, call: ToolCall | undefined): message is ToolResultMessage {
	return message?.role === "toolResult" && message.toolCallId === call?.id;
}

function isCopyOf(indexed: IndexedMessage | undefined, copy: AgentMessage): boolean {
	const original = indexed?.message;
	if (original?.timestamp !== copy.timestamp || original.role !== copy.role) return false;
	return original.role !== "toolResult" || (copy.role === "toolResult" && original.toolCallId === copy.toolCallId);
}
