import type { Api, AssistantMessage, Model, ThinkingContent } from "@earendil-works/pi-ai";
import { isLocalUrl } from "./addresses.ts";
import type { ReasoningScope } from "./reasoning-scope.ts";

/** What a family of models does with its cache and its reasoning. See docs/providers.md. */
export interface ProviderRules {
	/** Whether only its vendor runs it, so that a local address is a proxy. */
	isHosted: boolean;
	/** Whether the route is the vendor's own API, whose documentation is the source of these rules. */
	isFirstParty: boolean;
	/** The cache TTL, if the family's vendor documents it. */
	ttlMinutes?: number;
	/** The TTL with `PI_CACHE_RETENTION=long`, and whether that is billed as one-hour writes at twice the input price. */
	longTtlMinutes?: number;
	billsOneHourWrites?: boolean;
	/**
	 * Set if the provider stores a cache entry only at the end of a request or at a cache breakpoint, and without a
	 * breakpoint finds only entries within the last 20 of these units. Other providers read any prefix that they have
	 * seen.
	 */
	lookback?: "blocks" | "turns";
	/** The cache breakpoint format that this route is known to accept. */
	breakpointFormat?: "anthropic" | "bedrock" | "openai" | "openai-completions";
	/** Whether a change of thinking level invalidates the cache. */
	levelChangeInvalidatesCache: boolean;
	/** Whether an edit invalidates the reasoning that follows it. */
	bindsReasoning: boolean;
	/** Whether invalidated reasoning can fail the request, rather than being dropped by the provider. */
	rejectsStaleReasoning: boolean;
	/** Whether the provider itself discards a run's reasoning at the next prompt, which invalidates that run's cache. */
	discardsReasoning: boolean;
	/** Whether signed reasoning of earlier runs is billed again, and may be dropped. */
	billsOldReasoning: boolean;
	/** Whether earlier reasoning is billed again through signatures that must stay for as long as their call does. */
	billsSignatures: boolean;
}

/** What the host knows about how a model is accessed, in addition to its `Model` object. */
export interface Route {
	isSubscription?: boolean;
	awsRegion?: string | undefined;
}

interface Family {
	/** Tested against the model's id and name. The version is read from the text that follows the match. */
	pattern: RegExp;
	getRules(
		model: Model<Api>,
		isAtLeast: (major: number, minor: number) => boolean,
		route: Route,
	): Partial<ProviderRules>;
}

const FAMILIES: Family[] = [
	{
		pattern: /claude|\b(?:opus|sonnet|haiku|fable|mythos)\b/i,
		getRules(model, isAtLeast, { awsRegion }) {
			const matchesLabel = (pattern: RegExp): boolean => pattern.test(`${model.id} ${model.name}`);
			const bindsReasoning = matchesLabel(/fable|mythos/i) ? isAtLeast(5, 1) : isAtLeast(5, 5);
			// With this flag pi asks Claude to drop stale blocks, and changes the level without invalidating the cache.
			const hasManagedEffort = hasFlag(model, "supportsMidConvoEffort");
			const isGovCloud = /\bus-gov\b/i.test(`${model.id} ${model.baseUrl} ${awsRegion}`);
			const dropsStaleReasoning =
				model.api === "bedrock-converse-stream"
					? matchesLabel(/(?:opus|sonnet|haiku|fable)\W5/i) && !isGovCloud
					: hasManagedEffort && model.api === "anthropic-messages";
			return {
				isHosted: true,
				isFirstParty: isServedBy(model, "anthropic"),
				ttlMinutes: 5,
				longTtlMinutes: 60,
				billsOneHourWrites: true,
				lookback: "blocks",
				breakpointFormat: getClaudeBreakpointFormat(model),
				levelChangeInvalidatesCache: !hasManagedEffort,
				bindsReasoning,
				rejectsStaleReasoning: bindsReasoning && !dropsStaleReasoning,
				billsOldReasoning: isAtLeast(4, matchesLabel(/opus/i) ? 5 : 6),
			};
		},
	},
	{
		pattern: /\bgpt-(?!oss)|^(?:openai\/)?(?=o\d)/i,
		getRules: (model, isAtLeast, { isSubscription }) => ({
			isHosted: true,
			isFirstParty: isServedBy(model, "openai"),
			ttlMinutes: isAtLeast(5, 6) ? 60 : 30,
			longTtlMinutes: isAtLeast(5, 6) || isSubscription ? undefined : 24 * 60,
			lookback: isAtLeast(5, 6) ? "turns" : undefined,
			breakpointFormat: getGptBreakpointFormat(model, isAtLeast(5, 6)),
			levelChangeInvalidatesCache: !sendsEffortUpdates(model, isSubscription),
			bindsReasoning: isAtLeast(6, 2),
			discardsReasoning: !isAtLeast(5, 6),
			billsOldReasoning: isAtLeast(5, 6),
		}),
	},
	{ pattern: /gemini/i, getRules: (_model, isAtLeast) => ({ isHosted: true, billsSignatures: isAtLeast(3, 5) }) },
	{
		pattern: /deepseek/i,
		getRules: (model) => (isServedBy(model, "deepseek") ? { isFirstParty: true, ttlMinutes: 12 * 60 } : {}),
	},
	{
		pattern: /kimi/i,
		getRules: (model, isAtLeast) => (isAtLeast(3, 0) && isServedBy(model, "moonshot") ? { ttlMinutes: 5 } : {}),
	},
	{
		pattern: /qwen/i,
		getRules(model) {
			// Hosts that ignore `cache_control` and cache by themselves have no price for a write.
			const usesCacheControl =
				model.api === "anthropic-messages" ? model.cost.cacheWrite > 0 : hasCompletionsCacheControl(model);
			return usesCacheControl ? { ttlMinutes: 5, lookback: "blocks", breakpointFormat: "anthropic" } : {};
		},
	},
];

