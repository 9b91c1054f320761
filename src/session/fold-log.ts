// Renders consecutive folded turns. Requests are rebuilt with this code, so a change here needs a new journal format.
import type { AssistantMessage, ToolCall, ToolResultMessage } from "@earendil-works/pi-ai";
import { tiesIdsToReasoning } from "../models/providers.ts";
import { pluralize } from "../utils/format.ts";
import type { Edit } from "./journal-records.ts";
import { countContentChars } from "./message-size.ts";
import { SEARCH_HINT } from "./placeholders.ts";

const LOG_PREFIX = "[Log of ";
/** The approximate length of a log's header. */
export const LOG_HEADER_CHARS = 40;
/** What `formatLogLine` and a line break add to a label and a text. */
export const LINE_FRAMING_CHARS = 6;

export interface FoldedTurn {
	/** As other extensions have left it. */
	reply: AssistantMessage;
	/** One `line` edit for each call. */
	lines: Edit[];
}

/** The turn whose call and reasoning stay in the request. */
export interface Anchor {
	/** With the edits of its own parts applied. */
	reply: AssistantMessage;
	/** The first call. On Gemini it is the only one with a thought signature. */
	call: ToolCall;
	result: ToolResultMessage;
	/** Whether the content of that call, if it has any, is sent unedited. */
	isCallUnedited: boolean;
}

export function formatLogLine({ label = "call", text }: Pick<Edit, "label" | "text">): string {
	return `- ${label} → ${text}`;
}

export function isLog(text: string): boolean {
	return text.startsWith(LOG_PREFIX);
}

/**
 * The two messages that are sent for `turns`: a reply with all of their text and one real call, and that call's result,
 * which lists every call. `anchor` is the turn whose call and reasoning stay.
 */
export function renderFoldedTurns(
	turns: FoldedTurn[],
	anchor: Anchor,
	hasSearchHint: boolean,
): [AssistantMessage, ToolResultMessage] {
	const { reply, call, result } = anchor;
	const texts: string[] = [];
	const lines: Edit[] = [];
	for (const turn of turns) {
		for (const block of turn.reply.content) if (block.type === "text" && block.text.trim()) texts.push(block.text);
		lines.push(...turn.lines);
	}
	const content: AssistantMessage["content"] = [
		...reply.content.filter((block) => block.type === "thinking"),
		...(texts.length > 0 ? [{ type: "text" as const, text: texts.join("\n\n") }] : []),
		call,
	];
	// A single call needs no list, so its result is an ordinary stub.
	const stubText = lines.length === 1 && lines[0]?.text;
	const merged = { ...reply, content, ...(tiesIdsToReasoning(reply) && { model: getModelWithoutItemIds(reply) }) };
	if (stubText && anchor.isCallUnedited && countContentChars(result.content ?? []) <= stubText.length)
		return [merged, result];
	return [
		merged,
		{
			...result,
			content: [{ type: "text", text: stubText || formatLog(lines, hasSearchHint) }],
			isError: Boolean(stubText) && result.isError,
		},
	];
}

/** OpenAI refuses an item id whose reasoning is missing. pi omits both from the replies of another model. */
export function getModelWithoutItemIds({ model }: AssistantMessage): string {
	return `${model} without reasoning`;
}

function formatLog(lines: Edit[], hasSearchHint: boolean): string {
	const listed = lines.filter(({ text }) => text !== "");
	const omittedCount = lines.length - listed.length;
	const order = omittedCount === 0 ? "oldest first" : `${omittedCount} of them not listed`;
	const header = `${LOG_PREFIX}${pluralize(lines.length, "folded call")}, ${order}]`;
	const symbols = lines
		.filter(({ text, callSymbols, outputSymbols }) => !text && (callSymbols || outputSymbols))
		.map(({ callSymbols, outputSymbols }) => [callSymbols, outputSymbols].filter(Boolean).join(" "));
	const repeatedLines = lines.map((line) => line.repeatedLines).filter((text) => text !== undefined);
	return [
		header,
		...(hasSearchHint ? [SEARCH_HINT] : []),
		...(symbols.length > 0 ? [`Names in the calls that are not listed: ${symbols.join(" ")}`] : []),
		...listed.map(formatLogLine),
		...(repeatedLines.length > 0
			? ["Lines that were used in more than one call, without indentation:", ...repeatedLines]
			: []),
	].join("\n");
}
