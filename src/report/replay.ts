import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import type { CacheMiss } from "../cache/miss-causes.ts";
import type { Config } from "../config/config-schema.ts";
import { type ModelInfoProvider, type ModelProfile, ModelProfiles } from "../models/model-profiles.ts";
import {
	type Account,
	addAccount,
	COST_CATEGORIES,
	type CostCategory,
	createAccount,
	getDollarTotals,
	subtractAccount,
} from "../savings/usage-account.ts";
import { getEntryTime, getReply, getUsage } from "../session/session-entries.ts";
import { Transcript } from "../session/transcript.ts";
import { Session } from "../session-reducer.ts";
import { getDay, type Period } from "./dates.ts";
import { Forecast } from "./forecast.ts";
import { isExternalUsage } from "./subagents.ts";
import { addUsage, createUsageSplit, type UsageSplit } from "./token-split.ts";
import type { ForecastSaving, Scenario } from "./usage-totals.ts";

/** The model information and the user's config for a replay. */
export interface ReplayEnvironment {
	modelInfo: ModelInfoProvider;
	/** Returns the config for `model`, given as `provider/id`. */
	getConfig(model: string): Config;
}

/** The usage of consecutive counted entries with the same day and model. */
export interface UsageSegment {
	day: string;
	profile: ModelProfile | undefined;
	account: Account;
	costs: Record<CostCategory, number>;
	/** Elided tokens by tool: as recorded (`real`), and for each scenario. */
	byTool: Partial<Record<Scenario | "real", Map<string, number>>>;
	forecasts: Partial<Record<Scenario, ForecastSaving & { refetches: number }>>;
	split: UsageSplit;
	misses: CacheMiss[];
}

export interface ReplayPlan {
	cwd: string;
	/** The scenarios to forecast, each with the settings that it overrides. */
	scenarios: [Scenario, Partial<Config>][];
	/** Entries for which this is false are replayed but not counted. External usage is never counted. */
	isCounted(entry: SessionEntry): boolean;
	/** Called before each entry. It may throw to end the replay, or return a promise to suspend it. */
	onEntry(): Promise<void> | undefined;
}

/** Replays `branch` as the live extension reads it, with a forecast for each scenario, and returns its usage. */
export async function replayBranch(
	branch: SessionEntry[],
	environment: ReplayEnvironment,
	plan: ReplayPlan,
): Promise<UsageSegment[]> {
	const replay = new Replay(environment, plan);
	for (const entry of branch) {
		const suspension = plan.onEntry();
		if (suspension) await suspension;
		replay.add(entry);
	}
	return replay.finish();
}

/** The running totals at the start of a segment. */
interface SegmentStart {
	day: Period & { name: string };
	profile: ModelProfile | undefined;
	isCounted: boolean;
	missCount: number;
	account: Account;
	costs: Record<CostCategory, number>;
	byTool: Map<string, number>[];
	forecasts: Pick<Forecast, "bill" | "sentTokens" | "weighed" | "refetches">[];
	/** Unlike the other fields, it accumulates the usage since the start. */
	split: UsageSplit;
}

class Replay {
	private readonly plan: ReplayPlan;
	private readonly recorded: Session;
	private readonly forecasts: Forecast[];
	private readonly segments: UsageSegment[] = [];
	private segmentStart: SegmentStart | undefined;

	constructor({ modelInfo, getConfig }: ReplayEnvironment, plan: ReplayPlan) {
		const transcript = new Transcript(new ModelProfiles(modelInfo), plan.cwd);
		this.plan = plan;
		this.recorded = new Session(transcript);
		this.forecasts = plan.scenarios.map(([, overrides]) => {
			const configs = new Map<ModelProfile, Config>();
			const createConfig = (profile: ModelProfile): Config => ({
				...getConfig(profile.key),
				...overrides,
				enabled: true,
			});
			return new Forecast(transcript, (profile) => configs.getOrInsertComputed(profile, () => createConfig(profile)));
		});
	}

