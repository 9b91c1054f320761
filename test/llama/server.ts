// A real pi against llama-server on loopback. The model's output is meaningless, so a proxy passes each request on and
// answers with a scripted reply and the server's own usage or error.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../examples/pi-cli.ts";
import contextDiet from "../../index.ts";
import { isSummary, RealPi } from "../support/real-pi.ts";
import { afterTest, createTempDirectory, waitUntil } from "../support/scratch.ts";
import { ORDINARY_TOKEN_ID, writeModel } from "./model.ts";

const HOST = "127.0.0.1";
const STARTUP_TIMEOUT_MS = 60_000;
/** About 1,500 tokens, which is usual for a summary. */
const SUMMARY_CHARS = 4600;
const SENTENCES = [
	"The parser reads each record from the stream and validates its header.",
	"A request that fails is retried with a longer timeout, and then reported.",
	"export function loadRecords(source: string): Record[] { return parse(source); }",
	"Every worker keeps its own queue, which the scheduler drains in order.",
	"if (index < buffer.length) throw new Error(`Unexpected token at position`);",
];
/** pi's documentation supplies the words of its system prompt. */
const CORPUS =
	readFileSync(join(ROOT, "node_modules/@earendil-works/pi-coding-agent/README.md"), "utf8") + SENTENCES.join(" ");

const executable = Bun.which(process.env.LLAMA_SERVER || "llama-server");
if (!executable) {
	throw new Error(
		`${process.env.LLAMA_SERVER || "llama-server"} was not found. Install llama.cpp, then add llama-server to PATH or set LLAMA_SERVER to its path.`,
	);
}

/** Text of `length` characters whose lines are unique to `name`. */
export function generateText(name, length) {
	let text = "";
	for (let line = 0; text.length < length; line++) text += `${name}.${line} ${SENTENCES[line % SENTENCES.length]}\n`;
	return text.slice(0, length);
}

/** Starts llama-server on a free port, and returns its URL. */
async function startServer({ kind, template, contextSize, serverArgs }) {
	const modelPath = join(createTempDirectory(), "model.gguf");
	writeModel(modelPath, kind, CORPUS);
	const args = ["--model", modelPath, "--host", HOST, "--port", "0", "--ctx-size", String(contextSize)];
	args.push("--threads", "1", "--parallel", "1", "--offline", "--no-warmup");
	args.push("--jinja", "--chat-template-file", join(import.meta.dirname, `${template}.jinja`));
	const child = Bun.spawn([executable, ...args, ...serverArgs], { stdout: "ignore", stderr: "pipe" });
	afterTest(() => {
		child.kill(9);
		return child.exited;
	});
	let log = "";
	const logEnded = (async () => {
		for await (const chunk of child.stderr.pipeThrough(new TextDecoderStream())) log += chunk;
	})();
	const findUrl = () => /listening on (http:\/\/[\d.]+:\d+)\s/.exec(log)?.[1];
	await waitUntil(() => findUrl() || child.exitCode !== null || child.signalCode, STARTUP_TIMEOUT_MS);
	if (findUrl()) return findUrl();
	await logEnded;
	throw new Error(`llama-server exited with ${child.exitCode ?? child.signalCode}:\n${log.slice(-2000)}`);
}

async function postJson(url, body) {
	const response = await fetch(url, { method: "POST", body: JSON.stringify(body) });
	return { status: response.status, body: await response.json() };
}

