import type { CostEstimate, Pass } from "../session/journal-records.ts";

/** One pass, or one summary without a model (an action of type `fold`), which is stored as a compaction. */
export interface PassAccount {
	/** The ids of the parts for which this pass applied an undo. Undefined if there are none. */
	revertedIds?: ReadonlySet<string> | undefined;
	readonly reason: string;
	readonly turn: number;
	/** A pass's record, or the range of message indexes that the summary replaced. */
	readonly action: Pass | { type: "fold"; from: number; to: number; tokensBefore: number };
	/** The characters that the pass removed from requests. It does not apply to a summary. */
	readonly savedChars: number;
	/**
	 * The values that usage reported, in the form of a cost estimate. Undefined until a provider has counted a request
	 * with the pass.
	 */
	readonly actual?: CostEstimate & { reasoningDropped: number };
}

/** The dollars saved, and the tokens that requests did not include. */
export interface Saving {
	dollars: number;
	tokens: number;
}

/**
 * A pass's earnings up to its last change of `weight`, the value of `earningsPerToken` then, and its weight in tokens
 * for later earnings.
 */
interface EarningsShare {
	accrued: Saving;
	earningsPerTokenAtStart: Saving;
	weight: number;
}

const ZERO_SAVING: Saving = { dollars: 0, tokens: 0 };

/** Tracks the cost of each pass, and its share of the session's savings while its edits are in effect. */
export class PassLedger {
	readonly accounts: PassAccount[] = [];
	/** The passes that no counted request has included yet. */
	readonly unsettled: PassAccount[] = [];
	/** The size of what the passes since the last compaction elide, as far as usage has shown it. */
	counted = { chars: 0, tokens: 0 };

	private readonly passesByEntryId = new Map<string, PassAccount>();
	private readonly shares = new Map<PassAccount, EarningsShare>();
	private readonly activePasses = new Set<PassAccount>();
	private totalWeight = 0;
	/**
	 * The cumulative earnings per token of weight, so that recording a request takes constant time in the number of
	 * passes.
	 */
	private earningsPerToken = ZERO_SAVING;

	add(account: PassAccount, entryId: string | undefined): void {
		this.accounts.push(account);
		this.unsettled.push(account);
		if (entryId) this.passesByEntryId.set(entryId, account);
	}

	addCompaction(): void {
		this.reduceWeights(() => 0);
		this.counted = { chars: 0, tokens: 0 };
	}

	/** Records that edits have ended. `getRemainingShare` returns the share of a pass that is still in effect. */
	reduceWeights(getRemainingShare: (account: PassAccount) => number): void {
		for (const account of this.activePasses) {
			const weight = this.shares.get(account)?.weight ?? 0;
			this.setWeight(account, Math.min(weight, getRemainingShare(account) * -(account.actual?.tokens ?? 0)));
		}
	}

	/**
	 * Records a counted request. `measurePass` returns the actual values for each pass that the request was the first to
	 * include.
	 */
	addRequest(measurePass: (account: PassAccount) => NonNullable<PassAccount["actual"]>): void {
		for (const account of this.unsettled.splice(0)) {
			const { actual, action, savedChars } = Object.assign(account, { actual: measurePass(account) });
			this.setWeight(account, Math.max(0, -actual.tokens));
			const { chars, tokens } = this.counted;
			if (action.type === "pass") this.counted = { chars: chars + savedChars, tokens: tokens - actual.tokens };
		}
	}

	addEarnings({ dollars = 0, tokens = 0 }: Partial<Saving>): void {
		const { earningsPerToken, totalWeight } = this;
		if (totalWeight >= 1)
			this.earningsPerToken = {
				dollars: earningsPerToken.dollars + dollars / totalWeight,
				tokens: earningsPerToken.tokens + tokens / totalWeight,
			};
	}

	findByEntry(id: string): PassAccount | undefined {
		return this.passesByEntryId.get(id);
	}

	/** The earnings of `account`, before the cost of its own rewrite is subtracted. */
	getEarnings(account: PassAccount): Saving {
		const { accrued = ZERO_SAVING, earningsPerTokenAtStart = ZERO_SAVING, weight = 0 } = this.shares.get(account) ?? {};
		const getEarned = (unit: keyof Saving): number =>
			accrued[unit] + weight * (this.earningsPerToken[unit] - earningsPerTokenAtStart[unit]);
		return { dollars: getEarned("dollars"), tokens: getEarned("tokens") };
	}

	private setWeight(account: PassAccount, weight: number): void {
		this.totalWeight += weight - (this.shares.get(account)?.weight ?? 0);
		this.shares.set(account, {
			accrued: this.getEarnings(account),
			earningsPerTokenAtStart: this.earningsPerToken,
			weight,
		});
		this.activePasses[weight > 0 ? "add" : "delete"](account);
	}
}
