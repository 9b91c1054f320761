// The text and the JSON of `/context-diet cache`.
import { type CacheMiss, describeMissCost, type MissCause, sumMisses } from "../../cache/miss-causes.ts";
import type { SessionState } from "../../planning-context.ts";
import {
	describeCause,
	formatMissCells,
	formatMissRow,
	getMissTotalsData,
	renderMissTotals,
	wrapAfterCells,
} from "../../report/miss-table.ts";
import { formatCount, formatPercent, pluralize, toPercent } from "../../utils/format.ts";
import { colorizePlain, wrapText } from "../../utils/layout.ts";
import { sumBy } from "../../utils/math.ts";
import { toSingleLine } from "../../utils/text.ts";

const MAX_SHOWN = { misses: 10, details: 4 };
const CAUSE_NOTES: Partial<Record<MissCause, string>> = {
	provider: "the request's prefix was unchanged",
	reasoning: "the provider drops the last run's reasoning at a prompt",
};

export const MISS_HEADING = `${formatMissCells("turn", "tokens", "cost")}cause`;

export function describeHitRate({ missTracker: { usage, misses, cachingModels } }: SessionState): string {
	const { requests, promptTokens, readTokens } = usage;
	if (requests === 0) return "No request on this branch has reported its usage yet.";
	const rateText = `Cache hit rate ${formatPercent(readTokens, promptTokens)}: ${formatCount(readTokens)} of ${formatCount(promptTokens)} prompt tokens in ${pluralize(requests, "request")}.`;
	if (misses.length === 0)
		return `${rateText} ${cachingModels.size > 0 ? "No request lost its cache." : "The provider has reported no cache use."}`;
	const [tokens, dollars] = [sumBy(misses, (miss) => miss.tokens), sumBy(misses, (miss) => miss.dollars)];
	return `${rateText} ${pluralize(misses.length, "request")} lost cache: ${describeMissCost({ tokens, dollars })}.`;
}

export function describeMiss(miss: CacheMiss): string {
	const hiddenCount = miss.details.length - MAX_SHOWN.details;
	const details = [
		CAUSE_NOTES[miss.cause],
		...miss.details.slice(0, MAX_SHOWN.details).map((detail) => toSingleLine(detail, 120)),
		hiddenCount > 0 && `${hiddenCount} more`,
	].filter(Boolean);
	return describeCause(miss) + (details.length > 0 ? `: ${details.join(", ")}` : "");
}

/** Lists the latest `MAX_SHOWN.misses` misses unless `showsAll`. */
export function describeCache(session: SessionState, showsAll: boolean, width: number): string {
	const { misses } = session.missTracker;
	const shownMisses = showsAll ? misses : misses.slice(-MAX_SHOWN.misses);
	const rows = shownMisses.flatMap((miss) => wrapAfterCells(formatMissRow(miss.turn, miss), describeMiss(miss), width));
	const hiddenCount = misses.length - shownMisses.length;
	return [
		wrapText(describeHitRate(session), width),
		renderMissTotals(sumMisses(misses), colorizePlain, width),
		rows.length > 0 ? [MISS_HEADING, ...rows] : [],
		hiddenCount > 0 ? wrapText(`${hiddenCount} earlier not shown. Use /context-diet cache all.`, width) : [],
	]
		.flatMap((lines) => (lines.length > 0 ? lines.join("\n") : []))
		.join("\n\n");
}

export function getCacheData({ missTracker: { usage, misses } }: SessionState): object {
	return {
		type: "context-diet-cache",
		version: 1,
		...usage,
		cacheHitPct: toPercent(usage.readTokens, usage.promptTokens),
		byCause: getMissTotalsData(sumMisses(misses)),
		misses: misses.map((miss) => ({ ...miss, time: new Date(miss.time).toJSON(), extension: miss.extension ?? null })),
	};
}
