// User-facing text for the reasons of passes and compactions.

import type { CompactionCause, PassReason } from "../session/journal-records.ts";
import { toSingleLine } from "../utils/text.ts";

const REASON_TEXTS: Record<PassReason | CompactionCause, string> = {
	pause: "the cache had expired",
	"model change": "the model changed",
	"thinking level": "the thinking level changed",
	compaction: "a compaction replaced the history",
	"discarded reasoning": "the provider had discarded the previous run's cache",
	payback: "the expected saving exceeds the cost",
	window: "the context was near pi's compaction threshold",
	uncached: "the model has no cache",
	always: "mode is set to always",
	now: "you requested it",
	user: "you requested it",
	off: "the diet was turned off",
	recall: "the agent recalled it",
	upkeep: "the request would otherwise be invalid",
	refused: "the provider rejected the request",
	"context size": "the server's context is smaller than the model declares",
	full: "the context window was full",
	summary: "the unedited history is near the input limit of pi's summariser",
	images: "the request is near the model's image limit",
	bytes: "the request is near the model's size limit in bytes",
	scheduled: "the request exceeded your compaction threshold",
};

export function describeReason(reason: string): string {
	return Object.entries(REASON_TEXTS).find(([key]) => key === reason)?.[1] ?? toSingleLine(reason, 40);
}
