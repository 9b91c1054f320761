import { expect, test } from "bun:test";
import { getCost } from "../../src/models/pricing.ts";
import { getProviderRules } from "../../src/models/providers.ts";
import { createFakePi } from "../support/fake-pi.ts";
import { bindingClaude, claude, gatewayClaude, local, unknown } from "../support/models.ts";

test.each([
	["claude-3-5-sonnet-20241022", 5, false, false],
	["claude-sonnet-4-20250514", 5, false, false],
	["claude-opus-4-5-20251101", 5, false, true],
	["claude-opus-5", 5, false, true],
	["anthropic/claude-sonnet-5.5", 5, true, true],
	["eu.anthropic.claude-fable-5-1", 5, true, true],
	["~anthropic/claude-fable-latest", 5, true, true],
	["gpt-5.4", 30, false, false],
	["o3", 30, false, false],
	["gpt-5.6-sol", 60, false, true],
	["openai/gpt-6.2-astra", 60, true, true],
	["deepseek-v4-pro", undefined, false, false],
	["gpt-oss-120b", undefined, false, false],
	["qwopus3.5-4b", undefined, false, false],
])("%s lasts %p minutes, binds reasoning: %p, bills it again: %p", (id, minutes, binds, bills) => {
	const rules = getProviderRules({ ...unknown, id, name: id });
	expect([rules.ttlMinutes, rules.bindsReasoning, rules.billsOldReasoning]).toEqual([minutes, binds, bills]);
});

test("only a Claude that pi does not ask to drop stale reasoning rejects it", () => {
	expect(getProviderRules(bindingClaude).rejectsStaleReasoning).toBe(false);
	expect(getProviderRules(gatewayClaude).rejectsStaleReasoning).toBe(true);
});

test.each([
	[{ id: "deepseek-v4-pro", provider: "deepseek" }, 720],
	[{ id: "deepseek-v4-pro", baseUrl: "https://api.deepseek.com/v1" }, 720],
	[{ id: "deepseek/deepseek-v4-pro", provider: "openrouter" }, undefined],
	[{ id: "kimi-k3", provider: "moonshotai" }, 5],
	[{ id: "kimi-k2.6", provider: "moonshotai" }, undefined],
	[{ id: "moonshotai/Kimi-K3", provider: "together" }, undefined],
	[{ id: "qwen3.7-plus", compat: { cacheControlFormat: "anthropic" } }, 5, "blocks"],
	[{ id: "qwen3.7-plus", api: "anthropic-messages", cost: { input: 1, cacheWrite: 1.25 } }, 5, "blocks"],
	[{ id: "qwen3.7-plus", api: "anthropic-messages" }, undefined],
])("the route %j decides the TTL, %p", (model, minutes, lookback = undefined) => {
	const rules = getProviderRules({ ...unknown, ...model });
	expect([rules.ttlMinutes, rules.lookback]).toEqual([minutes, lookback]);
});

test("long retention gives a day only before GPT-5.6, and only by API key", () => {
	const getLongTtl = (id, route) => getProviderRules({ ...unknown, id }, route).longTtlMinutes;
	expect([getLongTtl("gpt-5.4"), getLongTtl("gpt-5.6"), getLongTtl("gpt-5.4", { isSubscription: true })]).toEqual([
		1440,
		undefined,
		undefined,
	]);
});

test.each([
	["us.anthropic.claude-opus-5-5", undefined, false],
	["us.anthropic.claude-opus-5-5", "us-gov-west-1", true],
	["us-gov.anthropic.claude-opus-5-5", undefined, true],
	["us.anthropic.claude-mythos-5-1", undefined, true],
])("on Bedrock, %s in the region %p rejects stale reasoning: %p", (id, awsRegion, rejects) => {
	expect(
		getProviderRules({ ...unknown, id, api: "bedrock-converse-stream" }, { awsRegion }).rejectsStaleReasoning,
	).toBe(rejects);
});

test("Copilot is billed by the token, although it is a sign-in", async () => {
	const pi = Object.assign(createFakePi({}, { model: { ...claude, provider: "github-copilot" } }), {
		isSignedIn: true,
	});
	expect(JSON.parse(await pi.restart().work(1).command("status --json")).billed).toBe(true);
});

test("a request is priced at its tier, and a miss at the write price or else the input price", () => {
	const tiers = [{ inputTokensAbove: 2e6, input: 10, output: 20, cacheRead: 1, cacheWrite: 0 }];
	const cost = { input: 4, output: 10, cacheRead: 0.4, cacheWrite: 5, tiers };
	expect(getCost({ cost }, { prompt: 2e6, read: 1e6, output: 1e6 })).toBeCloseTo(0.4 + 5 + 10);
	expect(getCost({ cost }, { prompt: 3e6, read: 1e6 })).toBeCloseTo(1 + 20);
	expect(getCost({ cost: { ...cost, cacheWrite: 0.1 } }, { prompt: 1e6, read: 0 })).toBeCloseTo(4);
	expect(getCost({ cost, oneHourWrites: true }, { prompt: 1e6, read: 0 })).toBeCloseTo(8);
});

test.each([
	[{ id: "Qwopus3.5-27B-Claude-4.6-Opus-Reasoning" }, false],
	[{ id: "GLM-4.7-Flash-Claude-Opus-4.5-High-Reasoning" }, false],
	[{ id: "claude-opus-4.5-reasoning:8b" }, false],
	[{ id: "gpt-5-coder-Q4_K_M" }, false],
	[{ id: "Hermes-Claude-Opus-5.5" }, false],
	[{ id: "claude-writer" }, false],
	[{ id: "Phi-4-GPT-5-Codex" }, false],
	[{ id: "gpt-neox" }, false],
	[{ id: "qwen3.5", name: "Claude Opus 4.6 tune" }, false],
	[{ id: "acme/Apriel-15B-Gemini-3-Pro", baseUrl: unknown.baseUrl, cost: unknown.cost }, false],
	[{ id: "claude-opus-5-5" }, true],
	[{ id: "ollama/claude-opus-5-5" }, true],
	[{ id: "us.anthropic.claude-sonnet-4-5-20250929-v1:0" }, true],
	[{ id: "copilot-gpt-5.6-sol" }, true],
	[{ id: "gemini-3.5-flash" }, true],
	[{ id: "sonnet" }, true],
	[{ id: "default", name: "Claude Opus 5.5 (proxy)" }, true],
	[{ id: "work-claude", api: "anthropic-messages" }, true],
	[{ id: "work-claude", cost: claude.cost }, true],
	[{ id: "ft:gpt-4.1:acme:distilled", provider: "openai", baseUrl: "https://api.openai.com/v1" }, true],
])("%j, by default on a local address, is a hosted model: %p", (model, isHosted) => {
	expect(getProviderRules({ ...local, name: model.id, ...model }).isHosted).toBe(isHosted);
});
