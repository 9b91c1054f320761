import type { Key } from "../config/config-schema.ts";
import { TUNING } from "../config/tuning.ts";
import { formatDollars, formatPercent } from "../utils/format.ts";
import { getSavingFigures } from "./saving-figures.ts";
import { getCombinedAccount, getForecastMode, PRESETS, type Report, splitByBilling } from "./usage-totals.ts";

/** A recommended change must save more than this fraction of the bill, and more than $0.01. */
const MIN_GAIN_RATIO = 0.02;

interface Change {
	key: Key;
	subcommand: string;
	reason: string;
}

/** Returns the one config change that the sessions in `report` justify, if any. */
export function getRecommendation(report: Report): { text: string; command: string } | undefined {
	const change = findModeChange(report) ?? (report.config.enabled ? findPresetChange(report) : undefined);
	if (!change) return undefined;
	const command = `/context-diet ${change.subcommand}${getScopeSuffix(report.settingSources[change.key])}`;
	return { command, text: `Recommendation: run ${command}. ${change.reason}` };
}

/** The scope argument with which a command overrides a setting from `source`. Only "session" overrides every source. */
function getScopeSuffix(source = "global"): string {
	if (source === "global") return "";
	return source === "project" ? " project" : " session";
}

function isSignificant(gain: number, bill: number): boolean {
	return gain > Math.max(0.01, MIN_GAIN_RATIO * bill);
}

function findModeChange(report: Report): Change | undefined {
	const { config, paybackGain } = report;
	const { billed } = splitByBilling(report);
	const { bill } = getCombinedAccount(billed).paid;
	const forecastDollars = billed[getForecastMode(config)].dollars;
	if (!config.enabled) {
		const reason = `It would have saved about ${formatDollars(forecastDollars)}.`;
		return isSignificant(forecastDollars, bill) ? { key: "enabled", subcommand: "on", reason } : undefined;
	}
	const gain = paybackGain + billed.payback.dollars - forecastDollars;
	if (config.mode !== "payback" && isSignificant(gain, bill))
		return {
			key: "mode",
			subcommand: "mode payback",
			reason: `It would have saved about ${formatDollars(gain)} more.`,
		};
	const loss = -billed.withDiet.paid.saved;
	if (config.mode === "cold" || !isSignificant(loss, bill)) return undefined;
	const reason = `Your sessions lost ${formatDollars(loss)}, and that mode does not rewrite a warm cache to save money.`;
	return { key: "mode", subcommand: "mode cold", reason };
}

/**
 * Selects the preset with the largest gain over the current one. Each re-fetch is also charged the default preset's
 * penalty, in average requests, so that a small saving does not justify many re-fetches. A preset that
 * saves significantly less is never selected.
 */
function findPresetChange({ presets, config }: Report): Change | undefined {
	const current = presets[config.preset];
	const [figure] = getSavingFigures(current);
	if (!figure || figure.unit === "tokens") return undefined;
	const { unit, bill, saved } = figure;
	const refetchPenalty = (TUNING.presets.balanced.penaltyRequests * bill) / (current.requests || 1);
	const [best] = PRESETS.map((preset) => {
		const [gain, extraRefetches] = [presets[preset][unit].saved - saved, presets[preset].refetches - current.refetches];
		return { preset, gain, score: gain - refetchPenalty * extraRefetches };
	})
		.filter(({ gain }) => !isSignificant(-gain, bill + saved))
		.sort((a, b) => b.score - a.score);
	if (!best || !isSignificant(best.score, bill + saved)) return undefined;
	const gain = Math.abs(best.gain);
	const amount = unit === "paid" ? formatDollars(gain) : formatPercent(gain, bill + saved);
	const { refetches } = presets[best.preset];
	const refetchText =
		refetches === current.refetches ? "no more re-fetches" : `${refetches} re-fetches instead of ${current.refetches}`;
	const reason = `It would have saved about ${amount} ${best.gain < 0 ? "less" : "more"}, with ${refetchText}.`;
	return { key: "preset", subcommand: `preset ${best.preset}`, reason };
}
