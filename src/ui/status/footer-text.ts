import { predictCache } from "../../cache/cache-context.ts";
import { getWriteCost } from "../../cache/session-costs.ts";
import { getTriggerTokens } from "../../compaction/compaction-scheduler.ts";
import { findDueCandidates, getNextRequestTokens, sumCandidateTokens } from "../../elision/candidates.ts";
import type { Activity } from "../../hooks/runtime.ts";
import { isBilled } from "../../models/model-profiles.ts";
import type { PlanningContext } from "../../planning-context.ts";
import { getBillingType, getKnownCostTotals, getSavedRatio } from "../../savings/usage-account.ts";
import { formatCount, formatDollars, formatPercent } from "../../utils/format.ts";
import type { Colorize } from "../../utils/layout.ts";
import { MINUTE_MS } from "../../utils/math.ts";
import { getElidedTokens } from "./pass-text.ts";
import { isNegligible } from "./status-summary.ts";
import { getThinkingTokens } from "./thinking-text.ts";

const SPINNER_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
/** The fractions of the compaction trigger at which the progress text gets the warning and error colours. */
const WARNING_RATIO = 0.7;
const ERROR_RATIO = 0.9;

/** If `isNarrow`, the cost of a miss is omitted, since other extensions' statuses share the line. */
export function formatFooter(
	context: PlanningContext,
	activity: Activity,
	spinnerFrame: number,
	paint: Colorize,
	isNarrow: boolean,
): string | undefined {
	const { session, config } = context;
	if (!config.showStatus) return undefined;
	const refetchCount = session.recovery.refetchResults.size;
	const fields = [
		config.enabled ? `🥗 ${formatSaving(context, paint)}` : "🥗 off",
		refetchCount > 0 && `· ${refetchCount} re-fetched`,
		config.enabled && config.mode === "always" && paint("warning", "⚠ mode always"),
		config.compact &&
			(activity.isCompacting ? paint("accent", "compacting…") : formatCompactionProgress(context, paint)),
		config.enabled &&
			(config.thinking || config.thinkingDrop) &&
			formatThinking(context, activity.isDigesting ? spinnerFrame : undefined),
		activity.isIdle && formatCacheStatus(context, isNarrow),
	];
	return fields.filter(Boolean).join(" ");
}

/** Returns the remaining TTL, rounded up to minutes or hours, and the milliseconds until that `text` changes. */
export function getRemainingTtl(context: PlanningContext): { text: string; changesIn: number } | "cold" | undefined {
	const { session, profile, config } = context;
	const stats = session.cache.getStats(profile);
	const { coldCause, idleMinutes, isUncached } = predictCache(context);
	const remainingMinutes = stats.getTtl(config.cacheTtlMinutes).minutes - idleMinutes;
	const hasCache =
		session.lastRequest && !isUncached && (stats.hasHit || session.lastRequest.reply.usage.cacheWrite > 0);
	if (coldCause && !isUncached) return "cold";
	if (!hasCache || remainingMinutes === Number.POSITIVE_INFINITY) return undefined;
	if (remainingMinutes <= 0) return "cold";
	const [unit, unitMinutes] = remainingMinutes > 60 ? ["h", 60] : ["m", 1];
	return {
		text: `${Math.ceil(remainingMinutes / unitMinutes)}${unit}`,
		changesIn: (remainingMinutes % unitMinutes || unitMinutes) * MINUTE_MS,
	};
}

/** Formats the net saving: in dollars if billed, otherwise as a percentage, or in tokens if no cost is known. */
function formatSaving(context: PlanningContext, paint: Colorize): string {
	const billingType = getBillingType(context.profile);
	const money = getKnownCostTotals(context.session.ledger.account, billingType);
	if (!money && getElidedTokens(context) > 0) return `${formatCount(getElidedTokens(context))} tokens elided`;
	if (!money || isNegligible(money, billingType)) return "nothing saved yet";
	const percentText = formatPercent(getSavedRatio(money), 1, Math.abs(getSavedRatio(money)) < 0.01 ? 1 : 0);
	const text = billingType === "paid" ? `saved ${formatDollars(money.saved)} (${percentText})` : `saved ${percentText}`;
	return money.saved < 0 ? paint("warning", text) : text;
}

/** A cold start allows a free pass, so the cost of a cache miss excludes stale tokens. */
function formatCacheStatus(context: PlanningContext, isNarrow: boolean): string | undefined {
	const timeLeft = getRemainingTtl(context);
	const { enabled } = context.config;
	// If the diet was just turned off, the next request misses the cache regardless of the TTL.
	if (!timeLeft || (!enabled && getElidedTokens(context) > 0)) return undefined;
	const expiryText = timeLeft === "cold" ? "· cache expired" : `· cache expires in ${timeLeft.text}`;
	if (isNarrow) return expiryText;
	const coldContext = { ...context, now: Number.POSITIVE_INFINITY };
	const staleTokens = enabled ? sumCandidateTokens(findDueCandidates(coldContext), coldContext) : 0;
	const promptTokens = Math.max(0, getNextRequestTokens(context) - staleTokens);
	const price = isBilled(context.profile)
		? formatDollars(getWriteCost(context, promptTokens))
		: `${formatCount(promptTokens)} tokens`;
	return `${expiryText} (miss ~${price})`;
}

function formatCompactionProgress(context: PlanningContext, paint: Colorize): string {
	const { contextWindow } = context.profile.model;
	const [tokens, triggerTokens] = [getNextRequestTokens(context), getTriggerTokens(context, "idle")];
	const text = `context ${Math.round((100 * tokens) / contextWindow)}%, compacts at ${Math.round((100 * triggerTokens) / contextWindow)}%`;
	const color =
		tokens >= ERROR_RATIO * triggerTokens ? "error" : tokens >= WARNING_RATIO * triggerTokens ? "warning" : "success";
	return `· ${context.config.progressColor ? paint(color, text) : text}`;
}

function formatThinking(context: PlanningContext, digestFrame: number | undefined): string {
	const { saved, raw, spent } = getThinkingTokens(context);
	const spinner = digestFrame === undefined ? "" : ` ${SPINNER_FRAMES[digestFrame % SPINNER_FRAMES.length]}`;
	return `· reasoning ${formatCount(-saved)} of ${formatCount(raw)} tokens${spent > 0 ? `, ${formatCount(spent)} spent` : ""}${spinner}`;
}
