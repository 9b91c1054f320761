// The models that a recording can be played on: entries of pi's model catalog, each with its vendor's cache rule.
import type { Api, Model, ModelCost } from "@earendil-works/pi-ai";
import { getBuiltinModel } from "@earendil-works/pi-ai/providers/all";
import { type Cache, ClaudeCache, GptCache, PrefixCache } from "./caches.ts";
import type { Format } from "./format.ts";
import { anthropic } from "./formats/anthropic.ts";
import { completions } from "./formats/completions.ts";
import { responses } from "./formats/responses.ts";

/** Tokens per second. A local model's cost is its processing time in hours. */
const LOCAL_SPEED = { input: 500, output: 40 };

export interface SimulatedModel {
	model: Omit<Model<Api>, "name" | "baseUrl">;
	format: Format;
	createCache(): Cache;
	bindsReasoning?: true;
	/** The billed prices, if they differ from `model.cost`. Their unit is hours. */
	prices?: ModelCost;
}

const claude = { format: anthropic, createCache: (): Cache => new ClaudeCache() };
const gpt = { format: responses, createCache: (): Cache => new GptCache() };
const getHoursPerMillionTokens = (tokensPerSecond: number): number => 1e6 / tokensPerSecond / 3600;

export const MODELS: Record<string, SimulatedModel> = {
	"opus-5.6": { ...claude, model: getBuiltinModel("anthropic", "claude-opus-5-6"), bindsReasoning: true },
	"opus-4.8": { ...claude, model: getBuiltinModel("anthropic", "claude-opus-4-8") },
	"gpt-6.2": { ...gpt, model: getBuiltinModel("openai", "gpt-6.2-sol"), bindsReasoning: true },
	"gpt-5.6": { ...gpt, model: getBuiltinModel("openai", "gpt-5.6-sol") },
	deepseek: {
		model: getBuiltinModel("deepseek", "deepseek-v4-pro"),
		format: completions,
		createCache: () => new PrefixCache(12 * 60),
	},
	local: {
		model: {
			id: "qwen3-coder",
			provider: "local",
			api: "openai-completions",
			reasoning: true,
			input: ["text", "image"],
			contextWindow: 65_536,
			maxTokens: 16_384,
			cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
		},
		format: completions,
		createCache: () => new PrefixCache(Number.POSITIVE_INFINITY),
		prices: {
			input: getHoursPerMillionTokens(LOCAL_SPEED.input),
			output: getHoursPerMillionTokens(LOCAL_SPEED.output),
			cacheRead: 0,
			cacheWrite: 0,
		},
	},
};

/** Throws if `name` is not a key of `MODELS`. `contextWindow` overrides the model's own. */
export function getSimulatedModel(name: string, contextWindow: number | undefined): SimulatedModel {
	const simulated = Object.hasOwn(MODELS, name) && MODELS[name];
	if (!simulated) throw new Error(`Unknown model "${name}". Expected one of ${Object.keys(MODELS).join(", ")}`);
	return { ...simulated, model: { ...simulated.model, contextWindow: contextWindow ?? simulated.model.contextWindow } };
}
