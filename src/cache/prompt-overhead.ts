// Estimates a prompt's overhead: the system prompt and the tools.
import { MAX_CHARS_PER_TOKEN } from "../models/calibrator.ts";
import type { RequestRecord } from "./request-record.ts";

/** A smaller surplus could be an error in the estimate of what the messages added. */
const MIN_UNRECORDED_CHANGE_TOKENS = 3000;

type PartialRequestRecord = Omit<RequestRecord, "overhead">;

/** See `RequestRecord.surplus`. */
export function getSurplusTokens(
	{ profile, tokens, sentChars, charsPerToken, changes }: Omit<PartialRequestRecord, "surplus">,
	previous: RequestRecord | undefined,
): number | undefined {
	if (previous?.profile !== profile || !previous.counted.prompt || !tokens.prompt || changes.isCompacted)
		return undefined;
	return tokens.prompt - previous.counted.prompt - (sentChars - previous.counted.sentChars) / charsPerToken;
}

/** See `RequestRecord.overhead`. The first request, with the shortest history, gives the best estimate. */
export function estimateOverheadTokens(
	request: PartialRequestRecord,
	previous: RequestRecord | undefined,
): number | undefined {
	const { tokens, sentChars, charsPerToken } = request;
	if (tokens.prompt === 0) return previous?.overhead;
	const remainderTokens = tokens.prompt - sentChars / charsPerToken;
	const estimatedTokens =
		previous?.overhead === undefined ? remainderTokens : previous.overhead + estimateOverheadChange(request, previous);
	// An estimate that leaves too few tokens for the messages is stale, as after a resume with a shorter system prompt.
	if (estimatedTokens <= tokens.prompt - sentChars / MAX_CHARS_PER_TOKEN) return Math.max(0, estimatedTokens);
	return Math.max(
		0,
		remainderTokens,
		Math.min(request.counted.systemChars / charsPerToken, estimatedTokens, tokens.prompt),
	);
}

/**
 * The change in overhead tokens since `previous`. It is derived from usage if pi recorded a change or a hook appears to
 * have made one, and from the recorded characters if a pass has changed the messages too.
 */
function estimateOverheadChange(
	{ profile, tokens, counted, surplus, charsPerToken, changes }: PartialRequestRecord,
	previous: RequestRecord,
): number {
	const recordedChangeTokens = (counted.systemChars - previous.counted.systemChars) / charsPerToken;
	// In a session from a pi that recorded no system prompt, the first record replaces the overhead and does not add to it.
	if (recordedChangeTokens > 0 && previous.counted.systemChars === 0)
		return recordedChangeTokens - (previous.overhead ?? 0);
	if (surplus === undefined || changes.rewrite) return recordedChangeTokens;
	// A provider that discards reasoning at a prompt makes that prompt smaller.
	if (changes.hasPrompt && profile.rules.discardsReasoning && surplus < 0) return recordedChangeTokens;
	const growthTokens =
		Math.abs(counted.sentChars - previous.counted.sentChars) / charsPerToken + previous.tokens.output;
	const hasUnrecordedChange =
		tokens.read < (previous.overhead ?? 0) && Math.abs(surplus) > Math.max(MIN_UNRECORDED_CHANGE_TOKENS, growthTokens);
	return recordedChangeTokens !== 0 || hasUnrecordedChange ? surplus : 0;
}