/** Starts the proxy, and returns its URL. Each request is added to `requests`, with the server's counts or its error. */
function startProxy(serverUrl, requests, getReply) {
	const handleRequest = async (incoming) => {
		const { stream_options, max_completion_tokens, ...request } = await incoming.json();
		const limits = { stream: false, max_tokens: 1, logit_bias: [[ORDINARY_TOKEN_ID, 100]] };
		const { status, body } = await postJson(`${serverUrl}/v1/chat/completions`, { ...request, ...limits });
		const { usage, error } = body;
		const counts = usage && { tokens: usage.prompt_tokens, cached: usage.prompt_tokens_details.cached_tokens };
		const serial = requests.push({ ...request, ...counts, error });
		if (status !== 200) return Response.json(body, { status });

		const { text, thinking, path } = getReply(request);
		const call = { name: "read", arguments: JSON.stringify({ path }) };
		const tool_calls = path && [{ index: 0, id: `call_${serial}`, type: "function", function: call }];
		const output = await postJson(`${serverUrl}/tokenize`, {
			content: [thinking, text, path && JSON.stringify(call)].join(""),
		});
		const completion_tokens = output.body.tokens.length;
		const chunks = [
			...[{ reasoning_content: thinking }, { content: text }, { tool_calls }].map((delta) => ({
				choices: [{ delta }],
			})),
			{
				choices: [{ delta: {}, finish_reason: path ? "tool_calls" : "stop" }],
				usage: { ...usage, completion_tokens, total_tokens: usage.prompt_tokens + completion_tokens },
			},
		];
		const events = [...chunks.map((chunk) => JSON.stringify(chunk)), "[DONE]"].map((data) => `data: ${data}\n\n`);
		return new Response(events.join(""), { headers: { "content-type": "text/event-stream" } });
	};
	const proxy = Bun.serve({ hostname: HOST, port: 0, idleTimeout: 0, fetch: handleRequest });
	afterTest(() => proxy.stop(true));
	return proxy.url.origin;
}

export class LlamaPi extends RealPi {
	fileCount = 0;

	/** `contextSize` is the server's real context, and `window` the one declared to pi. */
	static async open({
		kind = "full attention",
		template = "strict-roles",
		window = 32_768,
		contextSize = window,
		serverArgs = [],
		config = {},
		settings = {},
		hasDiet = true,
	} = {}) {
		const scenario = { agentDir: createTempDirectory(), cwd: createTempDirectory(), replies: [], requests: [] };
		const getReply = (request) =>
			isSummary(request)
				? { text: generateText("summary", SUMMARY_CHARS) }
				: (scenario.replies.shift() ?? { text: "Done." });
		const proxyUrl = startProxy(
			await startServer({ kind, template, contextSize, serverArgs }),
			scenario.requests,
			getReply,
		);
		const models = [{ id: "tiny", reasoning: true, contextWindow: window, maxTokens: 2000 }];
		const compat = { supportsDeveloperRole: false, supportsReasoningEffort: false };
		const llama = { baseUrl: `${proxyUrl}/v1`, api: "openai-completions", apiKey: "none", compat, models };
		const files = {
			"models.json": { providers: { llama } },
			"settings.json": {
				defaultProvider: "llama",
				defaultModel: "tiny",
				retry: { baseDelayMs: 1, maxRetries: 1, provider: { maxRetries: 0 } },
				...settings,
			},
			"context-diet.json": config,
		};
		for (const [name, value] of Object.entries(files))
			writeFileSync(join(scenario.agentDir, name), JSON.stringify(value));
		const pi = Object.assign(new LlamaPi(), { scenario: scenario, extensions: hasDiet ? [contextDiet] : [] });
		afterTest(async () => {
			await pi.close();
			if (pi.errors.length > 0) throw new Error(JSON.stringify(pi.errors));
		});
		return pi.start();
	}

	/** Sends a prompt that is answered after `readCount` reads of new files. Returns the last request. */
	runTask(readCount, { fileChars = 2500, reasoningChars = 0, firstFile } = {}) {
		const replies = Array.from({ length: readCount }, (_, index) => {
			const path = (index === 0 && firstFile) || `file${this.fileCount++}.txt`;
			writeFileSync(join(this.scenario.cwd, path), generateText(path, fileChars));
			return { path, thinking: generateText("step", reasoningChars) || undefined };
		});
		return this.run(replies);
	}

	get serverErrors() {
		return this.requests.flatMap(({ error }) => error ?? []);
	}

	/** The number of prompts that ended in a final reply. */
	get answerCount() {
		return this.getEntries("message").filter(({ message }) => message.stopReason === "stop").length;
	}

	get lastQuote() {
		return this.getEntries("custom").findLast(({ data }) => data?.type === "pass")?.data.quote;
	}
}
