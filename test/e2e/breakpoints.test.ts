// A real pi against a loopback server in each route's own format, which accepts or fails the requests with our breakpoints.
import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { BEDROCK_ENV } from "../support/models.ts";
import { HOSTS, ON_BUN, runPi, WITH_EXTENSION } from "../support/pi-process.ts";
import { createScenario } from "../support/real-pi.ts";
import { afterTest } from "../support/scratch.ts";

const TURNS = 14;

const encodeServerEvent = (event) => Buffer.from(`event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);

/** One frame of AWS's event stream: lengths, their CRC, one string header each for the types, the payload, and a CRC. */
function encodeAwsEvent({ type, ...payload }) {
	const encodeInteger = (value) => Buffer.from(Uint32Array.of(value).buffer).reverse();
	const appendCrc = (...parts) => Buffer.concat([...parts, encodeInteger(Bun.hash.crc32(Buffer.concat(parts)))]);
	const encodeHeader = (name, value) =>
		`${String.fromCharCode(name.length)}${name}\x07\0${String.fromCharCode(value.length)}${value}`;
	const headers = Buffer.from(encodeHeader(":message-type", "event") + encodeHeader(":event-type", type));
	const body = Buffer.from(JSON.stringify(payload));
	const prelude = appendCrc(encodeInteger(16 + headers.length + body.length), encodeInteger(headers.length));
	return appendCrc(prelude, headers, body);
}

const hasOpenAiBreakpoint = (body) => JSON.stringify(body).includes("prompt_cache_breakpoint");

function createCompletionsEvents(id, json, tokens) {
	const call = { index: 0, id, type: "function", function: { name: "read", arguments: json } };
	const delta = json ? { tool_calls: [call] } : { content: "Done." };
	const choices = [{ index: 0, delta, finish_reason: json ? "tool_calls" : "stop" }];
	return [{ type: "message", id, choices, usage: { prompt_tokens: tokens, completion_tokens: 20 } }];
}

const ROUTES = {
	Anthropic: {
		model: { id: "claude-opus-4-8", api: "anthropic-messages" },
		isMarked: ({ messages }) => JSON.stringify(messages.slice(0, -1)).includes("cache_control"),
		events: (id, json, tokens) => [
			{ type: "message_start", message: { id, usage: { input_tokens: 0, cache_creation_input_tokens: tokens } } },
			{
				type: "content_block_start",
				index: 0,
				content_block: json ? { type: "tool_use", id, name: "read", input: {} } : { type: "text", text: "" },
			},
			{
				type: "content_block_delta",
				index: 0,
				delta: json ? { type: "input_json_delta", partial_json: json } : { type: "text_delta", text: "Done." },
			},
			{ type: "content_block_stop", index: 0 },
			{ type: "message_delta", delta: { stop_reason: json ? "tool_use" : "end_turn" }, usage: { output_tokens: 20 } },
			{ type: "message_stop" },
		],
	},
	OpenAI: {
		model: { id: "gpt-5.6", api: "openai-responses", compat: { supportsExplicitPromptCacheMode: true } },
		isMarked: hasOpenAiBreakpoint,
		events(id, json, tokens) {
			const part = json
				? { type: "function_call", id: `fc_${id}`, call_id: id, name: "read", arguments: json }
				: { type: "message", id, role: "assistant", content: [{ type: "output_text", text: "Done." }] };
			const usage = { input_tokens: tokens, output_tokens: 20, total_tokens: tokens + 20 };
			return [
				{ type: "response.output_item.added", output_index: 0, item: part },
				{ type: "response.output_item.done", output_index: 0, item: part },
				{ type: "response.completed", response: { id, status: "completed", output: [part], usage } },
			];
		},
	},
	Bedrock: {
		model: { id: "us.anthropic.claude-opus-4-8", api: "bedrock-converse-stream" },
		isMarked: ({ messages }) => JSON.stringify(messages.slice(0, -1)).includes("cachePoint"),
		encodeEvent: encodeAwsEvent,
		events: (toolUseId, json, tokens) => [
			{ type: "messageStart", role: "assistant" },
			...(json
				? [{ type: "contentBlockStart", contentBlockIndex: 0, start: { toolUse: { toolUseId, name: "read" } } }]
				: []),
			{
				type: "contentBlockDelta",
				contentBlockIndex: 0,
				delta: json ? { toolUse: { input: json } } : { text: "Done." },
			},
			{ type: "contentBlockStop", contentBlockIndex: 0 },
			{ type: "messageStop", stopReason: json ? "tool_use" : "end_turn" },
			{ type: "metadata", usage: { inputTokens: 0, cacheWriteInputTokens: tokens, outputTokens: 20 } },
		],
	},
	"OpenRouter's GPT": {
		provider: "openrouter",
		model: { id: "openai/gpt-5.6-test", api: "openai-completions" },
		isMarked: hasOpenAiBreakpoint,
		events: createCompletionsEvents,
	},
	"OpenRouter's Claude": {
		provider: "openrouter",
		model: { id: "anthropic/claude-opus-4.8-test", api: "openai-completions" },
		isMarked: ({ messages }) => JSON.stringify(messages.slice(1, -1)).includes("cache_control"),
		events: createCompletionsEvents,
	},
};
ROUTES.Azure = { ...ROUTES.OpenAI, model: { id: "gpt-5.6", api: "azure-openai-responses" } };

/** Runs one prompt. The server answers a request that has our breakpoints with `status`. */
async function runPrompt(route, status, host = ON_BUN) {
	const { provider = "scripted", model, isMarked, events, encodeEvent = encodeServerEvent } = ROUTES[route];
	const counts = { marked: 0, answered: 0 };
	const server = Bun.serve({
		hostname: "127.0.0.1",
		port: 0,
		async fetch(request) {
			const body = await request.json();
			if (isMarked(body)) counts.marked++;
			if (isMarked(body) && status !== 200) {
				const error = { type: "error", message: "Not this.", error: { type: "api_error", message: "Not this." } };
				return Response.json(error, { status, headers: { "x-amzn-errortype": "ValidationException" } });
			}
			const turn = counts.answered++;
			const json = turn < TURNS && JSON.stringify({ path: `f${turn % 10}.txt`, limit: 1000 + turn });
			const frames = events(`id${turn}`, json, JSON.stringify(body).length >> 2).map(encodeEvent);
			return new Response(Buffer.concat(frames), { headers: { "content-type": "text/event-stream" } });
		},
	});
	afterTest(() => server.stop(true));
	const scenario = await createScenario({ config: { mode: "always" } });
	const baseUrl = server.url.origin;
	const models = [{ ...model, baseUrl, cost: { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 } }];
	const providers = { [provider]: { baseUrl, api: model.api, apiKey: "none", models } };
	writeFileSync(join(scenario.agentDir, "models.json"), JSON.stringify({ providers }));
	// Empty values keep a developer's own Azure endpoint from replacing the server's.
	const env = { ...BEDROCK_ENV, AZURE_OPENAI_BASE_URL: "", AZURE_OPENAI_RESOURCE_NAME: "" };
	const modelArguments = ["--provider", provider, "--model", model.id];
	const { stdout, stderr } = await runPi(host, scenario, [...WITH_EXTENSION, ...modelArguments, "-p", "Read."], env);
	return { stdout, ...counts, isDisabled: stderr.includes("rejected the cache breakpoints") };
}

const FINISHED = { stdout: "Done.\n", answered: TURNS + 1 };

test.each([
	...Object.keys(ROUTES).map((route) => [route, 400, 1, ON_BUN]),
	["Anthropic", 500, 2, ON_BUN],
	["Anthropic", 400, 0, HOSTS.find(({ isOld }) => isOld)],
])("on %s with the status %d, the run finishes after %d failures", async (route, status, failures, host) => {
	expect(await runPrompt(route, status, host)).toEqual({ ...FINISHED, marked: failures, isDisabled: failures > 0 });
});

test("on Bedrock the SDK sends the breakpoints of every pass", async () => {
	const { marked, ...result } = await runPrompt("Bedrock", 200);
	expect([result, marked > 2]).toEqual([{ ...FINISHED, isDisabled: false }, true]);
});