/** Fine-tunes are often named after their teacher model. A base model, a size or a weight format identifies them. */
const OPEN_MODEL = [
	/qwen|qwopus|(?<!o)llama(?!\W?(?:cpp|swap))|gemma|mi[sx]tral|ministral|devstral|nemotron|gpt-?(?:oss|neo|j\b|2\b)/i,
	/distill|abliterated|uncensored|fine-?tune|gguf/i,
	/(?<![a-z\d])(?:[ae]?\d{1,3}b|i?q\d_\w+|[bf]p?(?:8|16)|\d-?bit|awq|gptq|mlx|exl\d|lora|glm|phi)(?![a-z\d])/i,
];
/** A vendor's model id, alone or after a path or the name of a route, as a proxy lists it. */
const VENDOR_ID = new RegExp(
	String.raw`(?:^|[/:@~]|\b(?:anthropic|openai|google|gemini|copilot|azure|bedrock|vertex|databricks|litellm|proxy|gateway)\W)` +
		String.raw`(?:claude(?:$|\W(?:\d|opus|sonnet|haiku|fable|mythos))|(?:opus|sonnet|haiku|fable|mythos)(?:$|\W(?:\d|latest))` +
		String.raw`|gpt-(?:\d|.*latest)|o\d|gemini\b)`,
	"i",
);

const UNKNOWN_FAMILY: ProviderRules = {
	isHosted: false,
	isFirstParty: false,
	levelChangeInvalidatesCache: false,
	bindsReasoning: false,
	rejectsStaleReasoning: false,
	discardsReasoning: false,
	billsOldReasoning: false,
	billsSignatures: false,
};

export function getProviderRules(model: Model<Api>, route: Route = {}): ProviderRules {
	for (const family of FAMILIES) {
		for (const label of [model.id, model.name]) {
			const match = family.pattern.exec(label);
			const rules = match && {
				...UNKNOWN_FAMILY,
				...family.getRules(model, createVersionPredicate(label.slice(match.index)), route),
			};
			if (rules && !(rules.isHosted && isFineTune(model, rules))) return rules;
		}
	}
	return UNKNOWN_FAMILY;
}

/** Whether a model whose id or name matches a hosted family is an open model that only borrows the name. */
function isFineTune({ id, name, api, baseUrl, cost }: Model<Api>, { isFirstParty }: ProviderRules): boolean {
	const isLocalAddress = isLocalUrl(baseUrl);
	if (isFirstParty && !isLocalAddress) return false;
	if (OPEN_MODEL.some((pattern) => pattern.test(`${id} ${name}`))) return true;
	// A price or a vendor's own protocol indicates a proxy, whatever alias it uses.
	const mayBeLocalServer = isLocalAddress && !cost.input && api === "openai-completions";
	return mayBeLocalServer && !VENDOR_ID.test(id) && !VENDOR_ID.test(name);
}

