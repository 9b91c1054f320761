import type { ModelProfile } from "../models/model-profiles.ts";
import { isPriced } from "../models/pricing.ts";
import { addSavingSplit, createSavingSplit, type SavingSplit } from "./saving-split.ts";

/** The categories of spending that plain pi would not have. */
export const COST_CATEGORIES = ["rewrites", "re-fetches", "warms", "summaries", "digests"] as const;
export type CostCategory = (typeof COST_CATEGORIES)[number];

const COUNTER_FIELDS = [
	"requests",
	"sentTokens",
	"readTokens",
	"plainTokens",
	"refetches",
	"compactionsAvoided",
] as const;

/**
 * The unit of a model's costs: dollars actually paid (`paid`), a subscription's list prices (`listed`) or, if pi has no
 * prices, weights that represent a vendor's typical price ratios or a local server's time (`weighed`).
 */
export const BILLING_TYPES = ["paid", "listed", "weighed"] as const;
export type BillingType = (typeof BILLING_TYPES)[number];

/** For one billing type: the cost of the requests (`bill`), and how much more plain pi's would have cost (`saved`). */
export interface CostTotals {
	readonly bill: number;
	readonly saved: number;
}

/**
 * Usage totals compared with plain pi's. Token counts are of prompts: as sent, as read from a cache, and as plain pi
 * would have sent them.
 */
export type Account = Record<(typeof COUNTER_FIELDS)[number], number> &
	Record<BillingType, CostTotals> & {
		/** For each billing type, the sources that add up to its `saved`. */
		savedBySource: Record<BillingType, SavingSplit>;
	};

export function createAccount(): Account {
	const tokens = { sentTokens: 0, readTokens: 0, plainTokens: 0 };
	const money = { paid: { bill: 0, saved: 0 }, listed: { bill: 0, saved: 0 }, weighed: { bill: 0, saved: 0 } };
	const savedBySource = { paid: createSavingSplit(), listed: createSavingSplit(), weighed: createSavingSplit() };
	return { savedBySource, requests: 0, refetches: 0, compactionsAvoided: 0, ...tokens, ...money };
}

export function addAccount(target: Account, addend: Account, sign = 1): Account {
	for (const field of COUNTER_FIELDS) target[field] += sign * addend[field];
	for (const billingType of BILLING_TYPES) {
		addSavingSplit(target.savedBySource[billingType], addend.savedBySource[billingType], sign);
		addCostTotals(target, billingType, {
			bill: sign * addend[billingType].bill,
			saved: sign * addend[billingType].saved,
		});
	}
	return target;
}

export function addCostTotals(
	target: Account,
	billingType: BillingType,
	{ bill = 0, saved = 0 }: Partial<CostTotals>,
): void {
	target[billingType] = { bill: target[billingType].bill + bill, saved: target[billingType].saved + saved };
}

/** The usage that `current` has accumulated since the snapshot `earlier`. */
export function subtractAccount(current: Account, earlier: Account): Account {
	return addAccount(addAccount(createAccount(), current), earlier, -1);
}

/** Paid and listed dollars together. */
export function getDollarTotals({ paid, listed }: Account): CostTotals {
	return { bill: paid.bill + listed.bill, saved: paid.saved + listed.saved };
}

export function getBillingType(profile: ModelProfile): BillingType {
	return !isPriced(profile) ? "weighed" : profile.isSubscription ? "listed" : "paid";
}

/** The totals of `account` on which decisions for `profile` are based. */
export function getCostTotalsForModel(account: Account, profile: ModelProfile): CostTotals {
	return isPriced(profile) ? getDollarTotals(account) : account.weighed;
}

/**
 * The totals for `billingType`, if they are known. A local server may cache without reporting it, and then the cost of
 * a rewrite is unknown.
 */
export function getKnownCostTotals(account: Account, billingType: BillingType): CostTotals | undefined {
	return account[billingType].bill > 0 && (billingType !== "weighed" || account.readTokens > 0)
		? account[billingType]
		: undefined;
}

/**
 * The totals for unbilled usage. `listed` and `weighed` have different units, so if both are known, this is the one
 * with the lower saved ratio.
 */
export function getUnbilledCostTotals(account: Account): CostTotals | undefined {
	const knownAmounts = [getKnownCostTotals(account, "listed"), getKnownCostTotals(account, "weighed")].filter(
		(money) => money !== undefined,
	);
	return knownAmounts.sort((a, b) => getSavedRatio(a) - getSavedRatio(b))[0];
}

/** A saving as a share of what plain pi would have cost. */
export function getSavedRatio({ bill, saved }: CostTotals): number {
	return bill + saved > 0 ? saved / (bill + saved) : 0;
}

export function getElidedTokenTotal({ plainTokens, sentTokens }: Account): number {
	return plainTokens - sentTokens;
}
