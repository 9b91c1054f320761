// The report's JSON. Its fields are described in docs/json.md.

import { sumMisses } from "../cache/miss-causes.ts";
import { addSavingSplit } from "../savings/saving-split.ts";
import {
	type Account,
	getDollarTotals,
	getElidedTokenTotal,
	getKnownCostTotals,
	getSavedRatio,
	getUnbilledCostTotals,
} from "../savings/usage-account.ts";
import { toPercent } from "../utils/format.ts";
import { getMissTotalsData } from "./miss-table.ts";
import { getRecommendation } from "./recommendation.ts";
import { getGrouping, getLosses, groupRows } from "./report-rows.ts";
import { addTokenSplit } from "./token-split.ts";
import { getCombinedAccount, MODES, PRESETS, type Report, sumRows, type UsageTotals } from "./usage-totals.ts";

export function getReportData(report: Report): object {
	const { options, sessions, byTool } = report;
	const by = getGrouping(report);
	const rows =
		by === "tool"
			? [...byTool.real].map(([name, { dollars, tokens }]) => ({
					name,
					alreadySaved: dollars,
					keptOutTokens: Math.round(tokens),
				}))
			: groupRows(report, by).map(({ name, totals, session }) => ({
					name,
					...(session && { session }),
					...getUsageFields(totals),
				}));
	const formatTime = (time: number): string | null => (Number.isFinite(time) ? new Date(time).toISOString() : null);
	const { text = "Recommendation: none.", command = null } = getRecommendation(report) ?? {};
	return {
		type: "context-diet-report",
		version: 1,
		since: formatTime(options.period.start),
		until: formatTime(options.period.end),
		sessions: sessions.withDiet + sessions.without,
		sessionsWithDiet: sessions.withDiet,
		...getUsageFields(sumRows(report.rows)),
		by,
		rows,
		byModel: Object.fromEntries(groupRows(report, "model").map(({ name, totals }) => [name, getUsageFields(totals)])),
		byTool: Object.fromEntries(MODES.map((mode) => [mode, Object.fromEntries(byTool[mode])])),
		preset: report.config.preset,
		presetSessions: sessions.withPresets,
		presets: Object.fromEntries(PRESETS.map((preset) => [preset, getPresetFields(report.presets[preset])])),
		cacheMisses: getMissTotalsData(sumMisses(report.misses)),
		losses: getLosses(report),
		uncountedSubagents: report.uncountedSubagents,
		recommendation: text,
		recommendedCommand: command,
		damagedLines: report.damagedLines,
		skippedFiles: report.skippedFiles,
		problems: report.problems,
	};
}

function getPresetFields(account: Account): object {
	const [totals, weighed] = [getDollarTotals(account), getKnownCostTotals(account, "weighed")];
	return {
		dollars: totals.saved,
		tokens: Math.round(getElidedTokenTotal(account)),
		savedPct: 100 * getSavedRatio(totals),
		unpricedSavedPct: weighed ? 100 * getSavedRatio(weighed) : null,
		requests: account.requests,
		refetches: account.refetches,
	};
}

function getUsageFields(totals: UsageTotals): object {
	const account = getCombinedAccount(totals);
	const { requests, refetches, compactionsAvoided, listed } = account;
	const [{ bill, saved }, billWithDiet, billWithoutDiet] = [
		getDollarTotals(account),
		getDollarTotals(totals.withDiet).bill,
		getDollarTotals(totals.without).bill,
	];
	const unbilled = getUnbilledCostTotals(totals.withDiet);
	const { other: _, ...tokensByType } = totals.split.tokens;
	const forecasts = MODES.map((mode) => {
		const { dollars, tokens, weighed } = totals[mode];
		const weightedBill = getKnownCostTotals(totals.without, "weighed")?.bill;
		return [
			mode,
			{
				dollars,
				tokens: Math.round(tokens),
				savedPct: toPercent(dollars, billWithoutDiet),
				unpricedSavedPct: weightedBill ? toPercent(weighed, weightedBill) : null,
			},
		];
	});
	return {
		requests,
		bill,
		billByTokenType: addTokenSplit({ ...totals.split.paid }, totals.split.listed),
		tokensByType,
		alreadySaved: saved,
		savedBySource: addSavingSplit({ ...account.savedBySource.paid }, account.savedBySource.listed),
		alreadySavedPct: toPercent(saved, billWithDiet + saved),
		listPrice: listed,
		unbilledSavedPct: unbilled ? 100 * getSavedRatio(unbilled) : null,
		unfiledBill: getDollarTotals(totals.unfiled).bill,
		tokens: Math.round(account.plainTokens),
		sentTokens: Math.round(account.sentTokens),
		keptOutTokens: Math.round(getElidedTokenTotal(account)),
		cacheHitPct: toPercent(account.readTokens, account.sentTokens),
		refetches,
		compactionsAvoided,
		billWithoutDiet,
		...Object.fromEntries(forecasts),
	};
}
