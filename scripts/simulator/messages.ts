// The content of a message that a provider receives, and its size.
import type { AssistantMessage, Message, ToolCall, Usage } from "@earendil-works/pi-ai";
import { sumBy } from "../../src/utils/math.ts";
import { collectStrings } from "../../src/utils/objects.ts";

const IMAGE_TOKENS = 1200;
const FRAMING_TOKENS = 4;

export type Block = Exclude<Message["content"], string>[number];

/** The billed and searchable content of a message or a request part. */
export interface VisibleContent {
	texts: string[];
	images: number;
}

export function getPromptTokens(usage: Usage | undefined): number {
	return (usage?.input ?? 0) + (usage?.cacheRead ?? 0) + (usage?.cacheWrite ?? 0);
}

export function getBlocks({ content }: { content?: string | Block[] }): Block[] {
	return typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);
}

export function getToolCalls(reply: AssistantMessage): ToolCall[] {
	return getBlocks(reply).filter((block) => block.type === "toolCall");
}

export function getTexts(blocks: Block[]): string[] {
	return blocks.flatMap((block) => (block.type === "text" ? block.text : []));
}

export function getVisibleContent(message: Message): VisibleContent {
	const blocks = getBlocks(message);
	return {
		texts: blocks.flatMap((block) =>
			block.type === "toolCall" ? [block.name, ...collectStrings(block.arguments)] : getTexts([block]),
		),
		images: sumBy(blocks, ({ type }) => Number(type === "image")),
	};
}

export function countChars({ texts }: VisibleContent): number {
	return sumBy(texts, ({ length }) => length);
}

export function estimateTokens(visible: VisibleContent, charsPerToken: number): number {
	return FRAMING_TOKENS + countChars(visible) / charsPerToken + visible.images * IMAGE_TOKENS;
}
