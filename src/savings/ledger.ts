import type { AssistantMessage, Usage } from "@earendil-works/pi-ai";
import { didBreakCache, getWarmCost } from "../cache/cost-model.ts";
import type { RequestRecord } from "../cache/request-record.ts";
import { getUnpricedWeight, getWeights, isBilled, type ModelProfile } from "../models/model-profiles.ts";
import { createScaledPricer, getCost, getPromptTokens, isPriced, type TokenCounts } from "../models/pricing.ts";
import type { Journal } from "../session/journal.ts";
import type { Transcript } from "../session/transcript.ts";
import { sumBy } from "../utils/math.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import { Baseline } from "./baseline.ts";
import { OverheadCost } from "./overhead-cost.ts";
import { type PassAccount, PassLedger, type Saving } from "./pass-ledger.ts";
import { isColdStart, type SavingSource } from "./saving-split.ts";
import { type Account, addCostTotals, type CostCategory, createAccount, getBillingType } from "./usage-account.ts";

/** Usage measures a pass only where it is this many times the size of the new messages, which are estimated. */
const MIN_MEASURABLE_RATIO = 4;

const COST_SOURCES: Record<CostCategory, SavingSource> = {
	rewrites: "rewrites",
	"re-fetches": "refetches",
	warms: "extraWarms",
	summaries: "summariesAvoided",
	digests: "digests",
};

/** Compares all of a session's costs with what pi would have paid without the diet. */
export class Ledger {
	/** Its saving is net of all costs. */
	readonly account: Account = createAccount();
	/** The spending in each cost category, in the unit of its model's billing type. */
	readonly costs: Record<CostCategory, number> = { rewrites: 0, "re-fetches": 0, warms: 0, summaries: 0, digests: 0 };
	digestTokens = 0;
	readonly passes = new PassLedger();
	readonly overhead = new OverheadCost();
	/** The saving per tool. Each request's saving is allocated in proportion to the characters elided from each tool. */
	readonly byTool = new Map<string, Saving>();
	/** The last request as plain pi would have sent it. */
	baselineTokens: TokenCounts = { prompt: 0, read: 0 };

	private readonly transcript: ReadOnly<Transcript>;
	private readonly journal: ReadOnly<Journal>;
	private readonly baseline: Baseline;
	private lastRequest: RequestRecord | undefined;
	/** The cost of a compaction, pending until it is known whether a limit forced it. */
	private compactionCost: number | undefined;
	private isNextWarmOurs = false;

	constructor(transcript: ReadOnly<Transcript>, journal: ReadOnly<Journal>) {
		this.transcript = transcript;
		this.journal = journal;
		this.baseline = new Baseline(transcript, journal);
	}

	addPayment(dollars: number, profile: ModelProfile | undefined): void {
		if (dollars) addCostTotals(this.account, profile?.isSubscription ? "listed" : "paid", { bill: dollars });
	}

	observeRequest(request: RequestRecord): void {
		const { journal, account } = this;
		const { reply, profile, tokens: actual, changes } = request;
		if (actual.prompt === 0) return;
		this.observeCompactionCause(false);
		const { tokens: baselineTokens, summaryCost } = this.baseline.observeRequest(request);
		const priceTokens = isPriced(profile)
			? createScaledPricer(reply.usage, profile)
			: getCost.bind(undefined, getWeights(profile));
		if (!isPriced(profile)) addCostTotals(account, "weighed", { bill: priceTokens(actual) });
		else this.overhead.add(request, this.transcript.system.parts, priceTokens);
		const rewrite = this.settlePasses(request, priceTokens);
		if (changes.refetches.length > 0) this.chargeRefetches(changes.refetches.length, baselineTokens.read, priceTokens);
		const saved = priceTokens(baselineTokens) - priceTokens(actual);
		const elidedTokens = baselineTokens.prompt - actual.prompt;
		const refetchedTokens = Math.min(
			actual.prompt - actual.read,
			sumBy(changes.refetches, (part) => part.chars) / request.charsPerToken,
		);
		const refetchCost =
			refetchedTokens && priceTokens(actual) - priceTokens({ ...actual, prompt: actual.prompt - refetchedTokens });
		const source =
			summaryCost === undefined ? this.getSavingSource(request, baselineTokens, rewrite.tokens) : "summariesAvoided";
		this.creditSaving(profile, source, saved + (summaryCost ?? 0) + rewrite.cost + refetchCost);
		this.creditSaving(profile, "rewrites", -rewrite.cost);
		this.creditSaving(profile, "refetches", -refetchCost);
		this.passes.addEarnings({ tokens: elidedTokens });
		account.requests++;
		account.sentTokens += actual.prompt;
		account.readTokens += actual.read;
		account.plainTokens += baselineTokens.prompt;
		account.refetches += changes.refetches.length;
		if (summaryCost !== undefined) account.compactionsAvoided++;
		const totalElidedChars = journal.getElidedChars() || 1;
		for (const [tool, chars] of journal.elidedCharsByTool) {
			addSaving(
				this.byTool,
				tool,
				isPriced(profile) ? (saved * chars) / totalElidedChars : 0,
				(elidedTokens * chars) / totalElidedChars,
			);
		}
		this.lastRequest = request;
		this.baselineTokens = baselineTokens;
		this.isNextWarmOurs = false;
	}

