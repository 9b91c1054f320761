import { sumMisses } from "../cache/miss-causes.ts";
import { formatSavingSources } from "../savings/saving-split.ts";
import type { Account } from "../savings/usage-account.ts";
import { formatCount, formatDollars, formatPercent, pluralize } from "../utils/format.ts";
import { formatRows, wrapText } from "../utils/layout.ts";
import { toSingleLine } from "../utils/text.ts";
import { renderChart } from "./chart.ts";
import { UNKNOWN_DAY } from "./dates.ts";
import { renderMissTotals } from "./miss-table.ts";
import { getRecommendation } from "./recommendation.ts";
import { getGrouping, getLosses, getSessionName, groupRows } from "./report-rows.ts";
import {
	describeHiddenRows,
	formatOpenCommand,
	paintLines,
	renderPresetTable,
	renderUsageTable,
	type Terminal,
	TOKEN_TYPE_LABELS,
} from "./report-tables.ts";
import { describeSaving, getSavingFigures } from "./saving-figures.ts";
import { TOKEN_TYPES } from "./token-split.ts";
import { countDays, getCombinedAccount, type Report, sumRows, type UsageTotals } from "./usage-totals.ts";

const MAX_SHOWN = { losses: 5, problems: 3 };

export function renderReport(report: Report, terminal: Terminal): string {
	const { period } = report.options;
	const periodSuffix = Number.isFinite(period.start) || Number.isFinite(period.end) ? " in that period" : "";
	const [recommendation, totals] = [getRecommendation(report), sumRows(report.rows)];
	const problemLines = paintLines(terminal, "warning", describeProblems(report));
	const sections =
		report.rows.length === 0
			? [
					paintLines(terminal, "text", [`No saved session with a model request was found${periodSuffix}.`]),
					problemLines,
				]
			: [
					paintLines(terminal, "text", [formatHeadline(report, totals)]),
					formatRows(getSummaryRows(report, totals), terminal.width)
						.split("\n")
						.map((line) => terminal.paint("text", line)),
					renderUsageTable(report, terminal),
					countDays(report) > 1 && getGrouping(report) !== "tool" ? renderTimeline(report, totals, terminal) : [],
					renderMissTotals(sumMisses(report.misses), terminal.paint),
					renderPresetTable(report, terminal),
					describeLosses(report, terminal.width).map((line) => terminal.paint("warning", line)),
					problemLines,
					paintLines(terminal, "success", recommendation ? [recommendation.text] : []),
				];
	return sections.flatMap((lines) => (lines.length > 0 ? lines.join("\n") : [])).join("\n\n");
}

/** One sentence. The actual saving and the forecast cover different sessions, and are never added. */
function formatHeadline({ sessions }: Report, { withDiet, forecast }: UsageTotals): string {
	const [[actual], [predicted]] = [getSavingFigures(withDiet), getSavingFigures(forecast)];
	const clauses = [
		actual && `${describeSaving(actual)} in the ${pluralize(sessions.withDiet, "session")} where it ran`,
		predicted &&
			`would have ${describeSaving(predicted, "about ")} in the ${pluralize(sessions.without, "session")} without it`,
	].filter(Boolean);
	return `The diet ${clauses.join(", and ") || "has no requests to measure in these sessions"}.`;
}