	add(entry: SessionEntry): void {
		const { recorded, forecasts, plan, segmentStart } = this;
		const { transcript } = recorded;
		const reply = getReply(entry);
		const author = reply && transcript.models.registerAuthor(reply);
		// Only these entries can have a cost, so the others stay in the open segment.
		const isExternal = isExternalUsage(entry);
		if (author || isExternal || entry.type !== "message") {
			const time = Date.parse(entry.timestamp) || (segmentStart?.day.start ?? Number.NaN);
			const isCounted = !isExternal && plan.isCounted(entry);
			const profile = author ?? recorded.billedProfile;
			const isSameDay = segmentStart && time >= segmentStart.day.start && time < segmentStart.day.end;
			if (!isSameDay || profile !== segmentStart.profile || isCounted !== segmentStart.isCounted)
				this.openSegment(getDay(time), profile, isCounted);
		}
		if (author && forecasts.length > 0) {
			const time = getEntryTime(entry, transcript.messages.at(-1)?.time);
			const calls = (reply.content ?? []).filter((block) => block.type === "toolCall");
			const sources = transcript.usage.findSources(
				calls.map((call) => ({ tool: call.name, input: call.arguments ?? {} })),
			);
			for (const forecast of forecasts) forecast.planRequest(author, time, sources);
		}
		if (entry.type === "compaction") for (const forecast of forecasts) forecast.checkOwnSummary(entry);
		const record = recorded.add(entry);
		const usage = getUsage(entry);
		if (usage && this.segmentStart) addUsage(this.segmentStart.split, usage, this.segmentStart.profile?.isSubscription);
		for (const forecast of forecasts) {
			if (!reply) forecast.addEvent(entry, record);
			else if (recorded.lastRequest?.reply === reply) forecast.billRequest(recorded.lastRequest);
		}
	}

	finish(): UsageSegment[] {
		for (const forecast of this.forecasts) forecast.warmUntil(Number.POSITIVE_INFINITY);
		this.closeSegment();
		return this.segments;
	}

	private openSegment(day: SegmentStart["day"], profile: ModelProfile | undefined, isCounted: boolean): void {
		this.closeSegment();
		const { account, costs } = this.recorded.ledger;
		this.segmentStart = {
			day,
			profile,
			isCounted,
			missCount: this.recorded.missTracker.misses.length,
			account: addAccount(createAccount(), account),
			costs: { ...costs },
			byTool: this.getTokensByTool(),
			forecasts: this.forecasts.map(({ bill, sentTokens, weighed, refetches }) => ({
				bill,
				sentTokens,
				weighed,
				refetches,
			})),
			split: createUsageSplit(),
		};
	}

	private closeSegment(): void {
		const { segmentStart, recorded, plan } = this;
		if (!segmentStart?.isCounted) return;
		const account = subtractAccount(recorded.ledger.account, segmentStart.account);
		const { bill, saved } = getDollarTotals(account);
		if (account.requests === 0 && bill === 0 && saved === 0) return;
		const segment: UsageSegment = {
			day: segmentStart.day.name,
			profile: segmentStart.profile,
			account,
			costs: { ...segmentStart.costs },
			misses: recorded.missTracker.misses.slice(segmentStart.missCount),
			byTool: {},
			forecasts: {},
			split: segmentStart.split,
		};
		for (const category of COST_CATEGORIES)
			segment.costs[category] = recorded.ledger.costs[category] - segmentStart.costs[category];
		for (const [index, current] of this.getTokensByTool().entries()) {
			for (const [tool, tokens] of segmentStart.byTool[index] ?? [])
				current.set(tool, (current.get(tool) ?? 0) - tokens);
			segment.byTool[plan.scenarios[index - 1]?.[0] ?? "real"] = current;
		}
		for (const [index, [scenario]] of plan.scenarios.entries()) {
			const [current, initial] = [this.forecasts[index], segmentStart.forecasts[index]];
			if (!current || !initial) continue;
			const tokens = account.plainTokens - (current.sentTokens - initial.sentTokens);
			const weighed = account.weighed.bill + account.weighed.saved - (current.weighed - initial.weighed);
			const dollars = bill + saved - (current.bill - initial.bill);
			segment.forecasts[scenario] = { dollars, tokens, weighed, refetches: current.refetches - initial.refetches };
		}
		this.segments.push(segment);
	}

	/** Returns one map for the recorded session, followed by one for each forecast. */
	private getTokensByTool(): Map<string, number>[] {
		return [this.recorded, ...this.forecasts.map(({ session }) => session)].map(
			({ ledger }) => new Map([...ledger.byTool].map(([tool, { tokens }]) => [tool, tokens])),
		);
	}
}
