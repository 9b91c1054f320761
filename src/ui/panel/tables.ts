// The tables of the panel's "Passes" and "System and tools" tabs.

import { describeReason } from "../../hooks/reasons.ts";
import { isBilled } from "../../models/model-profiles.ts";
import type { PlanningContext } from "../../planning-context.ts";
import type { PassAccount } from "../../savings/pass-ledger.ts";
import type { CostEstimate } from "../../session/journal-records.ts";
import { formatCount, formatDollars, pluralize } from "../../utils/format.ts";
import type { Colorize } from "../../utils/layout.ts";
import { formatOverheadCells, OVERHEAD_HEADING } from "../status/items-text.ts";
import { describeOwner, type OverheadPart } from "../status/overhead-breakdown.ts";
import { describePass } from "../status/pass-text.ts";
import { truncateStart } from "../text-width.ts";
import { Cursor } from "./cursor.ts";

const PASS_COLUMN_WIDTHS = [5, 5, 8, 10, 8, 8, 11];
/** The minimum table width at which each pass shows its reason. */
const MIN_REASON_TABLE_WIDTH = 96;

export interface Table<Row> {
	cursor: Cursor<Row>;
	heading: string;
	emptyText: string;
	formatRow(row: Row, width: number): string;
	/** Returns the footnotes to show below the table. */
	getFootnotes(): string[];
}

export function renderTable<Row>(table: Table<Row>, width: number, height: number, paint: Colorize): string[] {
	const lines = table.cursor.renderRows(Math.max(1, height - 1), (row, isSelected) =>
		paint(isSelected ? "accent" : "text", (isSelected ? "→" : " ") + table.formatRow(row, width - 1)),
	);
	return [
		paint("muted", ` ${table.heading}`),
		...(lines.length > 0 ? lines : [paint("muted", `  ${table.emptyText}`)]),
	];
}

/** Lists passes newest first. For an unbilled model, costs are rewritten tokens, and earnings are tokens not sent. */
export function createPassTable({ session, profile }: PlanningContext): Table<PassAccount> {
	const { passes } = session.ledger;
	const cursor = new Cursor(passes.accounts.toReversed());
	const formatCells = (texts: string[]): string =>
		texts.map((text, column) => text.padStart(PASS_COLUMN_WIDTHS[column] ?? 0)).join("");
	const formatPrice = (estimate: CostEstimate | undefined): string => {
		if (!estimate?.rewritten) return estimate ? "free" : "–";
		return estimate.dollars === undefined ? formatCount(estimate.rewritten) : formatDollars(estimate.dollars);
	};
	const refetchedParts = [...session.recovery.refetchedParts];
	const refetchedCounts = new Map<PassAccount, number>();
	// A pass can have thousands of parts, so only the few re-fetched ones are tested.
	const countRefetchedParts = (pass: PassAccount): number =>
		refetchedCounts.getOrInsertComputed(pass, ({ action }) => {
			if (refetchedParts.length === 0) return 0;
			if (action.type === "fold")
				return refetchedParts.filter(({ owner }) => owner.index >= action.from && owner.index < action.to).length;
			const ids = new Set([...action.edits.map(({ id }) => id), ...(action.restored ?? [])]);
			return refetchedParts.filter(({ id }) => ids.has(id)).length;
		});
	return {
		cursor,
		heading: formatCells(["turn", "", "tokens", "est. cost", "cost", "saved", "re-fetched"]),
		emptyText: "No pass or fold yet.",
		formatRow(pass, width) {
			const { action, actual } = pass;
			const estimate = action.type === "pass" ? action.quote : undefined;
			const earnings = passes.getEarnings(pass);
			const rowText = formatCells([
				String(pass.turn),
				action.type,
				actual ? formatCount(actual.tokens) : estimate ? `~${formatCount(estimate.tokens)}` : "–",
				formatPrice(estimate),
				formatPrice(actual),
				!actual ? "–" : actual.dollars === undefined ? formatCount(earnings.tokens) : formatDollars(earnings.dollars),
				String(countRefetchedParts(pass) || ""),
			]);
			return width >= MIN_REASON_TABLE_WIDTH ? `${rowText}  ${describeReason(pass.reason)}` : rowText;
		},
		getFootnotes() {
			const pass = cursor.getSelectedRow();
			if (!pass) return [];
			const refetchedCount = countRefetchedParts(pass);
			return [
				`It ${describePass(pass)}.`,
				...(refetchedCount > 0 ? [`The agent re-fetched ${pluralize(refetchedCount, "item")}.`] : []),
				...(isBilled(profile) ? [] : ["Costs are tokens rewritten to the cache; savings are tokens not sent."]),
			];
		},
	};
}

export function createOverheadTable(parts: OverheadPart[]): Table<OverheadPart> {
	const cursor = new Cursor(parts);
	return {
		cursor,
		heading: OVERHEAD_HEADING,
		emptyText: "No system prompt or tools recorded yet.",
		formatRow: (part, width) =>
			formatOverheadCells(part) + truncateStart(describeOwner(part), width - formatOverheadCells(part).length),
		getFootnotes: () => [cursor.getSelectedRow()?.advice ?? parts.find(({ advice }) => advice)?.advice ?? []].flat(),
	};
}
