// Answers a recall without sending the provider anything that the original message would not have sent.

import { isTrim, type KnownEdit } from "../session/edit-kinds.ts";
import type { Edit } from "../session/journal-records.ts";
import type { MessagePart, OutputPart } from "../session/message-parts.ts";
import { formatPlaceholder } from "../session/placeholders.ts";
import type { VisibilityContext } from "../session/visibility.ts";
import { isAltered, isDelivered, mayRepeat } from "../session/visibility.ts";
import { pluralize } from "../utils/format.ts";
import { type Content, widenToBreaks } from "../utils/text.ts";
import { describeUnknownId, getPageContent, type RecallPage } from "./recall-pages.ts";

/**
 * A result of up to this length is restored entirely, whichever page was requested. pi's built-in tools return no
 * longer results.
 */
const MAX_UNTRIMMED_CHARS = 60_000;

const RESTORED_MESSAGE = "It is back in its old place in the conversation above, where its note stood. Read it there.";
const UNAVAILABLE_MESSAGE = "This cannot be sent again. If it was a file, read that file.";

export interface RecallAnswer {
	content: Content;
	isError: boolean;
	/** The change that restores the original content in its own message. */
	changes?: Map<MessagePart, Edit | undefined>;
}

/**
 * Content that has been delivered to the provider intact is returned directly. Another extension may redact any other
 * content by its tool, path or call, so that is restored in its original message, where the extension processes it as
 * before.
 */
export function answerRecall(context: VisibilityContext, page: RecallPage | string): RecallAnswer {
	if (typeof page === "string") return createTextAnswer(page, true);
	const { transcript, journal } = context.session;
	const { id, part, owner } = page.target;
	if (isAltered(context, id)) return createTextAnswer(describeUnknownId(id), true);
	const isLive = owner.index >= transcript.firstLiveIndex;
	if (part?.kind === "thinking") return createTextAnswer(UNAVAILABLE_MESSAGE, true);
	if (isLive && part ? isDelivered(context, owner) : mayRepeat(context, owner))
		return { content: getPageContent(page), isError: false };
	if (!isLive) return createTextAnswer(UNAVAILABLE_MESSAGE, true);
	if (!part || !journal.edits.has(part)) return createTextAnswer(RESTORED_MESSAGE);
	const isOversize =
		part.kind === "output" && part.owner.message.role === "toolResult" && part.text.length > MAX_UNTRIMMED_CHARS;
	const edit = isOversize ? extendTrim(context, part, page) : undefined;
	return {
		...createTextAnswer(RESTORED_MESSAGE + (isOversize ? page.continuation : "")),
		changes: new Map([[part, edit]]),
	};
}

/** A trim that keeps the ranges of `part` that are sent now, and the range of one more page. */
function extendTrim(
	{ session }: VisibilityContext,
	part: OutputPart,
	{ startOffset, endOffset }: RecallPage,
): KnownEdit {
	const currentEdit = session.journal.edits.get(part);
	const { head = 0, tail = 0, parts: ranges = [] } = (isTrim(currentEdit) && currentEdit) || {};
	const text = `\n${formatPlaceholder(`a part of ${pluralize(part.text.length, "char")}`, part.id)}\n`;
	const pageRange = widenToBreaks(part.text, startOffset, endOffset);
	const overlappingRanges = [
		pageRange,
		...ranges.filter(([start, end]) => start <= pageRange[1] && end >= pageRange[0]),
	];
	const mergedRange: [number, number] = [Math.min(...overlappingRanges.flat()), Math.max(...overlappingRanges.flat())];
	const keptRanges = [...ranges.filter((range) => !overlappingRanges.includes(range)), mergedRange].sort(
		([a], [b]) => a - b,
	);
	return {
		kind: "bound",
		id: part.id,
		text,
		head,
		tail,
		parts: keptRanges.filter(([start]) => start < part.text.length - tail),
	};
}

function createTextAnswer(text: string, isError = false): RecallAnswer {
	return { content: [{ type: "text", text }], isError };
}
