import { parseArgs } from "node:util";
import { toSingleLine } from "../utils/text.ts";
import { type Period, parsePeriod } from "./dates.ts";

export const GROUPINGS = ["day", "week", "month", "project", "model", "session", "tool"] as const;
export type Grouping = (typeof GROUPINGS)[number];

export const OPTIONS_USAGE = `[--by ${GROUPINGS.join("|")}] [--since DATE] [--until DATE] [--breakdown] [--all-rows] [--presets] [--json]`;

export interface ReportOptions {
	/** If undefined, rows are grouped by day or by month, depending on the number of days. */
	by: Grouping | undefined;
	period: Period;
	json: boolean;
	/** Whether the table's columns are the cost by token type. */
	breakdown: boolean;
	/** Whether to list every row, loss and problem. */
	allRows: boolean;
	/** Whether to forecast the presets on every session, instead of on the latest ones. */
	presets: boolean;
	positionals: string[];
}

/** Parses the options of the slash command and the command-line script. Throws if an option is invalid. */
export function parseOptions(args: string[], now: number): ReportOptions {
	const stringOption = { type: "string" } as const;
	const flag = { type: "boolean", default: false } as const;
	const options = {
		by: stringOption,
		since: stringOption,
		until: stringOption,
		json: flag,
		breakdown: flag,
		"all-rows": flag,
		presets: flag,
	} as const;
	const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
	const by = GROUPINGS.find((grouping) => grouping === values.by?.toLowerCase().replace(/s$/, ""));
	if (values.by !== undefined && !by)
		throw new Error(`--by takes ${GROUPINGS.join(", ")}, not "${toSingleLine(values.by, 20)}"`);
	const start = values.since === undefined ? Number.NEGATIVE_INFINITY : parsePeriod(values.since, now).start;
	const end = values.until === undefined ? Number.POSITIVE_INFINITY : parsePeriod(values.until, now).end;
	if (start >= end) throw new Error("--since is later than --until");
	const { json, breakdown, presets, "all-rows": allRows } = values;
	return { by, period: { start, end }, json, breakdown, allRows, presets, positionals };
}
