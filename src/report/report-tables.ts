// The report's tables: usage by group, savings by tool, and the forecast for each preset.
import type { Saving } from "../savings/pass-ledger.ts";
import { type Account, getElidedTokenTotal } from "../savings/usage-account.ts";
import { formatCount, formatDollars, formatPercent, pluralize } from "../utils/format.ts";
import { type Colorize, wrapText } from "../utils/layout.ts";
import { sliceEnd, toSingleLine } from "../utils/text.ts";
import type { Grouping } from "./report-options.ts";
import { getGrouping, getSessionTitle, groupRows, isChronological } from "./report-rows.ts";
import { formatSavingCell, getSavingFigures } from "./saving-figures.ts";
import { type Column, type FitToWidth, layOutTable } from "./table-layout.ts";
import { TOKEN_TYPES, type TokenType } from "./token-split.ts";
import {
	getCombinedAccount,
	getForecastMode,
	PRESETS,
	type Report,
	type SessionRow,
	sumRows,
	type UsageTotals,
} from "./usage-totals.ts";

const MAX_ROWS = 20;

export const TOKEN_TYPE_LABELS: Record<TokenType, string> = {
	input: "input",
	output: "output",
	cacheRead: "cache reads",
	cacheWrite: "cache writes",
};

/** The output device. `width` is in terminal columns. */
export interface Terminal {
	paint: Colorize;
	fitToWidth: FitToWidth;
	width: number;
}

export function paintLines({ paint, width }: Terminal, color: Parameters<Colorize>[0], texts: string[]): string[] {
	return texts.flatMap((text) => wrapText(text, width)).map((line) => paint(color, line));
}

export function renderUsageTable(report: Report, terminal: Terminal): string[] {
	const { paint, fitToWidth, width } = terminal;
	const by = getGrouping(report);
	const { names, columns, sessions } = by === "tool" ? createToolTable(report) : createGroupTable(report, by);
	const nameColumn = { heading: by === "week" ? "Week of" : `By ${by}`, cells: [...names, "Total"] };
	// Keep the end of a project path, which identifies it best.
	const fitName: FitToWidth = (name, nameWidth) =>
		fitToWidth(by === "project" && name.length > nameWidth ? `…${sliceEnd(name, nameWidth - 1)}` : name, nameWidth);
	const [heading = "", ...lines] = layOutTable(nameColumn, columns, width, fitName);
	const totalLine = lines.pop() ?? "";
	const shownLines = report.options.allRows || isChronological(by) ? lines : lines.slice(0, MAX_ROWS);
	const hiddenCount = lines.length - shownLines.length;
	return [
		paint("accent", heading),
		...shownLines.flatMap((line, index) => {
			const session = sessions[index];
			if (!session) return paint("text", line);
			const title = fitToWidth(toSingleLine(getSessionTitle(session), 200), width - 2).trimEnd();
			return [paint("text", line), paint("text", `  ${title}`), paint("muted", formatOpenCommand(session))];
		}),
		...paintLines(terminal, "muted", hiddenCount > 0 ? [describeHiddenRows(hiddenCount)] : []),
		paint("accent", totalLine),
		...paintLines(terminal, "muted", getLegend(columns)),
	];
}

export function renderPresetTable(report: Report, terminal: Terminal): string[] {
	const { presets, sessions, config } = report;
	const sessionCount = sessions.withDiet + sessions.without;
	const hint = sessions.withPresets < sessionCount ? ["Add --presets to forecast each preset on every session."] : [];
	if (sessions.withPresets === 0) return paintLines(terminal, "muted", hint);
	const createColumn = (heading: string, formatCell: (account: Account) => string): Column => ({
		heading,
		cells: PRESETS.map((preset) => formatCell(presets[preset])),
	});
	const names = PRESETS.map((preset) => (preset === config.preset ? `${preset} (current)` : preset));
	const columns = [
		createColumn("would save", formatMainSaving),
		createColumn("re-fetches", ({ refetches }) => String(refetches)),
		{
			...createColumn("per 100 requests", ({ refetches, requests }) =>
				((100 * refetches) / (requests || 1)).toFixed(1),
			),
			priority: 0,
		},
	];
	const [heading = "", ...lines] = layOutTable(
		{ heading: "Preset", cells: names },
		columns,
		terminal.width,
		terminal.fitToWidth,
	);
	const scopeText =
		hint.length > 0
			? `${sessions.withPresets} of your ${sessionCount} sessions`
			: `your ${pluralize(sessionCount, "session")}`;
	return [
		...paintLines(terminal, "text", [`Forecast for each preset, on ${scopeText}:`]),
		terminal.paint("accent", heading),
		...lines.map((line) => terminal.paint("text", line)),
		...paintLines(terminal, "muted", ["A re-fetch is an extra request to read elided text again.", ...hint]),
	];
}

export function describeHiddenRows(rowCount: number): string {
	return `… and ${rowCount} more. Add --all-rows to list them.`;
}

