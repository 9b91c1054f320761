import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { Config } from "../config/config-schema.ts";
import { EXTENSION_NAME } from "../extension-name.ts";
import { isBilled, type ModelProfile } from "../models/model-profiles.ts";
import { getTokens } from "../models/pricing.ts";
import { parseSkillBlock } from "../pi-host.ts";
import { addSaving } from "../savings/ledger.ts";
import type { Saving } from "../savings/pass-ledger.ts";
import {
	type Account,
	addAccount,
	addCostTotals,
	BILLING_TYPES,
	type BillingType,
	COST_CATEGORIES,
	type CostTotals,
	createAccount,
	getDollarTotals,
	getElidedTokenTotal,
	getKnownCostTotals,
	getSavedRatio,
} from "../savings/usage-account.ts";
import { getPromptText } from "../session/message-integrity.ts";
import { isOwnEntry, isOwnSummary } from "../session/session-entries.ts";
import { sumBy } from "../utils/math.ts";
import { toSingleLine } from "../utils/text.ts";
import { getDay } from "./dates.ts";
import { type ReplayEnvironment, type ReplayPlan, replayBranch, type UsageSegment } from "./replay.ts";
import type { ReportOptions } from "./report-options.ts";
import { getBranches, type SavedSession } from "./session-parser.ts";
import { Subagents } from "./subagents.ts";
import { addUsage, createUsageSplit } from "./token-split.ts";
import {
	createReport,
	createTotals,
	getForecastMode,
	MODES,
	type Mode,
	PRESETS,
	type Report,
	type Scenario,
	type SessionRow,
} from "./usage-totals.ts";

/** Smaller losses are within the estimate's error. `dollars` applies to paid usage, and `ratio` to unbilled usage. */
const MIN_LOSS = { dollars: 0.005, ratio: 0.01 };

const MAX_PROMPT_CHARS = 200;

interface SessionFile extends SavedSession {
	file: string;
	/** Whether `pi --session` finds the session by its id. */
	isListed: boolean;
	/** Whether `entry` was already counted from another file of the same session. */
	isCounted(entry: SessionEntry): boolean;
	/** Whether the session is a fork whose parent is missing, so that its copies of the parent's entries count. */
	isOrphan: boolean;
	forecastsPresets: boolean;
	/** Called for each replayed entry. If it throws, nothing of the session is added to the report. */
	onEntry: ReplayPlan["onEntry"];
}

/** Aggregates saved sessions. Each entry counts once: in the first branch that has it, and not in a fork's copy. */
export class ReportBuilder {
	readonly report: Report;
	private readonly environment: ReplayEnvironment;
	/** A subagent whose model is unknown is assumed to have the billing type of its parent session's `profile`. */
	private readonly subagents = new Subagents<{ session: SessionRow; profile: ModelProfile | undefined }>();

	constructor(options: ReportOptions, environment: ReplayEnvironment, settingSources: Report["settingSources"]) {
		this.report = createReport(options, environment.getConfig(""), settingSources);
		this.environment = environment;
	}

	async add(sessionFile: SessionFile): Promise<void> {
		const { report } = this;
		const { header, entries, file, onEntry, isOrphan, forecastsPresets } = sessionFile;
		const { start, end } = report.options.period;
		const hasRun = entries.some(isDietEntry);
		const modes = getForecastModes(report, hasRun);
		const isOwn = (entry: SessionEntry): boolean => {
			const time = Date.parse(entry.timestamp);
			return !(time < start || time >= end) && (isOrphan || isOwnEntry(entry, header)) && !sessionFile.isCounted(entry);
		};
		const scenarios = getScenarios(report.config, modes, forecastsPresets);
		const segments: UsageSegment[] = [];
		for (const { branch, own: isBranchEntry } of getBranches(entries)) {
			const isCounted = (entry: SessionEntry): boolean => isBranchEntry(entry) && isOwn(entry);
			const plan = { cwd: header.cwd ?? "", scenarios, isCounted, onEntry };
			for (const segment of await replayBranch(branch, this.environment, plan)) segments.push(segment);
		}
		report.damagedLines += sessionFile.damaged.length;

		const [firstSegment] = segments;
		const [id, project] = [String(header.id), String(header.cwd ?? "")];
		const name = entries.findLast((entry) => entry.type === "session_info")?.name;
		const day = firstSegment?.day ?? getDay(Math.max(start, Date.parse(header.timestamp))).name;
		const opensWith = sessionFile.isListed ? id : file;
		const session: SessionRow = { file, id, opensWith, name, firstPrompt: getFirstPrompt(sessionFile), project, day };
		this.subagents.add({ session, profile: firstSegment?.profile }, entries, isOwn);
		if (!firstSegment) return;
		report.sessions[hasRun ? "withDiet" : "without"]++;
		for (const segment of segments) this.addSegment(session, segment, hasRun ? [] : modes);
		if (forecastsPresets) addPresetForecasts(report, segments);
		recordLoss(report, session, segments);
	}

