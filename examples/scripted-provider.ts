// An OpenAI-compatible server on loopback that answers from a script. Like a real provider, it keeps a prefix cache
// that expires, reports usage, and refuses a request that does not fit its window.
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

const CHARS_PER_TOKEN = 4;
const MAX_CACHED_PREFIXES = 16;

export interface WireMessage {
	role: string;
	content: string | { type: string; text?: string }[] | null;
	reasoning_content?: string;
	tool_call_id?: string;
	tool_calls?: { id: string; function: { name: string; arguments: string } }[];
}

export interface WireRequest {
	model: string;
	messages: WireMessage[];
	tools?: unknown[];
	max_completion_tokens?: number;
	/** Added by this server: the prompt's size, how much of it was cached, and whether pi disconnected before the reply. */
	headers: IncomingHttpHeaders;
	tokens: number;
	cached: number;
	wasAborted?: boolean;
}

export interface Reply {
	text?: string;
	thinking?: string;
	calls?: [name: string, input: object][];
	finish?: "length";
	/** The status and message of an HTTP error that is sent instead of a reply. */
	status?: number;
	error?: string;
}

export interface ProviderOptions {
	script(request: WireRequest): Reply | Promise<Reply>;
	cacheSeconds: number;
	window: number;
	/** Whether replies include usage. Defaults to true. */
	reportsUsage?: boolean;
}

export interface ScriptedProvider {
	requests: WireRequest[];
	/** The text of a models.json that offers this server as `scripted/model` and `scripted/other`. */
	getModelsJson(model?: object, other?: object): string;
	close(): void;
}

export async function startProvider(options: ProviderOptions): Promise<ScriptedProvider> {
	const { script, cacheSeconds, window, reportsUsage = true } = options;
	const requests: WireRequest[] = [];
	let cache: { parts: string[]; at: number }[] = [];

	const server = createServer(async (incoming, response) => {
		const request = (await json(incoming)) as WireRequest;
		const parts = [[request.model, request.tools], ...request.messages].map((part) => JSON.stringify(part));
		cache = cache.filter(({ at }) => Date.now() - at < cacheSeconds * 1000);
		request.headers = incoming.headers;
		request.tokens = estimateTokens(parts);
		request.cached = Math.max(0, ...cache.map((entry) => estimateTokens(getCommonPrefix(entry.parts, parts))));
		const requestNumber = requests.push(request);
		response.on("close", () => Object.assign(request, { wasAborted: !response.writableEnded }));
		if (request.tokens > window)
			return sendError(response, 400, `This model's maximum context length is ${window} tokens.`);
		const reply = await script(request);
		if (reply.status)
			return sendError(
				response,
				reply.status,
				reply.error ?? (reply.status < 500 ? "Refused." : "The provider is overloaded."),
			);
		cache = [...cache.slice(1 - MAX_CACHED_PREFIXES), { parts, at: Date.now() }];
		sendReply(response, reply, requestNumber, reportsUsage ? request : undefined);
	});
	await once(server.listen(0, "127.0.0.1"), "listening");

	const baseUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
	const cost = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 0 };
	const defaultModel = {
		id: "model",
		cost,
		contextWindow: window,
		maxTokens: 8000,
		promptCache: { short: cacheSeconds || 300 },
	};
	return {
		requests,
		getModelsJson(model, other) {
			const models = [
				{ ...defaultModel, ...model },
				{ ...defaultModel, id: "other", ...other },
			];
			return JSON.stringify({
				providers: { scripted: { baseUrl, api: "openai-completions", apiKey: "none", models } },
			});
		},
		close: () => server.close().closeAllConnections(),
	};
}

export function getMessageText({ content }: WireMessage): string {
	return typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("");
}

function sendReply(
	response: ServerResponse,
	reply: Reply,
	requestNumber: number,
	request: WireRequest | undefined,
): void {
	const tool_calls = reply.calls?.map(([name, input], index) => ({
		index,
		id: `call_${requestNumber}_${index}`,
		type: "function",
		function: { name, arguments: JSON.stringify(input) },
	}));
	const deltas = [{ reasoning_content: reply.thinking }, { content: reply.text }, { tool_calls }];
	const usage = request && {
		prompt_tokens: request.tokens,
		completion_tokens: estimateTokens(deltas.map((delta) => JSON.stringify(delta))),
		prompt_tokens_details: { cached_tokens: request.cached },
	};
	const finish_reason = reply.finish ?? (tool_calls ? "tool_calls" : "stop");
	const chunks = [
		...deltas.map((delta) => ({ choices: [{ delta }] })),
		{ choices: [{ delta: {}, finish_reason }], usage },
	];
	response.writeHead(200, { "content-type": "text/event-stream" });
	response.end(`${chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("")}data: [DONE]\n\n`);
}

function sendError(response: ServerResponse, status: number, message: string): void {
	response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ error: { message } }));
}

function getCommonPrefix(cachedParts: string[], parts: string[]): string[] {
	const mismatchIndex = parts.findIndex((part, index) => part !== cachedParts[index]);
	return mismatchIndex === -1 ? parts : parts.slice(0, mismatchIndex);
}

function estimateTokens(parts: string[]): number {
	// A character of three bytes, as in Chinese, counts as a whole token.
	const getWeightedLength = (part: string): number => part.length + 1.5 * (Buffer.byteLength(part) - part.length);
	return Math.ceil(parts.reduce((chars, part) => chars + getWeightedLength(part), 0) / CHARS_PER_TOKEN);
}
