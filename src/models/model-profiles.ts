import type { Api, AssistantMessage, Model, Usage } from "@earendil-works/pi-ai";
import type { CacheWarmingMode } from "@earendil-works/pi-coding-agent";
import { isLocalUrl } from "./addresses.ts";
import { Calibrator } from "./calibrator.ts";
import { getCost, getTokens, isPriced, learnPrices, type Prices } from "./pricing.ts";
import { getPriorReasoningScope, getProviderRules, type ProviderRules } from "./providers.ts";
import { ReasoningScopeEstimator } from "./reasoning-scope.ts";

const HOSTED_WEIGHTS = { cost: { input: 1, output: 5, cacheRead: 0.1, cacheWrite: 1.25 }, oneHourWrites: false };
const LOCAL_WEIGHTS = { cost: { input: 1, output: 10, cacheRead: 0, cacheWrite: 0 }, oneHourWrites: false };

/** pi's own settings for compaction. */
export interface PiCompaction {
	enabled: boolean;
	reserveTokens: number;
	keepRecentTokens: number;
}

/** Whether a run is in progress. The values are pi's. */
export type Phase = "idle" | "streaming";

/** How pi keeps one model's cache warm. */
export interface Warmer {
	intervalMinutes: number;
	/** How long warming continues after a request. */
	maxMinutes: Record<Phase, number>;
	warmsWhileThinking: boolean;
	/** pi's own decision for a prompt of `promptTokens`. */
	wouldWarm(promptTokens: number, phase: Phase): boolean;
}

/** What the host knows about models. */
export interface ModelInfoProvider {
	find(provider: string, id: string): Model<Api> | undefined;
	/** Whether pi asks for long cache retention (`PI_CACHE_RETENTION=long`). */
	hasLongRetention(model: Model<Api>): boolean;
	getAwsRegion(model: Model<Api>): string | undefined;
	/** Whether a model is paid for by a subscription, so that its prices are only list prices. */
	isSubscription(model: Model<Api>): boolean;
	getCompactionSettings(model: Model<Api>): PiCompaction;
	/** Whether pi's settings let it warm a cache. */
	warming: CacheWarmingMode;
	/** Undefined where pi never warms a model's cache. */
	getWarmer(model: Model<Api>, ttlMinutes: number): Warmer | undefined;
}

/** One model as this session knows it. */
export interface ModelProfile extends Prices {
	model: Model<Api>;
	/** `provider/id`. */
	key: string;
	rules: ProviderRules;
	calibrator: Calibrator;
	reasoning: ReasoningScopeEstimator;
	declaredTtlMinutes: number | undefined;
	isSubscription: boolean;
	warmer: Warmer | undefined;
}

/** The profiles of a session's models, one object for each, so that profiles compare by identity. */
export class ModelProfiles {
	private readonly profiles = new Map<string, ModelProfile>();
	readonly modelInfo: ModelInfoProvider;
	private lastAuthor: ModelProfile | undefined;

	constructor(modelInfo: ModelInfoProvider) {
		this.modelInfo = modelInfo;
	}

	getAll(): ModelProfile[] {
		return [...this.profiles.values()];
	}

	register(model: Model<Api>): ModelProfile {
		const key = `${model.provider}/${model.id}`;
		const existing = this.profiles.get(key);
		if (existing?.model === model) return existing;
		const learned = existing ?? {
			key,
			calibrator: new Calibrator(),
			reasoning: new ReasoningScopeEstimator(getPriorReasoningScope(model)),
		};
		const profile = Object.assign(learned, this.describeModel(model, existing));
		this.profiles.set(key, profile);
		return profile;
	}

	/** A real model that the host lists. */
	registerListed(provider: string, id: string): ModelProfile | undefined {
		const model = this.modelInfo.find(provider, id);
		return model && !isVirtual(model) ? (this.profiles.get(`${provider}/${id}`) ?? this.register(model)) : undefined;
	}