/** The command is not wrapped, so that it can be copied. */
export function formatOpenCommand({ opensWith }: SessionRow): string {
	const argument = toSingleLine(opensWith, 4000);
	return `  pi --session ${/^[\w./:@%+=,-]+$/.test(argument) ? argument : `'${argument.replaceAll("'", "'\\''")}'`}`;
}

/** Each of `columns` has one cell for each of `names`, and then the total. */
interface TableData {
	names: string[];
	columns: Column[];
	sessions: (SessionRow | undefined)[];
}

function createGroupTable(report: Report, by: Exclude<Grouping, "tool">): TableData {
	const rows = groupRows(report, by);
	const total = sumRows(report.rows);
	const cellData = [...rows.map(({ totals }) => totals), total].map((totals) => ({
		...totals,
		all: getCombinedAccount(totals),
	}));
	const createColumn = (
		heading: string,
		formatCell: (totals: UsageTotals & { all: Account }) => string,
		priority?: number,
	): Column => ({
		heading,
		cells: cellData.map(formatCell),
		...(priority !== undefined && { priority }),
	});
	const paidColumn = createColumn("paid", ({ all }) => formatPaid(all.paid.bill), 6);
	const formatTokenType = (type: TokenType, { split }: UsageTotals): string =>
		getCombinedAccount(total).paid.bill > 0 ? formatDollars(split.paid[type]) : formatCount(split.tokens[type]);
	const columns = report.options.breakdown
		? [
				...TOKEN_TYPES.map((type) => createColumn(TOKEN_TYPE_LABELS[type], (totals) => formatTokenType(type, totals))),
				paidColumn,
			]
		: [
				createColumn("requests", ({ all }) => String(all.requests), 5),
				createColumn("tokens", ({ all }) => formatCount(all.sentTokens), 3),
				createColumn("cached", ({ all }) => formatPercent(all.readTokens, all.sentTokens, 0), 4),
				paidColumn,
				createColumn("saved", ({ withDiet }) => formatMainSaving(withDiet)),
				createColumn("would save", ({ forecast }) => formatMainSaving(forecast)),
				createColumn("re-fetches", ({ withDiet }) => (withDiet.requests > 0 ? String(withDiet.refetches) : "–"), 2),
				createColumn("compactions avoided", ({ withDiet }) => String(withDiet.compactionsAvoided || "–"), 1),
			];
	const names = rows.map(({ name, session }) => session?.day ?? toSingleLine(name, 4000));
	return { names, columns, sessions: rows.map(({ session }) => session) };
}

function createToolTable(report: Report): TableData {
	const [actual, predicted] = [report.byTool.real, report.byTool[getForecastMode(report.config)]];
	const compareTokens = (savings: Map<string, Saving>, a: string, b: string): number =>
		(savings.get(b)?.tokens ?? 0) - (savings.get(a)?.tokens ?? 0);
	const tools = [...new Set(actual.keys()).union(predicted)].sort(
		(a, b) => compareTokens(actual, a, b) || compareTokens(predicted, a, b),
	);
	const { withDiet, forecast } = sumRows(report.rows);
	const getSavings = (savings: Map<string, Saving>, total: Account): Saving[] => [
		...tools.map((tool) => savings.get(tool) ?? { dollars: 0, tokens: 0 }),
		{ dollars: total.paid.saved, tokens: getElidedTokenTotal(total) },
	];
	const formatForecast = ({ dollars, tokens }: Saving): string =>
		!dollars && tokens ? `${formatCount(tokens)} tokens` : formatPaid(dollars);
	const columns = [
		{ heading: "tokens elided", cells: getSavings(actual, withDiet).map(({ tokens }) => formatCount(tokens)) },
		{ heading: "saved", cells: getSavings(actual, withDiet).map(({ dollars }) => formatPaid(dollars)) },
		{ heading: "would save", cells: getSavings(predicted, forecast).map(formatForecast) },
	];
	return { names: tools.map((tool) => toSingleLine(tool, 100)), columns, sessions: [] };
}

function getLegend(columns: Column[]): string[] {
	const hasCell = (pattern: RegExp, heading?: string): boolean =>
		columns.some(
			(column) => (heading ?? column.heading) === column.heading && column.cells.some((cell) => pattern.test(cell)),
		);
	return [
		hasCell(/\d/, "would save") && "would save: a forecast for sessions without the diet",
		hasCell(/%\)$/) && "(%): of the same sessions' cost without the diet",
		hasCell(/list$/) && "list: on a subscription, at list prices",
		hasCell(/est\.$/) && "est.: estimated, for local and unpriced models",
	].filter((line) => line !== false);
}

function formatMainSaving(account: Account): string {
	return formatSavingCell(getSavingFigures(account)[0]);
}

function formatPaid(dollars: number): string {
	return dollars ? formatDollars(dollars) : "–";
}
