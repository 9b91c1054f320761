import type { RequestRecord } from "../cache/request-record.ts";
import type { TokenCounts } from "../models/pricing.ts";
import type { PromptPart } from "../session/system-prompt.ts";
import { sumBy } from "../utils/math.ts";

/** Accumulates the cost of the system prompt and the tools, for each of their versions. */
export class OverheadCost {
	private readonly dollarsByPrompt = new Map<readonly PromptPart[], number>();

	/** The overhead is at the start of a request, so any cache read covers it first. */
	add(
		{ overhead = 0, tokens }: RequestRecord,
		parts: readonly PromptPart[],
		priceTokens: (tokens: TokenCounts) => number,
	): void {
		const cost = priceTokens({ prompt: overhead, read: Math.min(overhead, tokens.read) });
		this.dollarsByPrompt.set(parts, (this.dollarsByPrompt.get(parts) ?? 0) + cost);
	}

	/**
	 * The cost of the parts that satisfy `isCounted`. `fallbackParts` is used where the branch does not record the
	 * prompt.
	 */
	getCost(isCounted: (part: PromptPart) => boolean, fallbackParts: readonly PromptPart[]): number {
		return sumBy(this.dollarsByPrompt, ([recordedParts, dollars]) => {
			const parts = recordedParts.length > 0 ? recordedParts : fallbackParts;
			return (
				(dollars * sumBy(parts.filter(isCounted), ({ chars }) => chars)) / (sumBy(parts, ({ chars }) => chars) || 1)
			);
		});
	}
}
