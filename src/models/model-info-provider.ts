import type { Api, Model, ProviderEnv } from "@earendil-works/pi-ai";
import type { ModelRegistry } from "@earendil-works/pi-coding-agent";
import {
	CACHE_WARMING_MAX_AGE_MS,
	CACHE_WARMING_MAX_IDLE_AGE_MS,
	evaluateCacheWarming,
	getWarmingIntervalMs,
	isCacheWarmingReplayable,
	isSubscriptionSignIn,
	readStoredEnv,
} from "../pi-host.ts";
import { MINUTE_MS } from "../utils/math.ts";
import type { ModelInfoProvider, Warmer } from "./model-profiles.ts";

/**
 * The providers with only one billing model, and whether it is a subscription. Copilot's sign-in is billed per token.
 */
const IS_SUBSCRIPTION = new Map([
	["openai-codex", true],
	["google-ai-ultra", true],
	["github-copilot", false],
]);

export function createModelInfoProvider(
	registry: ModelRegistry,
	settings: Pick<ModelInfoProvider, "getCompactionSettings" | "warming">,
): ModelInfoProvider {
	const storedEnvs = new Map<string, ProviderEnv>();
	const getStoredEnv = ({ provider }: Model<Api>): ProviderEnv =>
		storedEnvs.getOrInsertComputed(provider, () => readStoredEnv(registry, provider));
	const getEnv = (model: Model<Api>, name: string): string | undefined =>
		getStoredEnv(model)[name] || process.env[name];
	return {
		find: (provider, id) => registry.find(provider, id),
		hasLongRetention: (model) => getEnv(model, "PI_CACHE_RETENTION") === "long",
		getAwsRegion: (model) => getEnv(model, "AWS_REGION") || getEnv(model, "AWS_DEFAULT_REGION"),
		isSubscription: (model) => IS_SUBSCRIPTION.get(model.provider) ?? isSubscriptionSignIn(registry, model),
		// pi's warmer reads only `process.env`, even where a credential changes the retention of the requests.
		getWarmer: (model, ttlMinutes) =>
			createWarmer(model, getStoredEnv(model).PI_CACHE_RETENTION ? getWarmerTtlMinutes(model) : ttlMinutes),
		...settings,
	};
}

function getWarmerTtlMinutes({ promptCache }: Model<Api>): number {
	return (promptCache?.[process.env.PI_CACHE_RETENTION === "long" ? "long" : "short"] ?? 0) / 60;
}

function createWarmer(model: Model<Api>, ttlMinutes: number): Warmer | undefined {
	const intervalMs = model.promptCache && getWarmingIntervalMs(ttlMinutes * MINUTE_MS);
	if (!intervalMs) return undefined;
	return {
		intervalMinutes: intervalMs / MINUTE_MS,
		maxMinutes: { idle: CACHE_WARMING_MAX_IDLE_AGE_MS / MINUTE_MS, streaming: CACHE_WARMING_MAX_AGE_MS / MINUTE_MS },
		warmsWhileThinking: isCacheWarmingReplayable(model, { reasoning: "medium" }),
		wouldWarm: (promptTokens, phase) => evaluateCacheWarming(model, promptTokens, phase).action === "warm",
	};
}
