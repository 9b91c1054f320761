const base = {
	baseUrl: "https://example.invalid",
	reasoning: true,
	input: ["text", "image"],
	contextWindow: 1e6,
	maxTokens: 32_000,
};
const createModel = (provider, id, api, cost, more = {}) => {
	const [input, output, cacheRead, cacheWrite = 0] = cost;
	return { ...base, provider, id, name: id, api, cost: { input, output, cacheRead, cacheWrite }, ...more };
};
const promptCache = { short: 300, long: 3600 };

export const claude = createModel("anthropic", "claude-opus-4-8", "anthropic-messages", [5, 25, 0.5, 6.25], {
	promptCache,
});
export const bindingClaude = { ...claude, id: "claude-opus-5-5", compat: { supportsMidConvoEffort: true } };
export const gatewayClaude = createModel("gateway", "claude-opus-5-5", "anthropic-messages", [5, 25, 0.5, 6.25]);
export const gpt = createModel("openai", "gpt-5.6-sol", "openai-responses", [5, 30, 0.5]);
export const olderGpt = createModel("openai", "gpt-5.4", "openai-responses", [2.5, 15, 0.25]);
export const gemini = createModel("google", "gemini-3.5-flash", "google-generative-ai", [1, 5, 0.1]);
export const deepseek = createModel("deepseek", "deepseek-v4-pro", "openai-completions", [0.4, 0.9, 0.008]);
export const unknown = createModel("acme", "acme-1", "openai-completions", [1, 5, 0.1]);
export const local = createModel("llama", "qwen", "openai-completions", [0, 0, 0], {
	baseUrl: "http://localhost:8080/v1",
});
export const tight = { ...local, id: "qwen-small", contextWindow: 22_000 };

/** The routes other than the vendors' own that accept cache breakpoints. Their payloads are built, never sent. */
export const bedrockClaude = {
	...claude,
	provider: "amazon-bedrock",
	id: "us.anthropic.claude-opus-4-8",
	api: "bedrock-converse-stream",
	baseUrl: "http://127.0.0.1:1",
};
export const openRouterClaude = {
	...claude,
	provider: "openrouter",
	id: "anthropic/claude-opus-4.8:batch",
	api: "openai-completions",
};
export const azureGpt = createModel("azure", "gpt-5.6-luna", "azure-openai-responses", [5, 30, 0.5, 6.25]);
export const openRouterGpt = createModel("openrouter", "openai/gpt-5.6-sol", "openai-completions", [5, 30, 0.5, 6.25]);
/** Static credentials, so that the AWS SDK searches for none. */
export const BEDROCK_ENV = {
	AWS_ACCESS_KEY_ID: "dummy",
	AWS_SECRET_ACCESS_KEY: "dummy",
	AWS_REGION: "us-east-1",
	AWS_EC2_METADATA_DISABLED: "true",
	AWS_BEDROCK_FORCE_HTTP1: "1",
};

export const MODELS = [claude, bindingClaude, gatewayClaude, gpt, olderGpt, gemini, deepseek, unknown, local, tight];
