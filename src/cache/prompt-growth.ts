import type { Journal } from "../session/journal.ts";
import type { Transcript } from "../session/transcript.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import type { TextSize } from "../utils/text.ts";
import type { RequestRecord } from "./request-record.ts";

/**
 * The text that a request adds to `previous`, and its token count. Undefined if the requests differ in more than text.
 */
export function measurePromptGrowth(
	{ profile, tokens, indexedReply, changes }: RequestRecord,
	previous: RequestRecord | undefined,
	{ transcript, journal }: { transcript: ReadOnly<Transcript>; journal: ReadOnly<Journal> },
): [size: TextSize, tokens: number] | undefined {
	if (previous?.profile !== profile || changes.rewrite || changes.hasExternalChange || changes.isCompacted)
		return undefined;
	// Some providers discard a run's reasoning at a user prompt, which would be mistaken for less growth.
	if (changes.hasPrompt && transcript.thinkingParts.length > 0) return undefined;
	// The reply is subtracted by its output tokens, unless it is most of the growth and has no reasoning, whose size is
	// unknown.
	const isMostlyReply = 2 * previous.indexedReply.chars > indexedReply.offset - previous.indexedReply.offset;
	const thinkingParts = previous.indexedReply.parts.filter(({ kind }) => kind === "thinking");
	// Its usage includes reasoning that the template may omit.
	const countsReply =
		thinkingParts.length > 0 ? thinkingParts.every((part) => transcript.isOmitted(part)) : isMostlyReply;
	const startIndex = previous.indexedReply.index + (countsReply ? 0 : 1);
	const startLoad = transcript.messages[startIndex]?.totalsBefore;
	const endLoad = indexedReply.totalsBefore;
	if (!startLoad || endLoad.images > startLoad.images) return undefined;
	const chars = journal.getSentChars(indexedReply.index) - journal.getSentChars(startIndex);
	const extraBytes = (chars * (endLoad.extraBytes - startLoad.extraBytes)) / (endLoad.chars - startLoad.chars || 1);
	return [{ chars, extraBytes }, tokens.prompt - previous.tokens.prompt - (countsReply ? 0 : previous.tokens.output)];
}
