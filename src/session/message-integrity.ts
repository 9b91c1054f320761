// Finds what other extensions have changed or removed. We cannot know why they did, so such text is treated as secret:
// it is never edited, recalled, repeated or digested.
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ThinkingContent, ToolCall } from "@earendil-works/pi-ai";
import { isContainer } from "../utils/objects.ts";
import { type Content, getText } from "../utils/text.ts";
import type { ArgumentsPart, IndexedMessage, MessagePart, ThinkingPart } from "./message-parts.ts";
import { getPayloadTexts } from "./payload-search.ts";

/** Whether `copy`, a request's message, contains `part` unchanged. Signed reasoning is never read. */
export function isIntact(part: MessagePart, copy: AgentMessage | undefined): boolean {
	if (part.kind === "thinking") return !part.isPlain || findThinkingBlock(copy, part) !== undefined;
	if (part.kind === "arguments") return isSameJson(findCall(copy, part)?.arguments, part.input);
	if (copy?.role === "bashExecution") return copy.output === part.text;
	return copy?.role === "toolResult" && isSameContent(copy.content, part.content);
}

/** Whether `reply` holds the call of `result` with the arguments that the transcript has. */
export function hasSameCall(reply: AgentMessage, result: MessagePart): boolean {
	return (
		result.kind !== "output" || !result.call || isSameJson(findCall(reply, result.call)?.arguments ?? {}, result.input)
	);
}

/** Finds the call in `copy`, counting from the end, since another extension may have removed earlier blocks. */
export function findCall(
	copy: AgentMessage | undefined,
	{ owner, block }: Pick<ArgumentsPart, "owner" | "block">,
): ToolCall | undefined {
	if (copy?.role !== "assistant" || owner.message.role !== "assistant") return undefined;
	const call = copy.content[block + copy.content.length - owner.message.content.length];
	return call?.type === "toolCall" ? call : undefined;
}

export function findThinkingBlock(copy: AgentMessage | undefined, part: ThinkingPart): ThinkingContent | undefined {
	const block = copy?.role === "assistant" ? copy.content[part.block] : undefined;
	return block?.type === "thinking" && block.thinking === part.content.thinking ? block : undefined;
}

/** The ids of the user's and other extensions' `messages` whose text is missing from `request`. */
export function findAlteredPrompts(messages: IndexedMessage[], request: AgentMessage[]): string[] {
	const prompts = messages.filter(({ message }) => isPrompt(message));
	if (prompts.length === 0) return [];
	const sentTexts = new Set(request.filter(isPrompt).flatMap(getPayloadTexts));
	return prompts
		.filter(({ message }) => !getPayloadTexts(message).every((text) => sentTexts.has(text)))
		.map(({ id }) => id);
}

/** Whether `copy` has the text and the calls of `reply`. Reasoning is ignored. */
export function hasSameParts(reply: AgentMessage, copy: AgentMessage | undefined): boolean {
	return copy !== undefined && isSameJson(getPayloadTexts(reply), getPayloadTexts(copy));
}

function isPrompt({ role }: AgentMessage): boolean {
	return role === "user" || role === "custom" || role === "branchSummary";
}

export function getPromptText(message: AgentMessage): string | undefined {
	return message.role === "user" ? getText(message.content ?? "") : undefined;
}

// `isDeepStrictEqual` is too slow to run on every edited part of every request.
function isSameContent(a: Content | undefined, b: Content): boolean {
	const [first, other] = [b[0], a?.[0]];
	if (a?.length !== 1 || b.length !== 1 || first?.type !== "text") return isSameJson(a ?? [], b);
	return other?.type === "text" && other.text === first.text;
}

function isSameJson(a: unknown, b: unknown): boolean {
	if (a === b || !isContainer(a) || !isContainer(b)) return a === b;
	if (Array.isArray(a)) return a.length === b.length && a.every((element, index) => isSameJson(element, b[index]));
	for (const key in a) if (!isSameJson(a[key], b[key])) return false;
	for (const key in b) if (a[key] === undefined && b[key] !== undefined) return false;
	return true;
}