/** Open models whose own chat template omits the reasoning from before the last user message. */
const RUN_SCOPED_TEMPLATE = /qwen-?3(?!.*coder)|gpt-oss|gemma-?4|glm|minimax-m2|nemotron-3|deepseek-v3\.2/i;

/** The scope to assume until usage shows it. A hosting provider may use another template, so only a local server counts. */
export function getPriorReasoningScope({ id, name, baseUrl }: Model<Api>): ReasoningScope {
	return isLocalUrl(baseUrl) && RUN_SCOPED_TEMPLATE.test(`${id} ${name}`) ? "run" : "all";
}

/** Whether a model is reached through a vendor's own API. */
function isServedBy({ provider, baseUrl }: Model<Api>, vendor: string): boolean {
	return provider.startsWith(vendor) || (baseUrl ?? "").includes(`//api.${vendor}.`);
}

function isOpenRouter({ provider, baseUrl }: Model<Api>): boolean {
	return provider === "openrouter" || (baseUrl ?? "").includes("//openrouter.ai/");
}

/** Whether pi sets `cache_control` in this model's Chat Completions payloads. */
function hasCompletionsCacheControl(model: Model<Api>): boolean {
	const isDefault = model.provider === "openrouter" && model.id.startsWith("anthropic/");
	return isDefault || Reflect.get(model.compat ?? {}, "cacheControlFormat") === "anthropic";
}

function getClaudeBreakpointFormat(model: Model<Api>): ProviderRules["breakpointFormat"] {
	if (model.api === "bedrock-converse-stream") return "bedrock";
	return model.api === "anthropic-messages" || hasCompletionsCacheControl(model) ? "anthropic" : undefined;
}

/**
 * pi flags the models that accept breakpoints only on OpenAI's own API. The flagged ones are those from GPT-5.6 on that
 * have a price for a cache write, so that identifies them on Azure and OpenRouter.
 */
function getGptBreakpointFormat(model: Model<Api>, isAtLeast56: boolean): ProviderRules["breakpointFormat"] {
	const isAzure = model.api === "azure-openai-responses" || model.provider === "azure";
	const isInferred = (isAzure || isOpenRouter(model)) && isAtLeast56 && model.cost.cacheWrite > 0;
	if (model.api === "openai-completions") return isInferred ? "openai-completions" : undefined;
	const isResponses = model.api === "openai-responses" || model.api === "azure-openai-responses";
	return isResponses && (isInferred || hasFlag(model, "supportsExplicitPromptCacheMode")) ? "openai" : undefined;
}

/** Whether pi sends OpenAI a new thinking level as an input item. On the Responses API a ChatGPT sign-in refuses those. */
function sendsEffortUpdates(model: Model<Api>, isSubscription: boolean | undefined): boolean {
	const isSupportedApi =
		model.api === "openai-codex-responses" || (model.api === "openai-responses" && !isSubscription);
	return isSupportedApi && hasFlag(model, "supportsMidConvoEffort");
}

function hasFlag({ compat = {} }: Model<Api>, flag: string): boolean {
	return Reflect.get(compat, flag) === true;
}

/**
 * Parses a version such as `4-5`, `5.6` or `4-20250514`. A `label` without one, such as `-latest`, counts as the
 * newest.
 */
function createVersionPredicate(label: string): (major: number, minor: number) => boolean {
	const [, modelMajor = "Infinity", modelMinor = "0"] = /(\d+)(?:[.-](\d\d?)(?!\d))?/.exec(label) ?? [];
	return (major, minor) => Number(modelMajor) > major || (Number(modelMajor) === major && Number(modelMinor) >= minor);
}

/** On Completions APIs pi stores the name of the reasoning's field where a signature would be. */
const REASONING_FIELD_NAMES = new Set(["reasoning_content", "reasoning", "reasoning_text"]);
/** These adapters send a summary, or nothing, for a block without a signature. */
const SUMMARY_ONLY_API = /responses|google|completions/;

/** Whether pi's adapter sends the text of `block` as the reasoning itself, so that other text can replace it. */
export function isPlainReasoning(block: ThinkingContent, reply: AssistantMessage): boolean {
	if (block.redacted) return false;
	return block.thinkingSignature
		? REASONING_FIELD_NAMES.has(block.thinkingSignature)
		: !SUMMARY_ONLY_API.test(reply.api);
}

export function tiesIdsToReasoning(reply: AssistantMessage): boolean {
	return reply.api.endsWith("responses");
}