	/**
	 * Records a pass that has just been added to the journal. The parts that it restores stop earning for earlier passes.
	 */
	observePass(pass: PassAccount, entryId: string | undefined): void {
		const { transcript, journal } = this;
		const getRemainingShare = ({ action }: PassAccount): number => {
			const parts = action.type === "pass" ? action.edits.flatMap(({ id }) => transcript.findPart(id) ?? []) : [];
			const chars = sumBy(parts, (part) => part.chars);
			return chars > 0 ? sumBy(parts, (part) => (journal.edits.has(part) ? part.chars : 0)) / chars : 1;
		};
		if (pass.savedChars < 0) this.passes.reduceWeights(getRemainingShare);
		this.passes.add(pass, entryId);
	}

	observeDigest(usage: Usage): void {
		this.chargeCost("digests", usage.cost.total);
		this.digestTokens += getPromptTokens(usage) + usage.output;
	}

	/** A warm repeats the last request, so one that plain pi would have sent too saves the same tokens. */
	observeWarm(dollars: number, time: number): void {
		const { profile, tokens } = this.lastRequest ?? {};
		if (this.isNextWarmOurs) this.chargeCost("warms", dollars);
		else if (profile && tokens) {
			this.creditSaving(
				profile,
				"warmsAvoided",
				getWarmCost(profile, this.baselineTokens.prompt) - getWarmCost(profile, tokens.prompt),
			);
		}
		this.baseline.observeWarm(time, this.isNextWarmOurs ? "ours" : "both");
		this.isNextWarmOurs = false;
	}

	/** Records that only this extension is about to warm, or that only plain pi would have warmed at `time`. */
	observeOneSidedWarm(sender: "ours" | "plain", time: number): void {
		const profile = this.lastRequest?.profile;
		this.isNextWarmOurs = sender === "ours";
		if (sender === "ours" || !profile) return;
		this.creditSaving(profile, "warmsAvoided", getWarmCost(profile, this.baselineTokens.prompt));
		this.baseline.observeWarm(time, "plain");
	}

	observeCompaction(usage: Usage | undefined): void {
		const weight = getUnpricedWeight(usage, this.lastRequest?.profile);
		addCostTotals(this.account, "weighed", { bill: weight });
		this.compactionCost = (this.compactionCost ?? 0) + (weight || usage?.cost?.total || 0);
	}

	/** A summary without a model costs no request, and the baseline continues until its own compaction. */
	observeOwnSummary(): void {
		this.baseline.observeOwnSummary();
	}

	observeCompactionCause(isForced: boolean): void {
		const cost = this.compactionCost;
		const profile = this.lastRequest?.profile;
		this.compactionCost = undefined;
		if (cost === undefined) return;
		const baselineCost = this.baseline.observeCompaction(profile, isForced, cost);
		if (baselineCost === undefined) this.account.compactionsAvoided--;
		this.chargeCost("summaries", cost - (baselineCost ?? 0));
	}

	/** The source of the price difference between `request` and `baselineTokens`, apart from rewrites and re-fetches. */
	private getSavingSource(request: RequestRecord, baselineTokens: TokenCounts, rewrittenTokens: number): SavingSource {
		const { tokens, prediction, changes } = request;
		if (prediction.isUncached) return "readsAvoided";
		if (isColdStart(request, baselineTokens, this.baselineTokens.prompt)) return "smallerColdStarts";
		if (rewrittenTokens > 0 || !isColdStart(request, tokens, this.lastRequest?.tokens.prompt ?? 0))
			return "readsAvoided";
		return changes.isCompacted ? "summariesAvoided" : "smallerColdStarts";
	}

