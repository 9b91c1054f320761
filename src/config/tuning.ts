// Every number that was chosen by simulation. Facts about providers are in models/providers.ts.
// `npm run simulate -- --tuning '{"payback":{"leadFactor":2}}'` overrides any of them.

const VALUES = {
	/**
	 * `penaltyRequests` is what a lost line is worth beyond its re-fetch, in typical requests. The rest are lower limits,
	 * since an agent also needs text that it never quotes: on the turns for which text stays whole after its last use, during and after its run, on
	 * the age at which a turn of the current run is folded, and on the age up to which a log lists a call.
	 */
	presets: {
		conservative: { penaltyRequests: 55, minTurns: 10, minTurnsAfterRun: 6, minFoldTurns: 20, minListedTurns: 200 },
		balanced: { penaltyRequests: 11, minTurns: 5, minTurnsAfterRun: 3, minFoldTurns: 8, minListedTurns: 60 },
		aggressive: { penaltyRequests: 0.4, minTurns: 3, minTurnsAfterRun: 1, minFoldTurns: 5, minListedTurns: 30 },
	},
	/** The logarithm of a text's need rate is `base`, plus the weight of its kind, plus its other weighted features. From `npm run fit-retention`. */
	need: {
		base: -5.95,
		otherOutput: -3.11,
		search: -1.14,
		fileView: -0.6,
		edit: 0.05,
		write: -0.27,
		script: -0.88,
		logUniqueLines: 0.87,
		earlierRun: -0.5,
	},
	/** The need rates of a log's contents, from the same script. */
	logNeed: { callSymbols: 0.043, outputSymbols: 0.007, repeatedLines: 0.015, line: 0.0078 },
	retention: {
		/** The unit of the penalty is a cache read of this size, so a preset means about the same at any prices. */
		typicalPromptTokens: 100_000,
		/** Where reads are cheaper than this, or free, text still fills the window and slows generation. */
		maxWriteToReadRatio: 30,
		/** The size of what a pass rewrites, in turns of growth. It sets the expected interval between passes. */
		rewrittenTurns: 10,
		maxHorizonTurns: 80,
		/** The minimum for a result that fetched elided text again. */
		turnsAfterRefetch: 15,
	},
	/** When a pass on a warm cache pays for its rewrite. */
	payback: {
		/** The smallest share of the request that a pass removes: in general, and where it invalidates reasoning. */
		minShare: 0.03,
		minShareWhenBound: 0.1,
		/** Waiting also lengthens the rewrite, so the horizon is this multiple of the turns that the text has been stale. */
		leadFactor: 1.5,
		/** The remaining turns of a session, as shares of its length plus `priorTurns`: in most cases, and on average. */
		likelyRemainingShare: 0.25,
		meanRemainingShare: 1,
		priorTurns: 25,
		/** The share of the bill that may be risked before anything has been saved. */
		riskBudgetRatio: 0.03,
	},
	/** The limit on optional spending. The promise is 10%, and the remainder covers estimation errors and re-fetches. */
	risk: {
		maxLossRatio: 0.08,
		/** The share of one re-fetch of its largest part that a pass leaves in the budget. */
		refetchReserve: 0.5,
		/** A session can only end where a run does, and most runs end within `shortRunTurns`. */
		maxLossRatioInShortRun: 0.06,
		shortRunTurns: 20,
	},
	warming: {
		/** The weight of the prior distribution of pauses, in observed pauses. */
		priorPauseCount: 2,
		/** The exponent of its Pareto tail. At 0.6, a third of idle users return before their pause has doubled. */
		tailExponent: 0.6,
		/** The share of the bill that may go on extra warms before anything has been saved. */
		riskBudgetRatio: 0.02,
	},
	/** Passes that free tokens in a nearly full window. Shares are of the tokens available for messages. */
	window: {
		targetFreeShare: 0.75,
		/** A pass that frees less would recur too soon. */
		minFreeShare: 0.1,
		/** If less than this is free after a compaction, only the last turn stays whole. */
		minFreeShareAfterCompaction: 0.7,
		/** From this share of the summariser's limit, a pass would postpone the compaction only briefly. */
		nearLimitShare: 0.8,
		/** A pass runs if `lookaheadTurns` would reach pi's threshold, and the request is within `lookaheadShare` of it. */
		lookaheadTurns: 2,
		lookaheadShare: 0.25,
		growthSampleTurns: 20,
		/** A pass brings images and bytes down to this share of the model's limit. */
		inputLimitTargetShare: 0.7,
		/** The share of a learned context size that is left for the reply and for estimation errors. */
		replyShare: 0.15,
	},
	/** A summary without a model. Shares are of the tokens that are free after the compaction. */
	summary: { maxTokens: 10_000, maxFreeShare: 0.5, linesFreeShare: 0.06, minLineTokens: 500 },
	log: {
		/** The limits on all listed lines of a request. */
		maxChars: 50_000,
		maxWindowShare: 0.04,
		/** How overdue the contents beyond those limits count as. */
		excessOverdueTurns: 25,
		/** For one call. More than this is a new version of a file, rather than a reused snippet. */
		maxRepeatedLines: 40,
		/** What a turn that stays between two logs adds to them: a header and an anchor call. */
		splitChars: 300,
		/** A result of up to this length is shown as it is, since a placeholder with an excerpt would be no shorter. */
		maxVerbatimChars: 100,
		maxVerbatimFailureChars: 300,
	},
	symbols: {
		/** The limits on one part's symbols. `maxShare` is of the text that they stand for. */
		maxShare: 0.3,
		maxChars: 6000,
		minLineChars: 60,
		/** The share of the log's budget that the symbols of one pass may take. */
		maxLogShare: 0.5,
		/** The size of symbols and excerpt that the planner assumes before it has built them. */
		estimatedShare: 0.1,
		estimatedMaxChars: 200,
		estimatedLabelChars: 100,
		estimatedCallChars: 150,
	},
	/** Re-fetches of elided text. */
	recovery: {
		/** A tool's rate is taken over at least this many elided results. */
		minSampleCount: 5,
		halfLifeTurns: 40,
		/** `burstRefetchCount` within `burstTurns` suspend elision, until a prompt follows `quietTurns` without one. */
		burstRefetchCount: 3,
		burstTurns: 6,
		quietTurns: 10,
		priorElisionsPerRefetch: 50,
		/** Need rates scale with the session's re-fetch rate, relative to the prior, to this power. */
		needExponent: 0.5,
		/** The tokens that the model writes for a re-fetch, and the requests that then carry its result. */
		refetchOutputTokens: 100,
		refetchCarriedTurns: 20,
	},
	/** Learning a cache's TTL from the requests that follow a pause. */
	ttl: {
		defaultMinutes: 60,
		/** A hit after a pause suggests a TTL of this multiple of the pause. */
		headroomFactor: 1.5,
		/** Breaking a warm cache costs more than missing a cold start, so one hit outweighs this many misses. */
		hitWeight: 2,
		/** A single miss cannot shorten the stated TTL by more than this factor. */
		maxCutFactor: 12,
		maxSampleCount: 24,
		/** Where input costs `expensiveMissRatio` reads, the cache is probably on disk and may last `expensiveMissMinutes`. */
		expensiveMissRatio: 20,
		expensiveMissMinutes: 720,
	},
	/** Learning how a route's cache behaves. */
	cache: {
		/** A priced model with this many consecutive misses has no cache. */
		uncachedMissCount: 10,
		/** A prefix counts as read from this share of its estimated size. */
		minReadShare: 0.7,
		/** Estimates are discounted once `shortfallCount` of the last `accuracySampleCount` delivered less than half. */
		shortfallCount: 2,
		accuracySampleCount: 4,
		/** The miss rate starts as if this many requests had hit. */
		priorHitCount: 20,
		priorHitCountAtPrompts: 2,
	},
};

export type Tuning = typeof VALUES;

export const TUNING: { readonly [Group in keyof Tuning]: Readonly<Tuning[Group]> } = VALUES;