	/** Adds the subagent usage that no session file contains. Call it once, after the last `add`. */
	finish(): Report {
		const { modelInfo } = this.environment;
		for (const { owner, spend } of this.subagents.getUsageWithoutSession()) {
			if (spend.kind === "mention") {
				this.report.uncountedSubagents++;
				continue;
			}
			const model = modelInfo.find(spend.provider ?? "", spend.model ?? "");
			const isSubscription = model ? modelInfo.isSubscription(model) : owner.profile?.isSubscription;
			const { prompt, read } = getTokens(spend.usage);
			const unfiled = { ...createAccount(), sentTokens: prompt, plainTokens: prompt, readTokens: read };
			unfiled.requests = Number(spend.kind === "reply");
			addCostTotals(unfiled, isSubscription ? "listed" : "paid", { bill: spend.usage.cost?.total || 0 });
			const row = {
				day: getDay(spend.endTime).name,
				model: spend.model ?? "(subagents)",
				isBilled: unfiled.paid.bill > 0,
			};
			const split = addUsage(createUsageSplit(), spend.usage, isSubscription);
			this.report.rows.push({ session: owner.session, ...row, totals: { ...createTotals(), unfiled, split } });
		}
		return this.report;
	}

	/** `forecastModes` is empty for a session in which the diet ran. */
	private addSegment(session: SessionRow, segment: UsageSegment, forecastModes: readonly Mode[]): void {
		const { report } = this;
		const { profile, account, forecasts, byTool, day, split } = segment;
		for (const miss of segment.misses) report.misses.push(miss);
		const hasRun = forecastModes.length === 0;
		const totals = { ...createTotals(), split, [hasRun ? "withDiet" : "without"]: account };
		for (const mode of forecastModes) totals[mode] = forecasts[mode] ?? totals[mode];
		if (!hasRun) totals.forecast = getForecastAccount(segment, getForecastMode(report.config));
		const isBilledSegment = isBilledPerToken(segment);
		report.rows.push({
			session,
			day,
			model: String(profile?.model.id ?? "unknown"),
			isBilled: isBilledSegment,
			totals,
		});
		if (hasRun)
			distributeSaving(
				{ dollars: account.paid.saved, tokens: getElidedTokenTotal(account) },
				byTool.real,
				report.byTool.real,
			);
		if (hasRun && isBilledSegment && forecasts.payback)
			report.paybackGain += forecasts.payback.dollars - getDollarTotals(account).saved;
		for (const mode of forecastModes) {
			const { dollars, tokens } = totals[mode];
			distributeSaving({ dollars: isBilledSegment ? dollars : 0, tokens }, byTool[mode], report.byTool[mode]);
		}
	}
}

function isBilledPerToken({ account, profile }: UsageSegment): boolean {
	return account.paid.bill > 0 || (profile !== undefined && isBilled(profile));
}

/** Returns the account that `segment` would have had in `scenario`, against the same baseline. */
function getForecastAccount(segment: UsageSegment, scenario: Scenario): Account {
	const { dollars = 0, tokens = 0, weighed = 0, refetches = 0 } = segment.forecasts[scenario] ?? {};
	const { requests, plainTokens, readTokens } = segment.account;
	const account = {
		...createAccount(),
		requests,
		refetches,
		plainTokens,
		readTokens,
		sentTokens: plainTokens - tokens,
	};
	const addForecast = (billingType: BillingType, actual: CostTotals, saved: number): void =>
		addCostTotals(account, billingType, { bill: actual.bill + actual.saved - saved, saved });
	addForecast(isBilledPerToken(segment) ? "paid" : "listed", getDollarTotals(segment.account), dollars);
	addForecast("weighed", segment.account.weighed, weighed);
	return account;
}

