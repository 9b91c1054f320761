import { getDollarTotals } from "../savings/usage-account.ts";
import { getPeriodName } from "./dates.ts";
import type { Grouping } from "./report-options.ts";
import type { UsageRow } from "./usage-totals.ts";
import {
	countDays,
	getCombinedAccount,
	type Loss,
	type Report,
	type SessionRow,
	sumRows,
	type UsageTotals,
} from "./usage-totals.ts";

/** With more days than this, the default grouping is by month. */
const MAX_DAILY_ROWS = 31;

const GROUP_KEYS: Record<Exclude<Grouping, "tool">, (row: UsageRow) => string | SessionRow> = {
	day: ({ day }) => day,
	week: ({ day }) => getPeriodName(day, "week"),
	month: ({ day }) => getPeriodName(day, "month"),
	project: ({ session }) => session.project,
	model: ({ model }) => model,
	session: ({ session }) => session,
};

export interface Row {
	name: string;
	totals: UsageTotals;
	session?: SessionRow;
}

export function getGrouping(report: Report): Grouping {
	return report.options.by ?? (countDays(report) > MAX_DAILY_ROWS ? "month" : "day");
}

export function isChronological(by: Grouping): boolean {
	return by === "day" || by === "week" || by === "month";
}

/** Sorts days, weeks and months chronologically, and other groups by bill, largest first. */
export function groupRows(report: Report, by: Exclude<Grouping, "tool">): Row[] {
	const rows = [...Map.groupBy(report.rows, GROUP_KEYS[by])].map(([key, members]): Row => {
		const totals = sumRows(members);
		return typeof key === "string" ? { name: key, totals } : { name: getSessionName(key), totals, session: key };
	});
	if (isChronological(by)) return rows.sort((a, b) => (a.name < b.name ? -1 : 1));
	return rows
		.map((row) => ({ row, account: getCombinedAccount(row.totals) }))
		.sort(
			(a, b) =>
				getDollarTotals(b.account).bill - getDollarTotals(a.account).bill ||
				b.account.sentTokens - a.account.sentTokens,
		)
		.map(({ row }) => row);
}

/** Returns the losses, largest first: by dollars, then by percentage. */
export function getLosses({ losses }: Report): Loss[] {
	return losses.toSorted((a, b) => a.saved - b.saved || a.savedPct - b.savedPct);
}

export function getSessionName(session: SessionRow): string {
	return `${session.day} ${getSessionTitle(session)}`;
}

export function getSessionTitle({ name, firstPrompt }: SessionRow): string {
	return name || firstPrompt || "(no prompt)";
}
