import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ToolCall } from "@earendil-works/pi-ai";
import { tiesIdsToReasoning } from "../models/providers.ts";
import { pluralize } from "../utils/format.ts";
import type { Content } from "../utils/text.ts";
import { getModelWithoutItemIds, LINE_FRAMING_CHARS, LOG_HEADER_CHARS } from "./fold-log.ts";
import type { Edit } from "./journal-records.ts";
import { findCall, findThinkingBlock } from "./message-integrity.ts";
import {
	type ArgumentsPart,
	IMAGE_CHARS,
	type IndexedMessage,
	type MessagePart,
	type OutputPart,
	type ThinkingPart,
} from "./message-parts.ts";
import { formatPlaceholder } from "./placeholders.ts";

type Block = Content[number] | AssistantMessage["content"][number];

/** The fields that an edit overrides in a message. */
export type Patch = Partial<{
	content: Block[];
	output: string;
	model: string;
}>;

interface EditKind<Target extends MessagePart = MessagePart> {
	target: Target["kind"];
	/** Adds `edit` to `patch`, without mutating `message`. `message` must contain `part` unaltered. */
	rewrite(message: AgentMessage, part: Target, edit: Edit, patch: Patch): void;
	/** The size of `part` as sent, if that differs from the length of `edit.text`. */
	getChars?(part: Target, edit: Edit): number;
	/** Set if a later pass may still elide the part. */
	isTrim?: true;
	/** The reason shown to the user, if it is not the part's age. */
	reason?: string;
}

const stub: EditKind<OutputPart> = {
	target: "output",
	rewrite(message, _part, { text }, patch) {
		if (message.role === "bashExecution") patch.output = text;
		else patch.content = [{ type: "text", text }];
	},
};

const trim: EditKind<OutputPart> = {
	isTrim: true,
	reason: "it is very long, so only its start and end are sent",
	target: "output",
	rewrite(message, part, edit, patch) {
		if (message.role !== "toolResult") return;
		const text = getEditedText(part.text, edit);
		patch.content = [{ type: "text", text }, ...message.content.filter((block) => block.type === "image")];
	},
	getChars: (part, edit) =>
		getEditedText(part.text, edit).length + IMAGE_CHARS * part.content.filter((block) => block.type === "image").length,
};

const args: EditKind<ArgumentsPart> = {
	target: "arguments",
	rewrite(message, part, { text }, patch) {
		const call = findCall(message, part);
		if (call) replaceBlock(message, patch, call, { ...call, arguments: createPlaceholderArguments(call, text) });
	},
};

export const FOLDED_REASON = "its turn is folded into a log";

/** The overhead of a call and its result in a request, in characters. */
const FRAMING_CHARS = 32;

/**
 * A result's outcome in a log; an empty `text` is not listed. A turn is folded while all of its results have this edit,
 * and `request-messages.ts` then renders the log. Otherwise the edit is sent as a stub.
 */
const line: EditKind<OutputPart> = {
	reason: FOLDED_REASON,
	target: "output",
	rewrite: (message, part, edit, patch) => stub.rewrite(message, part, ensurePlaceholder(part, edit), patch),
	getChars: (part, edit) =>
		getLineChars(edit) + (edit.keepsCall ? LOG_HEADER_CHARS : -(part.call?.chars ?? 0) - FRAMING_CHARS),
};

/** The content of a folded call. If its turn is unfolded, it is a placeholder. */
const folded: EditKind<ArgumentsPart> = {
	reason: FOLDED_REASON,
	target: "arguments",
	rewrite: (message, part, edit, patch) => args.rewrite(message, part, ensurePlaceholder(part, edit), patch),
};

/** Plain reasoning is removed together with its folded reply. If that reply is still sent, it keeps the reasoning. */
const foldedThinking: EditKind<ThinkingPart> = { reason: FOLDED_REASON, target: "thinking", rewrite() {} };

const digest: EditKind<ThinkingPart> = {
	target: "thinking",
	rewrite(message, part, { text }, patch) {
		const block = part.isPlain ? findThinkingBlock(message, part) : undefined;
		if (block) replaceBlock(message, patch, block, { ...block, thinking: text });
	},
};

