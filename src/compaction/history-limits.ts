import { getOverheadTokens } from "../cache/cache-context.ts";
import type { PlanningContext } from "../planning-context.ts";
import type { MessageTotals } from "../session/message-parts.ts";
import { subtractTotals } from "../session/message-size.ts";
import { estimateCutIndex, estimateSummaryRequestTokens, getCompactionThreshold } from "../session/pi-compaction.ts";

/** The tokens reserved for plain pi's summary and for the growth of the next turn. */
const SUMMARY_RESERVE_TOKENS = 16_384;
/** The share of `maxRequestBytes` that text and images may use. The remainder is for the JSON around them. */
export const MAX_REQUEST_BYTES_SHARE = 0.9;

/** The load of the unedited history since the last compaction. */
export function getLiveLoad({ session: { transcript } }: PlanningContext): MessageTotals {
	return subtractTotals(
		transcript.messages[transcript.firstLiveIndex]?.totalsBefore ?? transcript.totals,
		transcript.totals,
	);
}

/**
 * The limit that requires a real compaction at the end of a run, if any. Plain pi must remain able to send or summarise
 * the unedited history, so that the session never depends on this extension. The summary limit counts as reached at
 * `summaryLimitShare` of its value.
 */
export function findReachedLimit(
	context: PlanningContext,
	summaryLimitShare = 1,
): "summary" | "images" | "bytes" | undefined {
	const { session, profile, piCompaction: settings } = context;
	const { transcript, journal } = session;
	const firstLiveMessage = transcript.messages[transcript.firstLiveIndex];
	if (!firstLiveMessage || journal.getElidedChars() <= 0) return undefined;
	const { calibrator, model } = profile;
	const { contextWindow, inputLimits } = model;
	const liveLoad = getLiveLoad(context);
	const uneditedChars = journal.getSentChars() + journal.getElidedChars();
	if (liveLoad.images > (inputLimits?.images?.maxPerRequest ?? liveLoad.images)) return "images";
	const bytes = uneditedChars + liveLoad.extraBytes + liveLoad.imageBytes;
	if (inputLimits?.maxRequestBytes && bytes > MAX_REQUEST_BYTES_SHARE * inputLimits.maxRequestBytes) return "bytes";

	const uneditedTokens = Math.max(
		calibrator.toTokens(uneditedChars),
		calibrator.toTokensByScript({ ...liveLoad, chars: uneditedChars }),
	);
	const isSendable = getOverheadTokens(context) + uneditedTokens <= getCompactionThreshold(contextWindow, settings);
	if (isSendable || contextWindow <= 0) return undefined;
	const cutIndex = estimateCutIndex(transcript, settings, transcript.messages.length);
	const summaryRequestTokens = estimateSummaryRequestTokens(transcript, calibrator, {
		from: firstLiveMessage.index,
		to: cutIndex,
		summaryChars: transcript.summaryChars,
	});
	return summaryRequestTokens >
		summaryLimitShare * (contextWindow - Math.min(SUMMARY_RESERVE_TOKENS, contextWindow / 4))
		? "summary"
		: undefined;
}
