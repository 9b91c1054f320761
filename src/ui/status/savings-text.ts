// The status's split of the net saving by source.
import { formatSavingSources, type SavingSplit } from "../../savings/saving-split.ts";
import { type Account, type BillingType, getKnownCostTotals } from "../../savings/usage-account.ts";

/**
 * Returns a row for `formatRows`, in dollars for "paid" and otherwise in percent of plain pi's cost. Returns undefined
 * if the cost is unknown or every source rounds to zero.
 */
export function getSavingSplitRow(account: Account, billingType: BillingType): [string, string] | undefined {
	const totals = getKnownCostTotals(account, billingType);
	if (!totals) return undefined;
	const baselineCost = billingType === "paid" ? undefined : totals.bill + totals.saved;
	const sources = formatSavingSources(account.savedBySource[billingType], baselineCost);
	return sources.length > 0 ? ["Net saving", sources.join(" · ")] : undefined;
}

/** The status JSON's fields. `savedBySource` adds up to `saved`, and `listPriceSavedBySource` to `listPrice.saved`. */
export function getSavingSplitData({ savedBySource }: Account): Record<string, SavingSplit> {
	return { savedBySource: savedBySource.paid, listPriceSavedBySource: savedBySource.listed };
}
