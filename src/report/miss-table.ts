// The table of cache misses by cause, which the report and `/context-diet cache` share.
import { MISS_CAUSE_LABELS, type MissCost, type MissTotal } from "../cache/miss-causes.ts";
import { formatCount, formatDollars } from "../utils/format.ts";
import { type Colorize, DEFAULT_WIDTH, wrapText } from "../utils/layout.ts";
import { toSingleLine } from "../utils/text.ts";

const UNKNOWN_CAUSE_NOTE = "unknown: the session shows no cause, and the payloads were not compared.";

/** Right-aligns the three leading columns of a miss table. */
export function formatMissCells(first: string, tokens: string, price: string): string {
	return `${first.padStart(6)}${tokens.padStart(8)}${price.padStart(9)}  `;
}

export function formatMissRow(first: number, cost: MissCost): string {
	return formatMissCells(String(first), formatCount(cost.tokens), cost.dollars > 0 ? formatDollars(cost.dollars) : "–");
}

/** Returns `cells` followed by `text`, which wraps with a hanging indent. */
export function wrapAfterCells(cells: string, text: string, width: number): string[] {
	return wrapText(text, width - cells.length).map((line, index) => (index ? " ".repeat(cells.length) : cells) + line);
}

export function describeCause({ cause, extension }: Pick<MissTotal, "cause"> & Partial<MissTotal>): string {
	return MISS_CAUSE_LABELS[cause] + (extension ? ` by ${toSingleLine(extension, 60)}` : "");
}

/** Returns no lines if `totals` is empty. */
export function renderMissTotals(totals: MissTotal[], paint: Colorize, width: number = DEFAULT_WIDTH): string[] {
	if (totals.length === 0) return [];
	const hasUnknownCause = totals.some(({ cause }) => cause === "unknown");
	return [
		paint("muted", `${formatMissCells("misses", "tokens", "cost")}cause of cache miss`),
		...totals
			.flatMap((total) => wrapAfterCells(formatMissRow(total.count, total), describeCause(total), width))
			.map((line) => paint("text", line)),
		...(hasUnknownCause ? wrapText(UNKNOWN_CAUSE_NOTE, width) : []).map((line) => paint("muted", line)),
	];
}

export function getMissTotalsData(totals: MissTotal[]): object[] {
	return totals.map((total) => ({ ...total, extension: total.extension ?? null }));
}
