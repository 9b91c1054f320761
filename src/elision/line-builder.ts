// Builds the line that replaces one call and its result, in a fold's log or in a summary.

import { TUNING } from "../config/tuning.ts";
import type { PlanningContext } from "../planning-context.ts";
import type { Edit } from "../session/journal-records.ts";
import {
	type ArgumentsPart,
	getContentPart,
	getEditChanges,
	getShownText,
	type OutputPart,
} from "../session/message-parts.ts";
import { addSymbols, formatPlaceholder, RECALL_SCHEME } from "../session/placeholders.ts";
import { mayQuote } from "../session/visibility.ts";
import { formatCount } from "../utils/format.ts";
import { describeCall } from "./call-label.ts";
import { describeCount, describeFailure, getChangeExcerpt, getLogExcerpt, isEmptySearch } from "./outcome.ts";
import type { SymbolDeduplicator } from "./symbol-deduplicator.ts";
import { extractCallSymbols, extractSymbols } from "./symbols.ts";

const REFUSAL_PATTERN = /\b(?:denied|refused|rejected|declined|blocked|cancell?ed|not (?:allowed|permitted))\b/i;

/** `label` is the call. `text` is the result itself, or a placeholder and an excerpt. */
export type LogLine = Required<Pick<Edit, "label" | "text">> &
	Pick<Edit, "hasExcerpt" | "callSymbols" | "outputSymbols">;

export interface LineOptions {
	deduplicator: SymbolDeduplicator;
	maxSymbolChars: number;
	/** Whether a short result may be shown verbatim, with no recall path. */
	allowsVerbatim: boolean;
}

export function buildLine(context: PlanningContext, result: OutputPart, options: LineOptions): LogLine {
	const { files } = context.session.transcript;
	const part = getContentPart(result);
	const callLabel = describeCall(result, files);
	const callRecallPath =
		callLabel.isTruncated && part === result && result.call && `whole call: ${RECALL_SCHEME}${result.call.owner.id}`;
	const isOutdated = part.kind === "output" && (part.supersededBy || files.getLastChangeTurn(part) > part.owner.turn);
	const annotations = [
		callRecallPath,
		result.isError && !isEmptySearch(result) && describeFailure(result),
		isOutdated && !result.isError && files.getShownFiles(part).length > 0 && "outdated",
	].filter(Boolean);
	const label = annotations.length > 0 ? `${callLabel.text} (${annotations.join("; ")})` : callLabel.text;
	if (!mayQuote(context, part)) return { label, text: buildPlaceholder(result) };

	const symbols = selectSymbols(context, result, options);
	const stored = {
		hasExcerpt: true,
		...(symbols.call.length > 0 && { callSymbols: symbols.call.join(" ") }),
		...(symbols.output.length > 0 && { outputSymbols: symbols.output.join(" ") }),
	} as const;
	if (part === result && options.allowsVerbatim && isShort(result)) {
		const missing = callRecallPath ? symbols.call.filter((symbol) => !label.includes(symbol)) : [];
		const fullLabel = missing.length > 0 ? `${label.slice(0, -1)}; names ${missing.join(" ")})` : label;
		return { ...stored, label: fullLabel, text: result.text.trimEnd() || "(no output)" };
	}
	if (part.kind === "arguments" && options.allowsVerbatim && part.chars <= TUNING.log.maxVerbatimChars) {
		return { ...stored, label, text: quoteChange(part) };
	}

	const excerpt = (part.kind === "output" ? getLogExcerpt(part) : [getChangeExcerpt(part) ?? []].flat()).join(" … ");
	const listed = [...symbols.output, ...symbols.call].filter(
		(symbol) => !label.includes(symbol) && !excerpt.includes(symbol),
	);
	const placeholder = addSymbols(buildPlaceholder(result, describeCount(part)), listed);
	return { ...stored, label, text: excerpt ? `${placeholder} ${excerpt}` : placeholder };
}

/** The symbols of the call and of its output that the request would otherwise lose. The agent reuses its own most. */
function selectSymbols(
	{ session: { transcript } }: PlanningContext,
	result: OutputPart,
	{ deduplicator, maxSymbolChars }: LineOptions,
): { call: string[]; output: string[] } {
	if (isEmptySearch(result)) return { call: [], output: [] };
	const { maxChars, minLineChars, maxShare } = TUNING.symbols;
	const call = deduplicator.selectSymbols(
		extractCallSymbols(result, transcript.files),
		Math.min(maxChars, maxSymbolChars),
		"call",
	);
	const hasOutput = getContentPart(result) === result && !result.supersededBy;
	const maxOutputChars = Math.min(
		maxChars,
		maxSymbolChars - call.join(" ").length,
		Math.max(minLineChars, maxShare * result.chars),
	);
	return {
		call,
		output: hasOutput
			? deduplicator.selectSymbols(extractSymbols(result, transcript.files), maxOutputChars, "output")
			: [],
	};
}

/** A placeholder with the size and the recall path of the content part of `result`. */
export function buildPlaceholder(result: OutputPart, detail?: string): string {
	const part = getContentPart(result);
	const size = part.kind === "output" && part.hasImages ? "an image" : `${formatCount(part.chars)} chars`;
	return formatPlaceholder(detail ? `${size}, ${detail}` : size, part.id);
}

function quoteChange(part: ArgumentsPart): string {
	if (part.tool === "write") return `wrote \`${getShownText(part)}\``;
	const changes = getEditChanges(part.input);
	return changes.map(({ oldText, newText }) => `replaced \`${oldText}\` with \`${newText}\``).join(", ");
}

function isShort({ text, hasImages, isError }: OutputPart): boolean {
	if (hasImages || text.length > TUNING.log.maxVerbatimFailureChars) return false;
	return text.length <= TUNING.log.maxVerbatimChars || isError || REFUSAL_PATTERN.test(text);
}
