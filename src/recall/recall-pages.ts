import { truncateHead } from "../pi-host.ts";
import { RECALL_SCHEME, SEARCH_HINT } from "../session/placeholders.ts";
import type { Transcript } from "../session/transcript.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import { type Content, countLines, sliceStart, toSingleLine } from "../utils/text.ts";
import { createRecallTarget, getRecallTargets, type RecallTarget } from "./recall-targets.ts";

/** The maximum size of the result of one read. */
interface ReadLimits {
	lines: number;
	bytes: number;
}

/** Resolves `id` to a recall target. `<id>_<n>` refers to its text from offset n, for lines too long for one read. */
export function resolveRecall(
	transcript: ReadOnly<Transcript>,
	id: string,
): (RecallTarget & { start: number }) | undefined {
	const findTarget = (targetId: string): RecallTarget | undefined => {
		const part = transcript.findPart(targetId);
		const owner = transcript.findMessage(targetId);
		return part ? createRecallTarget(part) : owner && getRecallTargets(owner).find((target) => target.id === targetId);
	};
	const [, baseId = id, start = "0"] = findTarget(id) ? [] : (/^(.+)_(\d+)$/.exec(id) ?? []);
	const target = findTarget(baseId);
	return target && { ...target, start: Number(start) };
}

/** The range of a recall target that one recall requests. */
export interface RecallPage {
	target: RecallTarget;
	/** The page's start and end offsets in `target.text`. */
	startOffset: number;
	endOffset: number;
	isWhole: boolean;
	/** The instruction for reading the next page, or an empty string if there is none. */
	continuation: string;
}

/** The page for `id` and `range`, truncated as pi truncates a file, or an error message if there is none. */
export function readPage(
	transcript: ReadOnly<Transcript>,
	id: string,
	range: Record<string, unknown>,
	limits: ReadLimits,
): RecallPage | string {
	const target = resolveRecall(transcript, id);
	if (!target) return describeUnknownId(id);
	const { text: originalText, start } = target;
	const text = originalText.slice(start);
	const firstLine = Math.max(1, Math.floor(Number(range.offset)) || 1);
	const from = skipLines(text, 0, firstLine - 1);
	if (from > text.length) return `Offset ${firstLine} is beyond the end (${countLines(text)} lines total).`;

	const requestedLineCount = Math.floor(Number(range.limit));
	const requestedText = text.slice(
		from,
		skipLines(text, from, requestedLineCount >= 1 ? Math.min(requestedLineCount, limits.lines) : limits.lines) - 1,
	);
	const head = sliceStart(requestedText, limits.bytes + 2);
	const { content, firstLineExceedsLimit } = truncateHead(head, { maxBytes: limits.bytes, maxLines: limits.lines });
	const pageText = firstLineExceedsLimit
		? head.slice(0, new TextEncoder().encodeInto(head, new Uint8Array(limits.bytes)).read)
		: content;

	const end = from + pageText.length;
	const lastLine = firstLine + countLines(pageText) - 1;
	let continuation = "";
	if (firstLineExceedsLimit)
		continuation = `\n\n[This line goes on. Read ${RECALL_SCHEME}${target.id}_${start + end} for the next part.]`;
	else if (end < text.length) {
		continuation = `\n\n[Showing lines ${firstLine}-${lastLine} of ${countLines(text)}. Use offset=${lastLine + 1} to continue.]`;
	}
	return {
		target,
		startOffset: start + from,
		endOffset: start + end,
		isWhole: pageText.length === originalText.length,
		continuation,
	};
}

export function describeUnknownId(id: string): string {
	return `Nothing on this branch is stored as ${RECALL_SCHEME}${toSingleLine(id, 60)}. Copy the path from its note exactly. ${SEARCH_HINT}`;
}

export function getPageContent({
	target: { part, text, owner },
	startOffset,
	endOffset,
	isWhole,
	continuation,
}: RecallPage): Content {
	if (isWhole && part?.kind === "output") return part.content;
	const { message } = owner;
	const hasBlocks = message.role === "toolResult" || message.role === "user" || message.role === "custom";
	const blocks = startOffset === 0 && hasBlocks && Array.isArray(message.content) ? message.content : [];
	const images = blocks.filter((block) => block.type === "image");
	return [{ type: "text", text: text.slice(startOffset, endOffset) + continuation }, ...images];
}

/** The offset after `lineCount` more newlines, or `text.length` + 1 if `text` has too few. */
function skipLines(text: string, startOffset: number, lineCount: number): number {
	let offset = startOffset;
	for (let line = 0; line < lineCount && offset <= text.length; line++) {
		offset = text.indexOf("\n", offset) + 1 || text.length + 1;
	}
	return offset;
}
