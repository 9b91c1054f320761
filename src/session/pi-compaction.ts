// Estimates the sizes involved in pi's own compaction.
import type { Calibrator } from "../models/calibrator.ts";
import type { PiCompaction } from "../models/model-profiles.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import type { MessageTotals } from "./message-parts.ts";
import { subtractTotals } from "./message-size.ts";
import type { Transcript } from "./transcript.ts";

export const PI_CHARS_PER_TOKEN = 4;
/** The size of pi's system prompt and instructions for a summary. */
export const SUMMARY_PROMPT_TOKENS = 600;
/** The assumed size of a summary, until the session has one. */
export const DEFAULT_SUMMARY_TOKENS = 1500;

/** The request size above which pi compacts. It is not positive where the window is unknown or tiny. */
export function getCompactionThreshold(window: number, { reserveTokens }: PiCompaction): number {
	return window - reserveTokens;
}

/**
 * Whether the history exceeds `keepRecentTokens`. If not, pi has nothing to summarise, and continues past its
 * threshold.
 */
export function hasCompactableHistory(transcript: ReadOnly<Transcript>, { keepRecentTokens }: PiCompaction): boolean {
	const liveChars =
		transcript.getStoredOffset(transcript.messages.length) - transcript.getStoredOffset(transcript.firstLiveIndex);
	return liveChars > PI_CHARS_PER_TOKEN * keepRecentTokens;
}

/** Estimates the first message index that a compaction of the messages before `end` would keep. */
export function estimateCutIndex(transcript: ReadOnly<Transcript>, settings: PiCompaction, end: number): number {
	const cutOffset = transcript.getStoredOffset(end) - PI_CHARS_PER_TOKEN * settings.keepRecentTokens;
	return transcript.messages.findLastIndex(({ index }) => transcript.getStoredOffset(index) < cutOffset) + 1;
}

/**
 * Estimates the size of the summary of the messages in `[from, to)`. A run that the cut splits gets a second summary.
 */
export function estimateSummaryTokens({ messages }: ReadOnly<Transcript>, from: number, to: number): number {
	const runStart = messages.slice(from, to + 1).findLastIndex(({ message }) => message.role === "user");
	return DEFAULT_SUMMARY_TOKENS * (runStart > 0 && from + runStart < to ? 2 : 1);
}

/** The size of pi's request to summarise the messages in `[from, to)` and a previous summary of `summaryChars`. */
export function estimateSummaryRequestTokens(
	transcript: ReadOnly<Transcript>,
	calibrator: Calibrator,
	{ from, to, summaryChars }: { from: number; to: number; summaryChars: number },
): number {
	const getLoadBefore = (index: number): MessageTotals => transcript.messages[index]?.totalsBefore ?? transcript.totals;
	const summarised = subtractTotals(getLoadBefore(from), getLoadBefore(Math.max(from, to)));
	return SUMMARY_PROMPT_TOKENS + calibrator.toTokens(summaryChars) + calibrator.toTokensByScript(summarised);
}
