// Splits usage by token type.
import type { Usage } from "@earendil-works/pi-ai";

export const TOKEN_TYPES = ["input", "output", "cacheRead", "cacheWrite"] as const;
export type TokenType = (typeof TOKEN_TYPES)[number];

/** Dollars or tokens. `other` is the part of a bill that its usage does not itemize. */
export type TokenSplit = Record<TokenType | "other", number>;

/** Token counts, dollars paid, and a subscription's dollars at list prices. */
export type UsageSplit = Record<"tokens" | "paid" | "listed", TokenSplit>;

export function createUsageSplit(): UsageSplit {
	const createTokenSplit = (): TokenSplit => ({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0, other: 0 });
	return { tokens: createTokenSplit(), paid: createTokenSplit(), listed: createTokenSplit() };
}

export function addUsage(target: UsageSplit, usage: Usage, isSubscription: boolean | undefined): UsageSplit {
	const dollars = target[isSubscription ? "listed" : "paid"];
	let otherDollars = usage.cost?.total || 0;
	for (const type of TOKEN_TYPES) {
		const cost = Number(usage.cost?.[type]) || 0;
		target.tokens[type] += Number(usage[type]) || 0;
		dollars[type] += cost;
		otherDollars -= cost;
	}
	dollars.other += otherDollars;
	return target;
}

export function addTokenSplit(target: TokenSplit, addend: TokenSplit): TokenSplit {
	for (const type of TOKEN_TYPES) target[type] += addend[type];
	target.other += addend.other;
	return target;
}

export function addUsageSplit(target: UsageSplit, addend: UsageSplit): void {
	for (const unit of ["tokens", "paid", "listed"] as const) addTokenSplit(target[unit], addend[unit]);
}
