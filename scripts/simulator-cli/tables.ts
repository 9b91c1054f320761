// Formats the results as tables of at most 80 columns.
import { sumBy } from "../../src/utils/math.ts";
import { toSingleLine } from "../../src/utils/text.ts";
import { COST_CATEGORIES, type CostCategory } from "../simulator/cost-breakdown.ts";
import { MODELS } from "../simulator/models.ts";
import type { Breakdown, Columns } from "./columns.ts";

const MAX_WIDTH = 80;
const MAX_SESSION_NAME_CHARS = 26;

const HEADINGS: Record<keyof Columns, string> = {
	bill: "Cost without extension",
	savedPct: "Saved in total",
	medianPct: "  in the median session",
	worstPct: "  in the worst session",
	dipPct: "  at the worst moment",
	tokensPct: "Prompt tokens saved",
	rewrites: "Cache rewrites",
	warms: "Cache warming requests",
	refetchPer100: "Re-fetches/100 requests",
	gapsPer100: "Gaps/100 requests",
	compactions: "Automatic compactions",
	summaries: "  summarized by a model",
	piCompactions: "  without extension",
	midRunLosses: "Reasoning lost mid-run",
	failed: "Failures",
};
const SESSION_HEADINGS: [keyof Columns, string][] = [
	["bill", "Cost"],
	["savedPct", "Saved"],
	["dipPct", "At worst"],
	["refetchPer100", "Re-fetches"],
	["gapsPer100", "Gaps"],
	["failed", "Failures"],
];
const LEGEND = [
	"A gap is a request whose reply used text that had been removed from the context.",
	"A re-fetch is a gap that took an extra request. Both are net of plain pi's own.",
];

/** One column for each model. */
export function formatSummaryTable(columnsByModel: [string, Columns][]): string {
	const rows = (Object.keys(HEADINGS) as (keyof Columns)[]).map((key) => [
		HEADINGS[key],
		...columnsByModel.map(([modelName, columns]) => formatValue(columns, key, modelName)),
	]);
	return [formatTable([["", ...columnsByModel.map(([modelName]) => modelName)], ...rows]), "", ...LEGEND].join("\n");
}

/** One row for each session of a model. */
export function formatSessionTable(modelName: string, columnsBySession: [string, Columns][]): string {
	return formatTable([
		[`Sessions on ${modelName}`, ...SESSION_HEADINGS.map(([, heading]) => heading)],
		...columnsBySession.map(([name, columns]) => [
			toSingleLine(name, MAX_SESSION_NAME_CHARS),
			...SESSION_HEADINGS.map(([key]) => formatValue(columns, key, modelName)),
		]),
	]);
}

export function formatBreakdownTable(modelName: string, breakdown: Breakdown): string {
	const formatRow = (heading: string, plain: number, extension: number): string[] => [
		heading,
		...[plain, extension, plain - extension].map((points) => Number(points.toFixed(1)).toFixed(1)),
	];
	const sumSide = (side: "plain" | "extension"): number => sumBy(Object.values(breakdown), (points) => points[side]);
	return formatTable([
		[`Cost on ${modelName}, in % of plain pi's total`, "Plain pi", "Extension", "Saved"],
		...Object.entries(breakdown).map(([category, { plain, extension }]) =>
			formatRow(COST_CATEGORIES[category as CostCategory], plain, extension),
		),
		formatRow("Total", sumSide("plain"), sumSide("extension")),
	]);
}

function formatValue(columns: Columns, key: keyof Columns, modelName: string): string {
	const value = columns[key];
	if (value === undefined) return "-";
	if (key.endsWith("Pct")) return `${value.toFixed(Math.abs(value) < 1000 ? 1 : 0)}%`;
	if (key.endsWith("Per100")) return value.toFixed(2);
	if (key !== "bill") return String(value);
	const amount = value.toFixed(value < 1000 ? 2 : 0);
	return MODELS[modelName]?.prices ? `${amount}h` : `$${amount}`;
}

/** Aligns the first column left and the others right. Columns are two spaces apart, or one if that does not fit. */
function formatTable(rows: string[][]): string {
	const widths = (rows[0] ?? []).map((_, index) => Math.max(...rows.map((row) => Bun.stringWidth(row[index] ?? ""))));
	const separator = sumBy(widths, (width) => width + 2) - 2 <= MAX_WIDTH ? "  " : " ";
	const padCell = (cell: string, index: number): string => {
		const padding = " ".repeat((widths[index] ?? 0) - Bun.stringWidth(cell));
		return index === 0 ? cell + padding : padding + cell;
	};
	return rows.map((row) => row.map(padCell).join(separator)).join("\n");
}
