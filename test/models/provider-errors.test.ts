import { expect, test } from "bun:test";
import { mayBeRefusal, parseContextSize } from "../../src/models/provider-errors.ts";

test.each([
	["400 request (14021 tokens) exceeds the available context size (12288 tokens), try increasing it", 12_288],
	['{"type":"exceed_context_size_error","n_prompt_tokens":14021,"n_ctx":12288}', 12_288],
	["This model's maximum context length is 16,384 tokens. However, you requested 20000", 16_384],
	["prompt is too long: 213462 tokens > 200000 maximum", 200_000],
	["prompt token count of 70000 exceeds the limit of 64000", 64_000],
	["429 Rate limit reached: 30000 tokens per minute", undefined],
	["Your input exceeds the context window of this model", undefined],
])("the context size in %j is %p", (message, size) => {
	expect(parseContextSize(message)).toBe(size);
});

test.each([
	["400 Invalid message sequence", true],
	["500 Jinja Exception: roles must alternate", true],
	["400 Your credit balance is too low", false],
	["429 Slow down", false],
	["500 The provider is overloaded.", false],
	["Connection error.", false],
])("%j may be a refusal of the content: %p", (message, expected) => {
	expect(mayBeRefusal(message)).toBe(expected);
});
