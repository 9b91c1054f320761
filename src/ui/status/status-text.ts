import { getRequestTokens, predictCache } from "../../cache/cache-context.ts";
import type { Ttl } from "../../cache/ttl-estimator.ts";
import { getTriggerTokens } from "../../compaction/compaction-scheduler.ts";
import { DEFAULTS } from "../../config/config-schema.ts";
import { TUNING } from "../../config/tuning.ts";
import { getProtectedTools } from "../../elision/protections.ts";
import { isBilled } from "../../models/model-profiles.ts";
import { getCost } from "../../models/pricing.ts";
import type { PlanningContext } from "../../planning-context.ts";
import {
	getBillingType,
	getElidedTokenTotal,
	getSavedRatio,
	getUnbilledCostTotals,
} from "../../savings/usage-account.ts";
import { isOwnSummary } from "../../session/session-entries.ts";
import { formatCount, formatDollars, formatOnOff, pluralize, toPercent } from "../../utils/format.ts";
import { formatRows } from "../../utils/layout.ts";
import { sumBy } from "../../utils/math.ts";
import { toSingleLine } from "../../utils/text.ts";
import { getElidedParts } from "./items-text.ts";
import { describeWait } from "./override-preview.ts";
import { describePass, getElidedTokens } from "./pass-text.ts";
import { getSavingSplitData, getSavingSplitRow } from "./savings-text.ts";
import { getBreakEvenLines, getBreakEvenRequests, getNextStep, getSummaryLines } from "./status-summary.ts";

const TTL_SOURCE_TEXTS: Record<Ttl["source"], string> = {
	config: "set by cacheTtlMinutes",
	local: "a free local model",
	model: "declared by the model",
	family: "the default for the model's family",
	default: "the default for an unknown model",
	learned: "learned from this session's hits and misses",
};

/** Returns the text of `/context-diet`. `pausedBy` is the cause of a pause, if any. Zero values need `isFull`. */
export function describeStatus(
	context: PlanningContext,
	pausedBy: string | undefined,
	isFull: boolean,
	width: number,
): string {
	const lines = [...getSummaryLines(context, pausedBy), ...getBreakEvenLines(context)];
	return [lines.join("\n"), describeDetail(context, isFull, width)].filter(Boolean).join("\n\n");
}

/** The fields are described in docs/json.md. */
export function getStatusData(context: PlanningContext, pausedBy: string | undefined): object {
	const { session, profile, config } = context;
	const { account } = session.ledger;
	const { paid, listed, requests, refetches, compactionsAvoided, plainTokens } = account;
	const { minutes, source } = session.cache.getStats(profile).getTtl(config.cacheTtlMinutes);
	const [elidedTokens, unbilled] = [Math.round(getElidedTokenTotal(account)), getUnbilledCostTotals(account)];
	return {
		type: "context-diet-status",
		version: 1,
		summary: getSummaryLines(context, pausedBy),
		model: profile.key,
		billed: isBilled(profile),
		requests,
		...paid,
		savedPct: toPercent(paid.saved, paid.bill + paid.saved),
		listPrice: listed,
		...getSavingSplitData(account),
		unbilledSavedPct: unbilled ? 100 * getSavedRatio(unbilled) : null,
		keptOutTokens: elidedTokens,
		keptOutPct: toPercent(elidedTokens, plainTokens),
		refetches,
		compactionsAvoided,
		elided: {
			items: getElidedParts(context).length,
			foldedTurns: session.journal.getFoldedTurns().length,
			tokens: Math.round(getElidedTokens(context)),
		},
		breaksEvenIn: getBreakEvenRequests(context) ?? null,
		next: getNextStep(context, pausedBy),
		cache: { minutes, source },
		settings: config,
	};
}

