// Every value that is taken from pi, and every difference between its versions. The imports use pi's former package
// name, which all versions resolve. Those that 0.73.1 lacks are undefined there.
import type { Api, Model, ProviderEnv } from "@earendil-works/pi-ai";
import type {
	CacheWarmingMode,
	ExtensionAPI,
	ExtensionCommandContext,
	ModelRegistry,
} from "@earendil-works/pi-coding-agent";
import { getCacheWarmingDelayMs } from "@mariozechner/pi-ai";
import {
	CONFIG_DIR_NAME,
	DEFAULT_COMPACTION_SETTINGS,
	readStoredCredential,
	SettingsManager,
} from "@mariozechner/pi-coding-agent";

export {
	CACHE_WARMING_MAX_AGE_MS,
	CACHE_WARMING_MAX_IDLE_AGE_MS,
	calculateCost,
	evaluateCacheWarming,
	isCacheWarmingReplayable,
	isContextOverflow,
} from "@mariozechner/pi-ai";
export {
	BorderedLoader,
	buildSessionContext,
	convertToLlm,
	DEFAULT_MAX_BYTES,
	DEFAULT_MAX_LINES,
	ExtensionRunner,
	getAgentDir,
	getSettingsListTheme,
	hasTrustRequiringProjectResources,
	migrateSessionEntries,
	ProjectTrustStore,
	parseArgs,
	parseSessionEntries,
	parseSkillBlock,
	serializeConversation,
	truncateHead,
} from "@mariozechner/pi-coding-agent";
export {
	Input,
	matchesKey,
	SettingsList,
	Text,
	truncateToWidth,
	visibleWidth,
	wrapTextWithAnsi,
} from "@mariozechner/pi-tui";

export const PROJECT_CONFIG_DIRECTORY: string = CONFIG_DIR_NAME ?? ".pi";

export interface HostFeatures {
	/** The last event in which a request's messages can be changed. */
	requestEvent: "context_with_system" | "context";
	/** Whether a failed run can be continued from `agent_before_settle`. */
	canResend: boolean;
	/** Whether an extension can call the model and record the cost. */
	canCallModel: boolean;
	/** Whether compaction events distinguish `/compact` from an automatic compaction. */
	hasCompactionReason: boolean;
	hasRenderers: boolean;
	hasProjectTrust: boolean;
}

export function getHostFeatures(pi: ExtensionAPI): HostFeatures {
	const isCurrent = isCurrentPi(pi);
	return {
		requestEvent: isCurrent ? "context_with_system" : "context",
		canResend: isCurrent,
		canCallModel: isCurrent,
		hasCompactionReason: isCurrent,
		hasRenderers: isCurrent,
		hasProjectTrust: isCurrent,
	};
}

export function readCompactionSettings(pi: ExtensionAPI, model: Model<Api>): typeof DEFAULT_COMPACTION_SETTINGS {
	return isCurrentPi(pi)
		? SettingsManager.inMemory(pi.getSettings()).getCompactionSettings(model)
		: DEFAULT_COMPACTION_SETTINGS;
}

export function readWarmingMode(pi: ExtensionAPI): CacheWarmingMode {
	return isCurrentPi(pi) ? (pi.getSettings().cacheWarming ?? "idle") : "off";
}

/** The interval between pi's warms of a cache with a TTL of `ttlMs`. Undefined if it makes none. */
export function getWarmingIntervalMs(ttlMs: number): number | undefined {
	return getCacheWarmingDelayMs?.(ttlMs);
}

export function isUsingOAuth(registry: ModelRegistry, model: Model<Api>): boolean {
	return registry.isUsingOAuth?.(model) ?? false;
}

/**
 * An OAuth sign-in can also represent an API key. pi 0.73.1 does not report which, so there it counts as a
 * subscription.
 */
export function isSubscriptionSignIn(registry: ModelRegistry, model: Model<Api>): boolean {
	if (!isUsingOAuth(registry, model)) return false;
	return !registry.getProvider || registry.getProvider(model.provider)?.auth.oauth?.isSubscription === true;
}

/** The `env` of the provider's stored API key, which pi prefers to `process.env`. `--api-key` replaces that credential. */
export function readStoredEnv(registry: ModelRegistry, provider: string): ProviderEnv {
	if (registry.getProviderAuthStatus?.(provider).source !== "stored") return {};
	const credential = readStoredCredential?.(provider);
	return (credential?.type === "api_key" && credential.env) || {};
}

/** The tools that pi records in the session, but removes from each request. */
export function getHiddenTools(ctx: ExtensionCommandContext): readonly string[] {
	return ctx.getSystemPromptOptions?.().hiddenTools ?? [];
}

function isCurrentPi(pi: ExtensionAPI): boolean {
	return typeof pi.appendUsage === "function";
}
