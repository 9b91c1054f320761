import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ModelProfile } from "../models/model-profiles.ts";
import { getPromptTokens } from "../models/pricing.ts";
import { isPlainReasoning } from "../models/providers.ts";
import { sumBy } from "../utils/math.ts";
import { collectStrings } from "../utils/objects.ts";
import { type Content, getText, measureText } from "../utils/text.ts";
import { IMAGE_CHARS, type MessageTotals } from "./message-parts.ts";

export const EMPTY_TOTALS: MessageTotals = { chars: 0, extraBytes: 0, images: 0, imageBytes: 0 };
/**
 * pi's summariser receives up to `maxResultChars` of each result, and `framingChars` of labels or punctuation per text.
 */
const SUMMARY_INPUT = { maxResultChars: 2000, framingChars: 24, escapeFactor: 1.05 };

/** Whether pi includes `message` in requests. */
export function isSent(message: AgentMessage): boolean {
	if (message.role === "assistant") return message.stopReason !== "error" && message.stopReason !== "aborted";
	return !(message.role === "bashExecution" && message.excludeFromContext);
}

/** Whether the provider processed the request. One that failed without usage or content renewed no cache. */
export function wasAnswered(reply: AssistantMessage): boolean {
	return isSent(reply) || getPromptTokens(reply.usage) > 0 || reply.content?.length > 0;
}

/** The size of a message without its reasoning. System messages belong to a request's overhead. */
export function countVisibleChars(message: AgentMessage): number {
	switch (message.role) {
		case "system":
			return 0;
		case "assistant":
			return sumBy(message.content ?? [], (block) => {
				if (block.type === "toolCall") return block.name.length + countValueChars(block.arguments);
				return block.type === "text" ? block.text.length : 0;
			});
		case "bashExecution":
			return message.command.length + message.output.length;
		default:
			return "summary" in message ? message.summary.length : countContentChars(message.content ?? []);
	}
}

/** Returns a new load: `before` plus `message`. */
export function addToTotals(before: MessageTotals, message: AgentMessage): MessageTotals {
	const load = { ...before };
	for (const text of isSent(message) ? getSummarisedTexts(message) : []) {
		load.chars +=
			text.length * (message.role === "assistant" ? SUMMARY_INPUT.escapeFactor : 1) + SUMMARY_INPUT.framingChars;
		load.extraBytes += measureText(text).extraBytes;
	}
	for (const block of "content" in message && Array.isArray(message.content) ? message.content : []) {
		if (block.type !== "image") continue;
		load.images++;
		load.imageBytes += block.data.length;
	}
	return load;
}

export function subtractTotals(start: MessageTotals, end: MessageTotals): MessageTotals {
	return {
		chars: end.chars - start.chars,
		extraBytes: end.extraBytes - start.extraBytes,
		images: end.images - start.images,
		imageBytes: end.imageBytes - start.imageBytes,
	};
}

function getSummarisedTexts(message: AgentMessage): string[] {
	switch (message.role) {
		case "system":
			return [];
		case "assistant":
			return (message.content ?? []).flatMap((block) =>
				block.type === "toolCall" ? collectStrings(block.arguments) : block.type === "text" ? block.text : [],
			);
		case "toolResult":
			return [getText(message.content ?? []).slice(0, SUMMARY_INPUT.maxResultChars)];
		case "bashExecution":
			return [message.command, message.output];
		default:
			return ["summary" in message ? message.summary : getText(message.content ?? [])];
	}
}

export function countContentChars(content: string | Content): number {
	if (typeof content === "string") return content.length;
	return sumBy(content, (block) => (block.type === "text" ? block.text.length : IMAGE_CHARS));
}

/** The total length of the strings in a JSON value. */
export function countValueChars(value: unknown): number {
	if (typeof value === "string") return value.length;
	return typeof value === "object" && value ? sumBy(Object.values(value), countValueChars) : 0;
}

/**
 * The size of the signed reasoning of `reply` in later requests. It is derived from usage, since the text is only a
 * summary.
 */
export function estimateSignedReasoningChars(
	reply: AssistantMessage,
	visibleChars: number,
	author: ModelProfile,
): number {
	if (!author.rules.billsOldReasoning && !(author.rules.billsSignatures && hasSignature(reply))) return 0;
	const { charsPerToken } = author.calibrator;
	const { reasoning, output } = reply.usage;
	return Math.round(reasoning ? reasoning * charsPerToken : Math.max(0, output * charsPerToken - visibleChars));
}

function hasSignature(reply: AssistantMessage): boolean {
	return (reply.content ?? []).some((block) => {
		if (block.type === "thinking") return block.thinkingSignature && !isPlainReasoning(block, reply);
		return block.type === "toolCall" ? block.thoughtSignature : block.textSignature;
	});
}

/** Whether a chat template renders `message` with the user role. pi sends a tool result's images in a user message. */
export function hasUserRole(message: AgentMessage): boolean {
	if (message.role === "toolResult") return (message.content ?? []).some(({ type }) => type === "image");
	return message.role !== "assistant" && message.role !== "system";
}