/** The current preset has no scenario of its own if `modes` has the configured mode, whose forecast is the same. */
function getScenarios(config: Config, modes: readonly Mode[], includesPresets: boolean): ReplayPlan["scenarios"] {
	const mode = getForecastMode(config);
	const presets = PRESETS.filter((preset) => includesPresets && !(preset === config.preset && modes.includes(mode)));
	return [
		...modes.map((mode): [Scenario, Partial<Config>] => [mode, { mode }]),
		...presets.map((preset): [Scenario, Partial<Config>] => [preset, { mode, preset }]),
	];
}

function addPresetForecasts({ presets, sessions, config }: Report, segments: UsageSegment[]): void {
	sessions.withPresets++;
	for (const segment of segments)
		for (const preset of PRESETS)
			addAccount(
				presets[preset],
				getForecastAccount(segment, preset in segment.forecasts ? preset : getForecastMode(config)),
			);
}

/** Returns the session's first prompt, skipping the entries that a fork copied from its parent. */
function getFirstPrompt({ header, entries }: SavedSession): string {
	for (const entry of entries) {
		const text = entry.type === "message" && isOwnEntry(entry, header) && getPromptText(entry.message);
		if (!text) continue;
		const skill = parseSkillBlock(text);
		return toSingleLine(skill ? `/skill:${skill.name} ${skill.userMessage ?? ""}` : text, MAX_PROMPT_CHARS);
	}
	return "";
}

/** Forecasts "payback" unless the session ran in it. "cold" is needed only for JSON fields or a recommendation. */
function getForecastModes({ config, options }: Report, hasRun: boolean): readonly Mode[] {
	const isDefaultMode = config.mode === "payback";
	if (hasRun) return isDefaultMode ? [] : ["payback"];
	return isDefaultMode && !options.json ? ["payback"] : MODES;
}

/** True if `entry` shows that the diet affected the session's cost. */
function isDietEntry(entry: SessionEntry): boolean {
	if (entry.type !== "custom" || entry.customType !== EXTENSION_NAME) return isOwnSummary(entry);
	return ["pass", "warm", "digest"].includes(Reflect.get(Object(entry.data), "type"));
}

/** Adds `saving` to `savingsByTool` in proportion to each tool's elided tokens. */
function distributeSaving(
	saving: Saving,
	tokensByTool: Map<string, number> | undefined,
	savingsByTool: Map<string, Saving>,
): void {
	const shares = [...(tokensByTool ?? [])].filter(([, tokens]) => tokens > 0);
	const totalTokens = sumBy(shares, ([, tokens]) => tokens);
	for (const [tool, tokens] of shares)
		addSaving(savingsByTool, tool, (saving.dollars * tokens) / totalTokens, (saving.tokens * tokens) / totalTokens);
	if (totalTokens === 0 && Math.abs(saving.dollars) > 1e-9)
		addSaving(savingsByTool, "(no tool)", saving.dollars, saving.tokens);
}

function recordLoss(report: Report, session: SessionRow, segments: UsageSegment[]): void {
	const account = segments.reduce((sum, segment) => addAccount(sum, segment.account), createAccount());
	const isLoss = (billingType: BillingType): boolean => {
		const money = getKnownCostTotals(account, billingType);
		return (
			!!money && (billingType === "paid" ? money.saved <= -MIN_LOSS.dollars : getSavedRatio(money) <= -MIN_LOSS.ratio)
		);
	};
	const billingType = BILLING_TYPES.find(isLoss);
	if (!billingType) return;
	const [largest] = COST_CATEGORIES.map((cause) => ({
		cause,
		amount: sumBy(segments, ({ costs }) => costs[cause]),
	})).sort((a, b) => b.amount - a.amount);
	const cause = largest && largest.amount > 0 ? largest.cause : "lost cache hits";
	report.losses.push({
		session,
		...account.paid,
		measure: billingType,
		savedPct: 100 * getSavedRatio(account[billingType]),
		cause,
	});
}