const omission: EditKind<ThinkingPart> = {
	target: "thinking",
	rewrite(message, part, _edit, patch) {
		if (message.role !== "assistant") return;
		const { thinkingSignature } = part.content;
		patch.content = (patch.content ?? message.content).filter(
			(block) => block.type !== "thinking" || block.thinkingSignature !== thinkingSignature,
		);
		if (tiesIdsToReasoning(message)) patch.model = getModelWithoutItemIds(message);
	},
};

/** Keyed by the stored `kind`. */
const KINDS = { stub, bound: trim, args, line, folded, foldedThinking, digest, drop: omission };

/** Every kind of edit that the journal can hold. Each is proposed by a `Policy`. */
export const EDIT_KINDS: ReadonlyMap<string, EditKind> = new Map(Object.entries(KINDS));

export type KnownEdit = Edit & { kind: keyof typeof KINDS };

/** Whether `edit` only trims its part, so that a later pass may still elide it. Any other edit is final. */
export function isTrim(edit: Edit | undefined): boolean {
	return EDIT_KINDS.get(edit?.kind ?? "")?.isTrim === true;
}

export function isFinal(edit: Edit | undefined): boolean {
	return edit !== undefined && !isTrim(edit);
}

export function isFolding(edit: Edit | undefined): boolean {
	return edit?.kind === "line" || edit?.kind === "folded";
}

/** The first message that `edits` of `part` change. A fold also changes the reply that holds the call. */
export function getFirstChangedMessage(part: MessagePart, ...edits: (Edit | undefined)[]): IndexedMessage {
	return (part.kind === "output" && edits.some(isFolding) && part.call?.owner) || part.owner;
}

/** The size of `part` as sent with `edit`. */
export function getEditedChars(part: MessagePart, edit: Edit): number {
	// Reasoning that the chat template omits has no size, whatever its text.
	if (part.kind === "thinking" && part.chars === 0) return 0;
	return EDIT_KINDS.get(edit.kind)?.getChars?.(part, edit) ?? edit.text.length;
}

/** The text that is sent for `original` with the edit applied. */
export function getEditedText(original: string, { text, head = 0, tail = 0, parts = [] }: Edit): string {
	let [sent, end] = [original.slice(0, head), head];
	for (const [from, to] of [...parts, [original.length - tail, original.length] as const]) {
		sent += (from > end || parts.length === 0 ? text : "") + original.slice(Math.max(from, end), to);
		end = Math.max(end, to);
	}
	return sent;
}

/** The length of a `line` edit in a log, with its line break. */
export function getLineChars(edit: Omit<Edit, "kind" | "id">): number {
	const { text, label = "", callSymbols = "", outputSymbols = "", repeatedLines = "" } = edit;
	return (
		(text ? label.length + text.length + LINE_FRAMING_CHARS : callSymbols.length + outputSymbols.length) +
		repeatedLines.length
	);
}

/** A placeholder that states only the size of `part`. */
export function getSizePlaceholder(part: MessagePart): string {
	return formatPlaceholder(pluralize(part.chars, "char"), part.id);
}

function ensurePlaceholder(part: MessagePart, edit: Edit): Edit {
	return edit.text ? edit : { ...edit, text: getSizePlaceholder(part) };
}

function replaceBlock(message: AgentMessage, patch: Patch, oldBlock: Block, block: Block): void {
	if (message.role !== "assistant") return;
	patch.content = (patch.content ?? message.content).map((other) => (other === oldBlock ? block : other));
}

/**
 * Arguments that match the tool's schema, with a placeholder in every text field, so that none looks like real content.
 */
function createPlaceholderArguments({ name, arguments: input }: ToolCall, text: string): ToolCall["arguments"] {
	const { path = "" } = input;
	if (name === "write") return { path, content: text };
	const edit = { oldText: "[elided]", newText: text };
	return "edits" in input ? { path, edits: [edit] } : { path, ...edit };
}
