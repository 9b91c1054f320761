import type { CacheMiss } from "../cache/miss-causes.ts";
import type { Config } from "../config/config-schema.ts";
import type { ResolvedConfig } from "../config/config-scopes.ts";
import type { Saving } from "../savings/pass-ledger.ts";
import {
	type Account,
	addAccount,
	type BillingType,
	type CostCategory,
	type CostTotals,
	createAccount,
} from "../savings/usage-account.ts";
import { UNKNOWN_DAY } from "./dates.ts";
import type { ReportOptions } from "./report-options.ts";
import { addUsageSplit, createUsageSplit, type UsageSplit } from "./token-split.ts";

export const MODES = ["cold", "payback"] as const;
export type Mode = (typeof MODES)[number];

export const PRESETS = ["conservative", "balanced", "aggressive"] as const satisfies Config["preset"][];
export type Preset = (typeof PRESETS)[number];

/** The setting that a forecast changes in the user's config. */
export type Scenario = Mode | Preset;

export interface ForecastSaving extends Saving {
	/** The saving on unpriced models, in weighted tokens. */
	weighed: number;
}

/**
 * `withDiet` and `without` are the sessions in which the diet did and did not run. Each mode has its forecast saving on
 * `without`. `unfiled` is the usage of subagents that have no session file.
 */
export interface UsageTotals extends Record<Mode, ForecastSaving> {
	withDiet: Account;
	without: Account;
	unfiled: Account;
	/** `without`, as forecast for the configured mode. */
	forecast: Account;
	split: UsageSplit;
}

export interface SessionRow {
	file: string;
	id: string;
	/** The argument for `pi --session`: the id if pi can resolve it, or else the file path. */
	opensWith: string;
	name: string | undefined;
	/** The session's first user prompt, truncated to one line. */
	firstPrompt: string;
	project: string;
	/** The session's first day within the report's period. */
	day: string;
}

/** A session that cost more than with plain pi. `bill` and `saved` are the dollars that were paid. */
export interface Loss extends CostTotals {
	session: SessionRow;
	measure: BillingType;
	savedPct: number;
	cause: CostCategory | "lost cache hits";
}

/** The usage of one session on one day with one model. Every table groups these. */
export interface UsageRow {
	session: SessionRow;
	day: string;
	model: string;
	/** Whether the model is billed per token. */
	isBilled: boolean;
	totals: UsageTotals;
}

export interface Report {
	options: ReportOptions;
	/** The config without per-model overrides, on which the recommendation is based. */
	config: Config;
	/** The scope that sets each key where the user would run a recommended command. */
	settingSources: ResolvedConfig["sources"];
	/** `withPresets` counts the sessions, with or without the diet, that `presets` covers. */
	sessions: { withDiet: number; without: number; withPresets: number };
	presets: Record<Preset, Account>;
	rows: UsageRow[];
	byTool: Record<Mode | "real", Map<string, Saving>>;
	/** The additional dollars that mode "payback" would have saved in sessions that ran in another mode. */
	paybackGain: number;
	losses: Loss[];
	misses: CacheMiss[];
	/** The number of subagent totals found only in a tool's `details`. They may be duplicates, so are not counted. */
	uncountedSubagents: number;
	damagedLines: number;
	skippedFiles: number;
	/** One message for each skipped file, and for the first damaged line of each other file. */
	problems: string[];
}

export function createTotals(): UsageTotals {
	return {
		withDiet: createAccount(),
		without: createAccount(),
		unfiled: createAccount(),
		forecast: createAccount(),
		split: createUsageSplit(),
		cold: { dollars: 0, tokens: 0, weighed: 0 },
		payback: { dollars: 0, tokens: 0, weighed: 0 },
	};
}

export function createReport(options: ReportOptions, config: Config, settingSources: Report["settingSources"]): Report {
	return {
		options,
		config,
		settingSources,
		sessions: { withDiet: 0, without: 0, withPresets: 0 },
		presets: { conservative: createAccount(), balanced: createAccount(), aggressive: createAccount() },
		rows: [],
		byTool: { real: new Map(), cold: new Map(), payback: new Map() },
		paybackGain: 0,
		losses: [],
		misses: [],
		uncountedSubagents: 0,
		damagedLines: 0,
		skippedFiles: 0,
		problems: [],
	};
}

function addTotals(sum: UsageTotals, addend: UsageTotals): UsageTotals {
	addAccount(sum.withDiet, addend.withDiet);
	addAccount(sum.without, addend.without);
	addAccount(sum.unfiled, addend.unfiled);
	addAccount(sum.forecast, addend.forecast);
	addUsageSplit(sum.split, addend.split);
	for (const mode of MODES) {
		sum[mode].dollars += addend[mode].dollars;
		sum[mode].weighed += addend[mode].weighed;
		sum[mode].tokens += addend[mode].tokens;
	}
	return sum;
}

export function sumRows(rows: UsageRow[]): UsageTotals {
	return rows.reduce((sum, { totals }) => addTotals(sum, totals), createTotals());
}

/** Returns separate totals for the models that are billed per token and for the others. */
export function splitByBilling({ rows }: Report): { billed: UsageTotals; unbilled: UsageTotals } {
	return {
		billed: sumRows(rows.filter(({ isBilled }) => isBilled)),
		unbilled: sumRows(rows.filter(({ isBilled }) => !isBilled)),
	};
}

export function countDays({ rows }: Report): number {
	return new Set(rows.map(({ day }) => day).filter((day) => day !== UNKNOWN_DAY)).size;
}

/** Sums all usage, whether or not the diet ran. */
export function getCombinedAccount({ withDiet, without, unfiled }: UsageTotals): Account {
	return [withDiet, without, unfiled].reduce((sum, account) => addAccount(sum, account), createAccount());
}

/** Returns the forecast mode for a config: "cold" for "cold", and otherwise "payback". */
export function getForecastMode({ mode }: Config): Mode {
	return mode === "cold" ? mode : "payback";
}
