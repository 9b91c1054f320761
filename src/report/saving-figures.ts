// Derives every saving that the report prints, so that its sentences and its tables agree.
import {
	type Account,
	BILLING_TYPES,
	type BillingType,
	type CostTotals,
	getElidedTokenTotal,
	getKnownCostTotals,
} from "../savings/usage-account.ts";
import { formatCount, formatDollars, formatPercent } from "../utils/format.ts";

/** A saving in the unit of a billing type or, if no cost is known, in prompt tokens. */
export interface SavingFigure extends CostTotals {
	unit: BillingType | "tokens";
}

/** Returns one figure for each known billing type, paid usage first. It is empty if `account` has no requests. */
export function getSavingFigures(account: Account): SavingFigure[] {
	const figures = BILLING_TYPES.flatMap((unit) => {
		const totals = getKnownCostTotals(account, unit);
		return totals ? { unit, ...totals } : [];
	});
	if (figures.length > 0 || account.requests === 0) return figures;
	return [{ unit: "tokens", bill: account.sentTokens, saved: getElidedTokenTotal(account) }];
}

/** Such as `$0.80 (18.9%)`. Unbilled usage has no amount in dollars. */
export function formatSavingCell(figure: SavingFigure | undefined): string {
	if (!figure) return "–";
	const { unit, bill, saved } = figure;
	const percentText = formatPercent(saved, bill + saved);
	if (unit === "paid") return `${formatDollars(saved)} (${percentText})`;
	return unit === "tokens" ? `${formatCount(saved)} tokens` : `${percentText} ${unit === "listed" ? "list" : "est."}`;
}

/** A verb phrase in the past tense, such as `saved $0.80 (18.9%)`. `qualifier` precedes the amount. */
export function describeSaving({ unit, bill, saved }: SavingFigure, qualifier = ""): string {
	const percentText = formatPercent(Math.abs(saved), bill + saved);
	if (percentText === "0.0%") return "saved nothing";
	const amount = {
		paid: `${formatDollars(Math.abs(saved))} (${percentText})`,
		listed: `${percentText} at list prices`,
		weighed: `${percentText} of the estimated cost`,
		tokens: `${formatCount(Math.abs(saved))} prompt tokens (${percentText})`,
	}[unit];
	return `${saved < 0 ? "added" : "saved"} ${qualifier}${amount}`;
}