	/** Without the diet, the last request's answer would not have been needed, nor its prompt sent once more. */
	private chargeRefetches(
		refetchCount: number,
		baselineReadTokens: number,
		priceTokens: (tokens: TokenCounts) => number,
	): void {
		const { prompt, output } = this.baselineTokens;
		const callCount = sumBy(this.lastRequest?.reply.content ?? [], (block) => (block.type === "toolCall" ? 1 : 0));
		this.chargeCost(
			"re-fetches",
			(refetchCount / Math.max(refetchCount, callCount)) *
				priceTokens({ prompt, read: Math.min(prompt, baselineReadTokens), output }),
		);
	}

	/**
	 * Sets the actual size and cost of the passes that `request` is the first to include. The rewrite is charged to a
	 * summary if there is one, and otherwise to the pass with the largest estimated rewrite. Returns its size and cost.
	 */
	private settlePasses(
		request: RequestRecord,
		priceTokens: (tokens: TokenCounts) => number,
	): { tokens: number; cost: number } {
		const { tokens: actual, charsPerToken, surplus = 0, prediction, profile, reply, indexedReply } = request;
		const { unsettled } = this.passes;
		const savedChars = sumBy(unsettled, (pass) => pass.savedChars);
		const newChars =
			this.journal.getSentChars(indexedReply.index) -
			this.journal.getSentChars(this.lastRequest?.indexedReply.index ?? 0);
		const summaryPass = unsettled.find(({ action }) => action.type === "fold");
		const discardedFrom = summaryPass ? undefined : prediction.discardedFromIndex;
		const uncachedChars =
			discardedFrom === undefined
				? newChars
				: this.journal.getSentChars(indexedReply.index) - this.journal.getSentChars(discardedFrom);
		const readableTokens = Math.min(
			actual.prompt - uncachedChars / charsPerToken,
			(!summaryPass && prediction.cachedTokens) || actual.prompt,
		);
		const hasBrokenCache = summaryPass
			? !prediction.hasExpired
			: request.changes.rewrite && discardedFrom !== 0 && didBreakCache(request);
		const rewrittenTokens = hasBrokenCache ? Math.max(0, readableTokens - actual.read) : 0;
		const rewriteCost =
			rewrittenTokens && priceTokens(actual) - priceTokens({ ...actual, read: actual.read + rewrittenTokens });
		const getEstimatedRewriteTokens = ({ action }: PassAccount): number =>
			(action.type === "pass" && action.quote?.rewritten) || 0;
		const chargedPass =
			summaryPass ?? unsettled.toSorted((a, b) => getEstimatedRewriteTokens(b) - getEstimatedRewriteTokens(a))[0];
		const errorTokensPerChar =
			Math.abs(savedChars) >= MIN_MEASURABLE_RATIO * newChars && savedChars ? surplus / savedChars : 0;
		this.passes.addRequest((pass) => ({
			tokens: Math.round(
				pass.action.type === "fold"
					? actual.prompt - pass.action.tokensBefore
					: pass.savedChars * (errorTokensPerChar - 1 / charsPerToken),
			),
			rewritten: pass === chargedPass ? Math.round(rewrittenTokens) : 0,
			...(isBilled(profile) && { dollars: pass === chargedPass ? rewriteCost : 0 }),
			reasoningDropped: pass === chargedPass ? countDroppedReasoning(reply) : 0,
		}));
		if (!summaryPass) this.costs.rewrites += rewriteCost;
		if (isPriced(profile)) this.passes.addEarnings({ dollars: rewriteCost });
		return { tokens: rewrittenTokens, cost: rewriteCost };
	}

	private chargeCost(category: CostCategory, dollars: number): void {
		this.costs[category] += dollars;
		this.creditSaving(this.lastRequest?.profile, COST_SOURCES[category], -dollars);
	}

	private creditSaving(profile: ModelProfile | undefined, source: SavingSource, saved: number): void {
		if (saved === 0) return;
		const billingType = profile ? getBillingType(profile) : "paid";
		addCostTotals(this.account, billingType, { saved });
		this.account.savedBySource[billingType][source] += saved;
		if (billingType !== "weighed") this.passes.addEarnings({ dollars: saved });
	}
}

export function addSaving(savings: Map<string, Saving>, name: string, dollars: number, tokens: number): void {
	const saving = savings.getOrInsertComputed(name, () => ({ dollars: 0, tokens: 0 }));
	saving.dollars += dollars;
	saving.tokens += tokens;
}

/** The number of reasoning blocks that the provider reports having dropped from a request. */
function countDroppedReasoning({ diagnostics = [] }: AssistantMessage): number {
	return sumBy(diagnostics, ({ type, details }) =>
		type.endsWith("_input_transformations") && Array.isArray(details?.transformations)
			? details.transformations.length
			: 0,
	);
}