function getSummaryRows(report: Report, totals: UsageTotals): Parameters<typeof formatRows>[0] {
	const { sessions, uncountedSubagents } = report;
	const { withDiet, forecast, unfiled, split } = totals;
	const { requests, paid } = getCombinedAccount(totals);
	const createRow = (label: string, values: (string | false)[]): [string, string] | false =>
		values.some(Boolean) && [label, values.filter(Boolean).join(" · ")];
	const [actual] = getSavingFigures(withDiet);
	const subagentSpend =
		unfiled.paid.bill > 0 ? formatDollars(unfiled.paid.bill) : `${formatCount(unfiled.sentTokens)} tokens`;
	return [
		createRow("Usage", [
			`${pluralize(requests, "request")} in ${pluralize(sessions.withDiet + sessions.without, "session")}`,
			paid.bill > 0 ? `${formatDollars(paid.bill)} paid` : "none billed per token",
		]),
		paid.bill > 0 &&
			createRow("Cost", [
				...TOKEN_TYPES.map((type) => `${formatDollars(split.paid[type])} ${TOKEN_TYPE_LABELS[type]}`),
				Math.abs(split.paid.other) >= 0.0005 && `${formatDollars(split.paid.other)} not itemized`,
			]),
		createRow(
			"Tokens",
			TOKEN_TYPES.map((type) => `${formatCount(split.tokens[type])} ${TOKEN_TYPE_LABELS[type]}`),
		),
		actual &&
			actual.unit !== "tokens" &&
			createRow(
				"Net saving",
				formatSavingSources(
					withDiet.savedBySource[actual.unit],
					actual.unit === "paid" ? undefined : actual.bill + actual.saved,
				),
			),
		createRow("Effects", [
			withDiet.refetches > 0 &&
				`${withDiet.refetches} ${withDiet.refetches === 1 ? "re-fetch" : "re-fetches"} of elided text`,
			withDiet.compactionsAvoided > 0 && `${pluralize(withDiet.compactionsAvoided, "compaction")} avoided`,
		]),
		createRow("Unbilled", [...describeOtherSavings(withDiet, ""), ...describeOtherSavings(forecast, "would have ")]),
		createRow("Subagents", [
			(unfiled.paid.bill > 0 || unfiled.sentTokens > 0) &&
				`${subagentSpend} went to subagents and other calls without a session file, so their saving is not known`,
			uncountedSubagents > 0 &&
				`Not counted: ${pluralize(uncountedSubagents, "run")} that a tool only mentions in its details`,
		]),
	];
}

/** Describes the savings that the headline omits, because they are in another unit. */
function describeOtherSavings(account: Account, prefix: string): string[] {
	return getSavingFigures(account)
		.slice(1)
		.map(
			(figure) =>
				`${prefix}${describeSaving(figure)} on ${figure.unit === "listed" ? "subscriptions" : "local and unpriced models"}`,
		);
}

function renderTimeline(report: Report, total: UsageTotals, { paint, width }: Terminal): string[] {
	const inDollars = getCombinedAccount(total).paid.bill > 0;
	const days = groupRows(report, "day")
		.filter(({ name }) => name !== UNKNOWN_DAY)
		.map(({ name: day, totals }) => {
			const { paid, sentTokens, plainTokens } = getCombinedAccount(totals);
			return inDollars
				? { day, actual: paid.bill, baseline: paid.bill + paid.saved }
				: { day, actual: sentTokens, baseline: plainTokens };
		});
	const legend =
		paint("accent", inDollars ? "█ paid" : "█ tokens sent") + paint("success", inDollars ? "  ░ saved" : "  ░ elided");
	return [legend, ...renderChart(days, inDollars ? formatDollars : formatCount, paint, width)];
}

function describeLosses(report: Report, width: number): string[] {
	const losses = getLosses(report);
	if (losses.length === 0) return [];
	const shown = report.options.allRows ? losses : losses.slice(0, MAX_SHOWN.losses);
	return [
		`${pluralize(losses.length, "session")} cost more with the diet than without it:`,
		...shown.flatMap(({ session, bill, saved, measure: billingType, savedPct, cause }) => {
			const amount =
				billingType === "paid" ? `${formatDollars(-saved)} of ${formatDollars(bill)}` : formatPercent(-savedPct, 100);
			return [
				...wrapText(`${toSingleLine(getSessionName(session), 36)} lost ${amount}, mostly to ${cause}.`, width),
				formatOpenCommand(session),
			];
		}),
		...(losses.length > shown.length ? [describeHiddenRows(losses.length - shown.length)] : []),
	];
}

function describeProblems({ damagedLines, skippedFiles, problems, options }: Report): string[] {
	if (problems.length === 0) return [];
	const shown = options.allRows ? problems : problems.slice(0, MAX_SHOWN.problems);
	return [
		`Skipped ${pluralize(damagedLines, "damaged line")} and ${pluralize(skippedFiles, "file")}.`,
		...shown,
		...(problems.length > shown.length ? [describeHiddenRows(problems.length - shown.length)] : []),
	];
}