	/** Registers the model that wrote `reply`, and updates its profile with the prices and retention in `reply.usage`. */
	registerAuthor(reply: AssistantMessage): ModelProfile {
		const isSameAuthor = this.lastAuthor?.model.id === reply.model && this.lastAuthor.model.provider === reply.provider;
		const profile =
			(isSameAuthor ? this.lastAuthor : this.profiles.get(`${reply.provider}/${reply.model}`)) ??
			this.register(this.modelInfo.find(reply.provider, reply.model) ?? createUnlistedModel(reply));
		// Until a model has samples, the previous model's ratio for this session is a better estimate than a constant.
		if (this.lastAuthor && profile.calibrator.sampleCount === 0)
			profile.calibrator.charsPerToken = this.lastAuthor.calibrator.charsPerToken;
		this.lastAuthor = profile;
		if (!profile.model.cost.input) learnPrices(profile.cost, reply.usage);
		if (reply.usage.cacheWrite1h) {
			const warmer = this.modelInfo.getWarmer(profile.model, 60);
			Object.assign(profile, { oneHourWrites: true, declaredTtlMinutes: 60, warmer });
		}
		return profile;
	}

	/** pi returns several objects for one model, so learned values are copied from the `existing` profile. */
	private describeModel(
		model: Model<Api>,
		existing: ModelProfile | undefined,
	): Omit<ModelProfile, "key" | "calibrator" | "reasoning"> {
		const isSubscription = this.modelInfo.isSubscription(model);
		const rules = getProviderRules(model, { isSubscription, awsRegion: this.modelInfo.getAwsRegion(model) });
		const hasLongRetention = this.modelInfo.hasLongRetention(model) || existing?.oneHourWrites === true;
		const ttlSeconds = model.promptCache?.[hasLongRetention ? "long" : "short"];
		const declaredTtlMinutes = ttlSeconds
			? ttlSeconds / 60
			: hasLongRetention
				? (rules.longTtlMinutes ?? existing?.declaredTtlMinutes)
				: undefined;
		const oneHourWrites = existing?.oneHourWrites || (hasLongRetention && rules.billsOneHourWrites === true);
		const cost = model.cost.input || !existing ? { ...model.cost } : existing.cost;
		const warmer = this.modelInfo.getWarmer(model, declaredTtlMinutes ?? 0);
		return { model, rules, cost, oneHourWrites, declaredTtlMinutes, isSubscription, warmer };
	}
}

/**
 * The prices used in decisions. If pi has none, only the ratios matter: typical vendor ratios for a hosted model, and
 * otherwise a local server's processing time, in which cache reads are free.
 */
export function getWeights(profile: ModelProfile): Prices {
	return isPriced(profile) ? profile : profile.rules.isHosted ? HOSTED_WEIGHTS : LOCAL_WEIGHTS;
}

/** The weighted cost of `usage` if pi has no prices for `profile`, and otherwise zero. */
export function getUnpricedWeight(usage: Usage | undefined, profile: ModelProfile | undefined): number {
	return usage && profile && !isPriced(profile) ? getCost(getWeights(profile), getTokens(usage)) : 0;
}

/** Whether `model` is an alias for several models, of which pi selects one for each request. */
export function isVirtual(model: Model<Api> | undefined): boolean {
	return model?.api === "pi-virtual";
}

/** Whether the user pays for each token. */
export function isBilled(profile: ModelProfile): boolean {
	return isPriced(profile) && !profile.isSubscription;
}

/** A free model on this machine or its network: its cache lasts until the memory is needed. */
export function isLocal(profile: ModelProfile): boolean {
	return !isPriced(profile) && !profile.rules.isHosted && isLocalUrl(profile.model.baseUrl);
}

function createUnlistedModel({ provider, model, api }: AssistantMessage): Model<Api> {
	const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
	const limits = { contextWindow: 0, maxTokens: 0 };
	return {
		id: model,
		name: model,
		provider,
		api,
		baseUrl: "unknown",
		reasoning: true,
		input: ["text"],
		cost,
		...limits,
	};
}