function describeDetail(context: PlanningContext, isFull: boolean, width: number): string {
	const { session, profile, config } = context;
	const { journal, ledger, recovery, compactions } = session;
	const { calibrator } = profile;
	const refetchedTokens = calibrator.toTokens(sumBy(recovery.refetchResults, (part) => part.chars));
	const protections = getProtectedTools(context).map((tool) => ` · ${toSingleLine(tool, 40)} protected`);
	const lastPass = ledger.passes.accounts.at(-1);
	const droppedBlockCount = lastPass?.actual?.reasoningDropped;
	const settings = [
		formatOnOff(config.enabled),
		`preset ${config.preset}`,
		`mode ${config.mode}`,
		`keep ${config.keepTurns}`,
		`min ${config.minChars} chars`,
		`args ${config.elideArgs && recovery.hasCopiedPlaceholder ? "paused" : formatOnOff(config.elideArgs)}`,
	];
	const elidedText = `${pluralize(journal.getFoldedTurns().length, "turn")} folded since the last compaction · ${formatCount(getElidedTokenTotal(ledger.account))} tokens over all requests`;
	return formatRows(
		[
			getSavingSplitRow(ledger.account, getBillingType(profile)),
			lastPass && [
				"Last pass",
				describePass(lastPass) +
					(droppedBlockCount ? ` · the provider dropped ${pluralize(droppedBlockCount, "reasoning block")}` : ""),
			],
			(isFull || recovery.refetchResults.size > 0) && [
				"Re-fetched",
				`${pluralize(recovery.refetchResults.size, "time")} · ${formatCount(refetchedTokens)} tokens${protections.join("")}`,
			],
			...(isFull
				? getCompactionRows(context)
				: compactions.length > 0
					? [getCompactionCountRow(context, "Compaction", false)]
					: []),
			!isFull && config.preset !== DEFAULTS.preset && ["Preset", config.preset],
			isFull && ["Elided", elidedText],
			isFull && ["Settings", settings.join(" · ")],
			isFull && ["Cache", describeTtl(context)],
			isFull && [
				"Calibration",
				`${calibrator.charsPerToken.toFixed(2)} chars per token · ${pluralize(calibrator.sampleCount, "sample")}`,
			],
		],
		width,
	);
}

export function getCompactionRows(context: PlanningContext): [string, string][] {
	const { config } = context;
	const scheduler = config.compact ? `on above ${formatCount(getTriggerTokens(context, "idle"))} tokens` : "off";
	return [
		["Compaction", `safe ${formatOnOff(config.safeCompaction)} · scheduler ${scheduler}`],
		getCompactionCountRow(context, "", true),
	];
}

function getCompactionCountRow({ session }: PlanningContext, label: string, showsZeros: boolean): [string, string] {
	const { compactions, journal } = session;
	const restoredCount = sumBy(compactions, (compaction) => compaction.restored);
	const counts = [
		pluralize(compactions.length, "compaction"),
		`${compactions.filter(({ forced }) => forced).length} forced`,
		`${compactions.filter(({ entry }) => isOwnSummary(entry)).length} folded without a model`,
		`${pluralize(restoredCount, "fact")} restored`,
		`${pluralize(journal.trimmed.size, "output")} truncated to head and tail`,
	];
	return [label, counts.filter((text) => showsZeros || !text.startsWith("0 ")).join(" · ")];
}

/** Describes the cost of sending the unedited history. `fits` is false if it exceeds the context window. */
export function describeRestore(context: PlanningContext): { text: string; fits: boolean } {
	const { profile } = context;
	const restoredTokens = getElidedTokens(context);
	if (restoredTokens <= 0) return { text: "Nothing was elided, so the next request is unchanged.", fits: true };
	const promptTokens = getRequestTokens(context) + restoredTokens;
	const cost = isBilled(profile) ? `, up to ${formatDollars(getCost(profile, { prompt: promptTokens, read: 0 }))}` : "";
	const text = `The next request is sent unedited: ${formatCount(restoredTokens)} more tokens and one cache rewrite${cost}${describeWait(context)}.`;
	const { contextWindow } = profile.model;
	if (promptTokens <= contextWindow) return { text, fits: true };
	const warning = `At ${formatCount(promptTokens)} tokens it will not fit the ${formatCount(contextWindow)} window. Run /compact first, or turn the diet back on.`;
	return { text: `${text} ${warning}`, fits: false };
}

function describeTtl(context: PlanningContext): string {
	const { session, profile, config } = context;
	if (predictCache(context).isUncached)
		return `not detected: no hit in the last ${TUNING.cache.uncachedMissCount} requests`;
	const { minutes, source } = session.cache.getStats(profile).getTtl(config.cacheTtlMinutes);
	const durationText = Number.isFinite(minutes) ? `TTL ${Number(minutes.toFixed(1))} min` : "does not expire";
	return `${durationText}, ${TTL_SOURCE_TEXTS[source]}`;
}
