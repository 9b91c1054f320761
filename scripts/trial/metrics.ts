// The metrics of a run's session file. Both sides are measured alike, without the diet's own records.
import type { AssistantMessage, ToolResultMessage } from "@earendil-works/pi-ai";
import type { FileEntry } from "@earendil-works/pi-coding-agent";
import { getPromptTokens } from "../../src/models/pricing.ts";
import { RECALL_SCHEME } from "../../src/session/placeholders.ts";
import { getEntryCost, getReply } from "../../src/session/session-entries.ts";
import { toPercent } from "../../src/utils/format.ts";
import { sumBy } from "../../src/utils/math.ts";
import { getText } from "../../src/utils/text.ts";

/** A shorter result can be the same as an earlier one by chance. */
const MIN_REPEAT_CHARS = 300;

export interface Metrics {
	turns: number;
	bill: number;
	cacheHitPct: number;
	failedEdits: number;
	/** Recalls, searches, and reads that returned nothing but what an earlier result had. */
	refetches: number;
}

export function calculateMetrics(all: FileEntry[]): Metrics {
	const entries = all.filter((entry) => entry.type !== "session");
	const replies = entries.flatMap((entry) => getReply(entry) ?? []).filter(({ stopReason }) => stopReason !== "error");
	const results = entries.flatMap((entry) =>
		entry.type === "message" && entry.message.role === "toolResult" ? entry.message : [],
	);
	return {
		turns: replies.length,
		bill: sumBy(entries, getEntryCost),
		cacheHitPct: toPercent(
			sumBy(replies, ({ usage }) => usage.cacheRead),
			sumBy(replies, ({ usage }) => getPromptTokens(usage)),
		),
		failedEdits: results.filter(({ toolName, isError }) => toolName === "edit" && isError).length,
		refetches: countRefetches(replies, results),
	};
}

function countRefetches(replies: AssistantMessage[], results: ToolResultMessage[]): number {
	const recalls = new Set(
		replies
			.flatMap(({ content }) => content)
			.flatMap((block) =>
				block.type === "toolCall" && String(block.arguments.path).includes(RECALL_SCHEME) ? block.id : [],
			),
	);
	// pi appends a continuation hint to a partial read.
	const texts = results.map(({ content }) => getText(content).replace(/\n\n\[[^\n]*\]$/, ""));
	const isRepeat = (text: string, index: number): boolean =>
		text.length >= MIN_REPEAT_CHARS && texts.slice(0, index).some((earlier) => earlier.includes(text));
	return results.filter(
		({ toolCallId, toolName }, index) =>
			recalls.has(toolCallId) || (toolName === "read" && isRepeat(texts[index] ?? "", index)),
	).length;
}
