// Assigns the cost of each request to categories, from its payload and usage alone, so it works for any extension.
import type { Prefix } from "./caches.ts";
import type { PartKind } from "./format.ts";

const MAX_RECENT_AGE_TURNS = 25;
const LOG_START = "[Log of ";
const STUB_START = "[elided ";
const REPLY_KINDS: ReadonlySet<PartKind | undefined> = new Set(["assistant", "reasoning", "call"]);

/** The categories' JSON keys and headings, in display order. */
export const COST_CATEGORIES = {
	outputAndNewInput: "Output, and the first reading of anything",
	systemReads: "Reading the system prompt and tools",
	dialogueReads: "Reading the dialogue",
	recentResultReads: `Reading results of up to ${MAX_RECENT_AGE_TURNS} turns ago`,
	olderResultReads: "Reading older results",
	argumentReads: "Reading call arguments",
	reasoningReads: "Reading reasoning",
	logAndStubReads: "Reading logs and stubs",
	editRewrites: "Rewrites after the extension's edits",
	expiryRewritesAndWarms: "Rewrites after the cache expired, and warms",
	compaction: "Summaries, and rewrites after a compaction",
} as const;

export type CostCategory = keyof typeof COST_CATEGORIES;

const READ_CATEGORIES: Record<Exclude<PartKind, "result">, CostCategory> = {
	system: "systemReads",
	user: "dialogueReads",
	assistant: "dialogueReads",
	reasoning: "reasoningReads",
	call: "argumentReads",
};

/** The cost of the input that was read from the cache, of the remaining input, and of the output. */
export type RequestCost = Record<"cached" | "uncached" | "output", number>;

interface BilledTurn {
	request: Prefix[];
	cost: RequestCost;
	readTokens: number;
	/** The tokens of the previous turn's longest prefix that was still cached. */
	liveTokens: number;
	isCompacted: boolean;
}

export function mapCategories<Value>(getValue: (category: CostCategory) => Value): Record<CostCategory, Value> {
	const categories = Object.keys(COST_CATEGORIES) as CostCategory[];
	return Object.fromEntries(categories.map((category) => [category, getValue(category)])) as Record<
		CostCategory,
		Value
	>;
}

export class CostBreakdown {
	readonly costs: Record<CostCategory, number> = mapCategories(() => 0);

	/** The index of the turn that first sent each result, by the part's key. */
	private readonly firstTurnByResult = new Map<string, number>();
	private turnIndex = 0;
	private previousPromptTokens = 0;

	/** Adds a warming request or a summary request. */
	addSideRequest({ cached, uncached, output }: RequestCost, isWarm: boolean): void {
		this.costs[isWarm ? "expiryRewritesAndWarms" : "compaction"] += cached + uncached + output;
	}

	addTurn(turn: BilledTurn): void {
		this.costs.outputAndNewInput += turn.cost.output;
		this.addCachedInput(turn);
		this.addUncachedInput(turn);
		this.previousPromptTokens = turn.request.at(-1)?.end ?? 0;
		this.turnIndex++;
	}

	private addCachedInput({ request, cost, readTokens }: BilledTurn): void {
		let start = 0;
		for (const part of request) {
			// Uncached parts are classified too, which records the first turn of each result.
			const category = this.classifyRead(part);
			if (part.end <= readTokens) this.costs[category] += (cost.cached * (part.end - start)) / readTokens;
			start = part.end;
		}
	}

	private addUncachedInput({ request, cost, readTokens, liveTokens, isCompacted }: BilledTurn): void {
		const uncachedTokens = (request.at(-1)?.end ?? 0) - readTokens;
		const addTokens = (category: CostCategory, tokens: number): void => {
			if (tokens > 0) this.costs[category] += (cost.uncached * tokens) / uncachedTokens;
		};
		const rewrittenTokens = this.turnIndex === 0 ? 0 : Math.max(0, findNewInputOffset(request) - readTokens);
		// Tokens past `liveTokens` had expired, so they would have been rewritten without any edit.
		const hasExpired = liveTokens < this.previousPromptTokens;
		const editedTokens = hasExpired ? Math.min(rewrittenTokens, Math.max(0, liveTokens - readTokens)) : rewrittenTokens;
		addTokens("outputAndNewInput", uncachedTokens - rewrittenTokens);
		addTokens(isCompacted ? "compaction" : "editRewrites", editedTokens);
		addTokens(isCompacted ? "compaction" : "expiryRewritesAndWarms", rewrittenTokens - editedTokens);
	}

	private classifyRead({ kind, key, texts: [text] }: Prefix): CostCategory {
		if (text?.startsWith(STUB_START)) return "logAndStubReads";
		if (kind !== "result") return READ_CATEGORIES[kind];
		if (text?.startsWith(LOG_START)) return "logAndStubReads";
		const ageTurns = this.turnIndex - this.firstTurnByResult.getOrInsert(key, this.turnIndex);
		return ageTurns <= MAX_RECENT_AGE_TURNS ? "recentResultReads" : "olderResultReads";
	}
}

/** The token offset of the input that no earlier turn sent: the latest reply onwards, or else the last part. */
function findNewInputOffset(request: Prefix[]): number {
	const lastReplyIndex = request.findLastIndex(({ kind }) => REPLY_KINDS.has(kind));
	let index = lastReplyIndex < 0 ? request.length - 1 : lastReplyIndex;
	while (REPLY_KINDS.has(request[index - 1]?.kind)) index--;
	return request[index - 1]?.end ?? 0;
}
