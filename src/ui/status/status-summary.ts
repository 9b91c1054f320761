// The summary lines at the top of `/context-diet status`.

import { getRequestTokens } from "../../cache/cache-context.ts";
import { getReadCost } from "../../cache/session-costs.ts";
import { TUNING } from "../../config/tuning.ts";
import { findDueCandidates, sumCandidateTokens } from "../../elision/candidates.ts";
import { getOverrideChanges } from "../../elision/override-changes.ts";
import { describeReason } from "../../hooks/reasons.ts";
import { isLocal } from "../../models/model-profiles.ts";
import { decidePass, mayRewrite, type PassDecision, type WaitReason } from "../../planning/elision-planner.ts";
import type { PlanningContext } from "../../planning-context.ts";
import {
	type Account,
	type BillingType,
	type CostTotals,
	getBillingType,
	getElidedTokenTotal,
	getKnownCostTotals,
	getSavedRatio,
} from "../../savings/usage-account.ts";
import { isOwnSummary } from "../../session/session-entries.ts";
import { formatCount, formatDollars, formatPercent, pluralize } from "../../utils/format.ts";
import { getElidedParts } from "./items-text.ts";
import { getElidedTokens } from "./pass-text.ts";

export interface NextStep {
	reason: PassDecision["reason"];
	/** Whether the next request makes a pass. `items` and `tokens` count the stale parts that it elides or that wait. */
	passes: boolean;
	items: number;
	tokens: number;
}

const WAIT_TEXTS: Record<Exclude<WaitReason, "paused" | "nothing stale">, string> = {
	"refusing model": "only after /context-diet now, because this model rejected an edited request",
	"bound reasoning": "at your next prompt, if cost-effective",
	"warm cache": "once the cache expires, at no extra cost",
	"no payback": "once the saving exceeds the rewrite cost",
	batching: `within ${TUNING.cache.uncachedMissCount} requests`,
};

export function getNextStep(context: PlanningContext, pausedBy: string | undefined): NextStep {
	const { reason, candidates } = decidePass(context, pausedBy ? "hold" : "edit");
	const dueCandidates = candidates ?? (reason === "paused" ? [] : findDueCandidates(context));
	return {
		reason,
		passes: candidates !== undefined,
		items: dueCandidates.length,
		tokens: Math.round(sumCandidateTokens(dueCandidates, context)),
	};
}

export function getSummaryLines(context: PlanningContext, pausedBy: string | undefined): string[] {
	const { session, profile } = context;
	const lastCompaction = session.compactions.at(-1);
	const elidedCount = getElidedParts(context).length;
	return [
		describeSaving(session.ledger.account, getBillingType(profile)),
		elidedCount > 0
			? `Eliding ${pluralize(elidedCount, "old item")} (${formatCount(getElidedTokens(context))} tokens), which the model can recall.`
			: lastCompaction && isOwnSummary(lastCompaction.entry)
				? "Older turns are folded into a log, which the model can search and recall."
				: "Nothing is currently elided.",
		describeNextStep(context, pausedBy),
	];
}

/**
 * Returns the requests needed to recover a net loss against plain pi: null if a request saves nothing, and undefined if
 * there is no loss.
 */
export function getBreakEvenRequests(context: PlanningContext): number | null | undefined {
	const { ledger, lastRequest } = context.session;
	const billingType = getBillingType(context.profile);
	const money = getKnownCostTotals(ledger.account, billingType);
	if (!money || money.saved >= 0 || isNegligible(money, billingType)) return undefined;
	const promptTokens = getRequestTokens(context);
	const savedTokens = ledger.baselineTokens.prompt - (lastRequest?.tokens.prompt ?? 0);
	const savingPerRequest = getReadCost(context, promptTokens + savedTokens) - getReadCost(context, promptTokens);
	return savingPerRequest > 0 && savedTokens >= 1 ? Math.ceil(-money.saved / savingPerRequest) : null;
}

export function getBreakEvenLines(context: PlanningContext): string[] {
	const requestCount = getBreakEvenRequests(context);
	if (requestCount === undefined) return [];
	if (requestCount) return [`It breaks even in about ${pluralize(requestCount, "request")}.`];
	return [
		`It breaks even only once ${isLocal(context.profile) ? "a summary has been avoided" : "a pass has elided more"}.`,
	];
}

/** True if the saving is below 0.0005: in dollars for "paid", and otherwise as a ratio. */
export function isNegligible(money: CostTotals, billingType: BillingType): boolean {
	return Math.abs(billingType === "paid" ? money.saved : getSavedRatio(money)) < 0.0005;
}

/**
 * Describes the saving in dollars if billed per token, and otherwise as a percentage of list prices or weighted tokens.
 */
function describeSaving(account: Account, billingType: BillingType): string {
	const money = getKnownCostTotals(account, billingType);
	const elidedTokens = getElidedTokenTotal(account);
	const avoidedText =
		account.compactionsAvoided > 0 ? `, and avoided ${pluralize(account.compactionsAvoided, "compaction")}` : "";
	if (!money) {
		const sentText = `Sent ${formatCount(Math.abs(elidedTokens))} ${elidedTokens < 0 ? "more" : "fewer"} tokens so far${avoidedText}.`;
		return Math.abs(elidedTokens) < 1 && !avoidedText ? "Saved nothing yet." : sentText;
	}
	const { bill, saved } = money;
	const percentText = formatPercent(Math.abs(saved), bill + saved);
	if (isNegligible(money, billingType)) return "Saved nothing yet.";
	if (billingType === "paid") {
		return saved > 0
			? `Saved ${formatDollars(saved)} so far, ${percentText} of the cost without the diet.`
			: `Cost ${formatDollars(-saved)} so far, ${percentText} more than without the diet.`;
	}
	const basis = billingType === "listed" ? "at list prices" : "by estimate";
	return `${saved > 0 ? `Saved ${percentText}` : `Cost ${percentText} more than without the diet`} so far, ${basis}${avoidedText}.`;
}

function describeNextStep(context: PlanningContext, pausedBy: string | undefined): string {
	if (pausedBy) return `Elision is paused because ${pausedBy}.`;
	const overrideCount = getOverrideChanges(context).size;
	const timingText = mayRewrite(context) ? "with the next request" : "at your next prompt";
	if (overrideCount > 0) return `Next: your changes to ${pluralize(overrideCount, "item")} are applied ${timingText}.`;
	const { reason, passes, items: partCount, tokens } = getNextStep(context, undefined);
	const undoneCount = [...context.session.journal.overrides.undone].filter((part) =>
		context.session.transcript.isLive(part),
	).length;
	if (partCount === 0 && undoneCount > 0)
		return `Next: nothing to elide. Undo keeps ${pluralize(undoneCount, "item")} in full until /context-diet now.`;
	if (partCount === 0 || (tokens === 0 && !passes)) return "Next: nothing to elide until output becomes stale.";
	const staleText = `Next: elide ${formatCount(tokens)} stale tokens`;
	if (passes) return `${staleText} ${timingText} (${describeReason(reason)}).`;
	const { profile } = context;
	if (reason !== "bound reasoning" && reason !== "refusing model" && isLocal(profile))
		return `${staleText} when the context window is nearly full.`;
	return `${staleText} ${Object.entries(WAIT_TEXTS).find(([key]) => key === reason)?.[1]}.`;
}
