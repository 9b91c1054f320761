import type { CompactionEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import { createPrefixEstimator, planBreakpoints } from "../cache/breakpoints.ts";
import { predictCache } from "../cache/cache-context.ts";
import { getCacheAfterPause, getWarmCost, inferCacheState, splitTokens } from "../cache/cost-model.ts";
import type { RequestRecord } from "../cache/request-record.ts";
import { getRefetchCost } from "../cache/session-costs.ts";
import { buildSummary } from "../compaction/summary-builder.ts";
import type { Config } from "../config/config-schema.ts";
import { TUNING } from "../config/tuning.ts";
import { findFirstPendingIndex, findImmediateCandidates } from "../elision/candidates.ts";
import { getUnpricedWeight, getWeights, type ModelProfile } from "../models/model-profiles.ts";
import { createScaledPricer, getCost, isPriced } from "../models/pricing.ts";
import { mayRewrite, planPass } from "../planning/elision-planner.ts";
import { decideWarming, wouldBaselineWarm } from "../planning/warming-arbiter.ts";
import type { PlanningContext } from "../planning-context.ts";
import { isFolding } from "../session/edit-kinds.ts";
import type { JournalRecord, UnreadableRecord } from "../session/journal-records.ts";
import { getCompactionThreshold } from "../session/pi-compaction.ts";
import { getEntryCost } from "../session/session-entries.ts";
import type { Transcript } from "../session/transcript.ts";
import { getTextChars, type IndexedText } from "../session/usage-index.ts";
import { Session } from "../session-reducer.ts";
import { MINUTE_MS } from "../utils/math.ts";

const NO_COMPACTION = { enabled: false, reserveTokens: 0, keepRecentTokens: 0 };
/**
 * After `EXACT_TURNS`, a pass on a warm cache is planned only once the prompt has grown by `MIN_GROWTH_RATIO` since the
 * last plan, and the sizes of symbols are estimated. Applied from the first turn, each shortcut moves the forecast for
 * recorded sessions by up to 1.5 percentage points.
 */
const MIN_GROWTH_RATIO = 0.05;
const EXACT_TURNS = 1000;
/** During a run, a pass that must pay back is planned once in this many turns. */
const PLAN_INTERVAL_TURNS = 4;

/** Simulates the cost of a recorded session under a given config, over the transcript of the recorded session. */
export class Forecast {
	readonly session: Session;
	/** The cumulative cost in dollars. `sentTokens` is the cumulative prompt tokens. */
	bill = 0;
	sentTokens = 0;
	/** The equivalent of `bill` for unpriced models, in weighted tokens. */
	weighed = 0;
	refetches = 0;

	private readonly getConfig: (profile: ModelProfile) => Config;
	/** The turn at which each text was last re-fetched. */
	private readonly refetchTurns = new WeakMap<IndexedText, number>();
	/** The prompt size at which the next pass on a warm cache is planned. */
	private nextPlanChars = 0;
	/** Since the last request: the recorded and simulated warm counts, and the time of the last simulated renewal. */
	private pause = { recordedWarmCount: 0, warmCount: 0, renewedAt: 0 };
	/** False once the recording has shown that pi was not warming. */
	private isWarming = true;
	private foldedCompaction: SessionEntry | undefined;

	constructor(transcript: Transcript, getConfig: (profile: ModelProfile) => Config) {
		this.session = new Session(transcript);
		this.getConfig = getConfig;
	}

	/**
	 * Plans the next request, and charges a re-fetch if the reply needs one of `sources` and it is elided. Call it before
	 * the reply is added to the transcript.
	 */
	planRequest(profile: ModelProfile, now: number, sources: IndexedText[]): void {
		const { session } = this;
		const { journal, transcript } = session;
		this.warmUntil(now);
		const context = this.createContext(profile, now);
		if (this.isPlanDue(context)) {
			const pass = planPass(context, "edit");
			if (pass) session.addRecord(pass);
			if (transcript.turn > EXACT_TURNS && mayRewrite(context))
				this.nextPlanChars = (1 + MIN_GROWTH_RATIO) * journal.getSentChars(transcript.messages.length);
		}
		const breakpointIds = planBreakpoints(context, (fromIndex) => findFirstPendingIndex(context, fromIndex)).map(
			({ id }) => id,
		);
		if (breakpointIds.length > 0) session.addRecord({ type: "markers", after: breakpointIds });
		const source = sources.find((text) => this.isElided(text));
		if (!source) return;
		this.refetchTurns.set(source, transcript.turn);
		this.refetches++;
		const sourceTokens = profile.calibrator.toTokens(getTextChars(source));
		const cost = getRefetchCost(context, session.lastRequest?.tokens.prompt ?? 0, 1, sourceTokens);
		if (isPriced(profile)) this.addCost(cost);
		else this.weighed += cost;
	}

	/** Planning takes most of a forecast's time. A free pass and a trim of a new result are never skipped. */
	private isPlanDue(context: PlanningContext): boolean {
		const { journal, transcript } = this.session;
		const { coldCause, discardedFromIndex, isUncached } = predictCache(context);
		const isPlanTurn =
			context.config.mode !== "payback" ||
			this.session.changes.hasPrompt ||
			transcript.turn % PLAN_INTERVAL_TURNS === 0;
		return (
			coldCause !== undefined ||
			discardedFromIndex !== undefined ||
			isUncached ||
			(isPlanTurn && journal.getSentChars(transcript.messages.length) >= this.nextPlanChars) ||
			findImmediateCandidates(context).length > 0
		);
	}

	private isElided(text: IndexedText): boolean {
		const { journal, transcript } = this.session;
		const edit = transcript.isLive(text.part) ? journal.edits.get(text.part) : undefined;
		const turnsSinceRefetch = transcript.turn - (this.refetchTurns.get(text) ?? Number.NEGATIVE_INFINITY);
		// A stub replaces only the result, so a script stays until its turn is folded.
		return (
			(text.isScript ? isFolding(edit) : edit !== undefined) && turnsSinceRefetch > TUNING.recovery.refetchCarriedTurns
		);
	}

	/** Bills the request planned by `planRequest`, scaling the usage of the `recorded` request. */
	billRequest(recorded: RequestRecord): void {
		const { session, pause } = this;
		const { reply, profile, time, tokens, indexedReply } = recorded;
		this.pause = { recordedWarmCount: 0, warmCount: 0, renewedAt: time };
		if (tokens.prompt === 0) {
			session.addReply(reply);
			return;
		}
		const context = this.createContext(profile, time);
		// Caps the estimate, so that the fraction of recorded tokens removed is at most the fraction of characters removed.
		const tokensPerChar = Math.min(
			1 / recorded.charsPerToken,
			(tokens.prompt - (recorded.overhead ?? 0)) / (recorded.sentChars || 1),
		);
		const promptTokens =
			tokens.prompt + tokensPerChar * (session.journal.getSentChars(indexedReply.index) - recorded.sentChars);
		const { rewrite } = session.changes;
		const reusablePrefixTokens = rewrite
			? createPrefixEstimator(context)(rewrite.fromIndex).expectedTokens
			: promptTokens;
		const { cachedTokens } = predictCache(context);
		const cache =
			pause.warmCount === pause.recordedWarmCount
				? inferCacheState(recorded, cachedTokens)
				: getCacheAfterPause(recorded, cachedTokens, pause.renewedAt);
		const tokenSplit = splitTokens(cache, { prompt: promptTokens, reusablePrefixTokens, output: tokens.output });

		const cost = { ...reply.usage.cost, total: createScaledPricer(reply.usage, profile)(tokenSplit) };
		const uncachedUsage = {
			input: 0,
			cacheWrite: 0,
			[reply.usage.cacheWrite > 0 ? "cacheWrite" : "input"]: promptTokens - tokenSplit.read,
		};
		session.addReply({ ...reply, usage: { ...reply.usage, ...uncachedUsage, cacheRead: tokenSplit.read, cost } });
		this.addCost(cost.total);
		if (!isPriced(profile)) this.weighed += getCost(getWeights(profile), tokenSplit);
		this.sentTokens += promptTokens;
	}

	/**
	 * Adds an entry that is not a reply. A replay cannot generate summaries or digests, so it uses and bills the recorded
	 * ones.
	 */
	addEvent(entry: SessionEntry, record: JournalRecord | UnreadableRecord | undefined): void {
		if (entry.type === "usage" && entry.kind === "cache_warm") {
			this.pause.recordedWarmCount++;
			this.isWarming = true;
			return;
		}
		this.session.addEvent(entry);
		if (record?.type === "digest") this.session.addRecord(record);
		if (entry === this.foldedCompaction) return;
		this.addCost(getEntryCost(entry));
		if (entry.type === "compaction") this.weighed += getUnpricedWeight(entry.usage, this.session.lastRequest?.profile);
	}

	/**
	 * Checks whether a fold would have replaced the compaction `entry`. Call it before `entry` is added to the
	 * transcript. Only the summary's cost is saved: the following requests are the recorded ones.
	 */
	checkOwnSummary(entry: CompactionEntry): void {
		const { lastRequest, transcript } = this.session;
		if (!lastRequest) return;
		const { profile } = lastRequest;
		const piCompaction = transcript.models.modelInfo.getCompactionSettings(profile.model);
		// If pi no longer lists the model, only a mid-run compaction indicates its approximate context window.
		const inferredWindow = transcript.isInToolLoop ? entry.tokensBefore - 1 + piCompaction.reserveTokens : 0;
		const model = { ...profile.model, contextWindow: profile.model.contextWindow || inferredWindow };
		const context = { ...this.createContext(profile, lastRequest.time), profile: { ...profile, model }, piCompaction };
		const threshold = getCompactionThreshold(model.contextWindow, piCompaction);
		const firstKeptIndex = transcript.findMessage(entry.firstKeptEntryId)?.index ?? transcript.messages.length;
		if (context.config.folds && entry.tokensBefore > threshold && buildSummary(context, firstKeptIndex))
			this.foldedCompaction = entry;
	}

	/** Simulates the cache warms between the last request and `endTime`, assuming that pi kept running. */
	warmUntil(endTime: number): void {
		const { session, pause } = this;
		const { lastRequest, transcript, changes } = session;
		const warmer = lastRequest?.profile.warmer;
		if (!lastRequest || !warmer || changes.isCompacted) return;
		const { profile, counted } = lastRequest;
		const intervalMs = warmer.intervalMinutes * MINUTE_MS;
		const isThinking = profile.model.reasoning && (lastRequest.changes.thinkingLevel ?? "off") !== "off";
		if (lastRequest.time + intervalMs >= endTime || (isThinking && !warmer.warmsWhileThinking)) return;
		const phase = changes.hasPrompt || !Number.isFinite(endTime) ? "idle" : "streaming";
		const piAction = warmer.wouldWarm(counted.prompt, phase) ? "warm" : "stop";
		if (pause.recordedWarmCount === 0 && wouldBaselineWarm(this.createContext(profile, endTime), phase, piAction))
			this.isWarming = false;
		const { warming } = transcript.models.modelInfo;
		const mayWarm = pause.recordedWarmCount > 0 || (this.isWarming && (warming === "idle" || warming === phase));
		const deadline = mayWarm ? Math.min(endTime, lastRequest.time + warmer.maxMinutes[phase] * MINUTE_MS) : 0;
		for (let time = lastRequest.time + intervalMs; time < deadline; time += intervalMs) {
			const context = this.createContext(profile, time);
			if ((context.config.warmArbitration ? decideWarming(context, phase, piAction).action : piAction) === "stop")
				break;
			session.addWarm(time, getWarmCost(profile, counted.prompt), !wouldBaselineWarm(context, phase, piAction));
			[pause.warmCount, pause.renewedAt] = [pause.warmCount + 1, time];
			this.addCost(getWarmCost(profile, counted.prompt));
		}
	}

	private addCost(dollars: number): void {
		this.bill += dollars;
		this.session.addPayment(dollars);
	}

	private createContext(profile: ModelProfile, now: number): PlanningContext {
		const { session } = this;
		// Recorded compactions are replayed unchanged, so no pass is planned to postpone one.
		return {
			session,
			profile,
			config: this.getConfig(profile),
			now,
			piCompaction: NO_COMPACTION,
			hasBreakpointCapacity: true,
			canBuildSummary: false,
			estimatesText: session.transcript.turn > EXACT_TURNS,
			// A replay sends nothing to a provider, so stubs may include previews.
			interceptors: "none",
		};
	}
}
