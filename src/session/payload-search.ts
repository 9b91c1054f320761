// Checks whether a provider's payload, in any format, contains a message unchanged.

import type { AgentMessage } from "@earendil-works/pi-agent-core";
import { collectStrings, isContainer } from "../utils/objects.ts";
import { getTextBlocks } from "../utils/text.ts";
import type { MessagePart } from "./message-parts.ts";

/** Exact matches are found for all texts. Substring matches are tried only for this many pending texts at a time. */
const MAX_ACTIVE_QUERIES = 16;

interface Query {
	text: string;
	normalized: string;
}

/** The strings in a payload that contains `message` unchanged: its texts and its image data. Reasoning is ignored. */
export function getPayloadTexts(message: AgentMessage): string[] {
	if (message.role === "bashExecution") return [message.command, message.output];
	if ("summary" in message) return [message.summary];
	if (typeof message.content === "string") return [message.content];
	return (message.content ?? []).flatMap((block) => {
		if (block.type === "toolCall") return collectStrings(block.arguments);
		return block.type === "text" ? block.text : block.type === "image" ? block.data : [];
	});
}

/** The strings in a payload that contains `part` unchanged. */
export function getPartTexts(part: MessagePart): string[] {
	if (part.kind === "thinking") return part.isPlain ? [part.content.thinking] : [];
	if (part.kind === "arguments") return collectStrings(part.input);
	return getTextBlocks(part.content);
}

/**
 * The `texts` that are missing from `payload`. They must be in message order. The search starts at the end, so new
 * texts are cheap to find, and its time is linear in the size of `payload`.
 */
export function findMissingTexts(payload: unknown, texts: string[]): Set<string> {
	const missing = new Set(texts);
	const pendingTexts = [...texts];
	let queries: Query[] = [];
	const searchString = (value: string): void => {
		for (let isSettled = false; !isSettled;) {
			while (queries.length < MAX_ACTIVE_QUERIES && pendingTexts.length > 0)
				queries.push(createQuery(pendingTexts.pop() ?? ""));
			for (const query of queries) if (containsQuery(value, query)) missing.delete(query.text);
			isSettled = queries.every(({ text }) => missing.has(text));
			if (!isSettled) queries = queries.filter(({ text }) => missing.has(text));
		}
	};
	const searchValue = (value: unknown): void => {
		if (isContainer(value)) {
			const children = Array.isArray(value) ? value : Object.values(value);
			for (let index = children.length - 1; index >= 0 && missing.size > 0; index--) searchValue(children[index]);
		} else if (typeof value === "string" && !missing.delete(value)) searchString(value);
	};
	searchValue(payload);
	return missing;
}

/** Adapters trim text and remove lone surrogates. */
function createQuery(text: string): Query {
	return { text, normalized: (text.isWellFormed() ? text : text.replace(/\p{Cs}/gu, "")).trim() };
}

/** A string may join several texts, or hold a call's arguments as JSON. */
function containsQuery(value: string, { text, normalized }: Query): boolean {
	if (value.length < normalized.length) return false;
	return value.includes(normalized) || (value.startsWith('{"') && value.includes(JSON.stringify(text)));
}
