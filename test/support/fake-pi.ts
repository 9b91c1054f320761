// The extension on pi's real session store, with the conversation, the clock and the provider simulated by the test.
import { setSystemTime } from "bun:test";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { calculateCost } from "@earendil-works/pi-ai";
import { convertToLlm, ExtensionRunner, SessionManager } from "@earendil-works/pi-coding-agent";
import contextDiet from "../../index.ts";
import { ExtensionRuntime } from "../../src/hooks/runtime.ts";
import { sumBy } from "../../src/utils/math.ts";
import { claude, MODELS } from "./models.ts";
import { afterTest, createTempDirectory } from "./scratch.ts";

/** Each FakePi has a directory. A run creates and removes over a thousand, which is slow on a disk. */
const MEMORY_DIRECTORY = existsSync("/dev/shm") ? "/dev/shm" : undefined;
const generatedLogs = new Map();

export const createTextBlock = (value) => ({ type: "text", text: value });
export const image = { type: "image", data: "aW1hZ2U=", mimeType: "image/png" };
export const createSignedThinking = (name) => ({
	type: "thinking",
	thinking: `About ${name}`,
	thinkingSignature: `signature-${name}`,
});
export const createPlainThinking = (thinking) => ({
	type: "thinking",
	thinking,
	thinkingSignature: "reasoning_content",
});
export const generateLog = (name, lines = 100) =>
	generatedLogs.getOrInsertComputed(`${lines} ${name}`, () =>
		Array.from({ length: lines }, (_, line) => `${name} line ${line} of the output`).join("\n"),
	);

export const getResultText = (message) => message.output ?? message.content.map((block) => block.text ?? "").join("");
export const getResults = (messages) => messages.filter(({ role }) => role === "toolResult").map(getResultText);
export const getBlocks = (messages, type) =>
	messages.flatMap(({ role, content }) => (role === "assistant" ? content.filter((block) => block.type === type) : []));
export const PLACEHOLDER = /\[elided \d[^\n]*?context-diet:([\w-]+)\]/g;
export const isStub = (value) => value.startsWith("[elided ");
export const countStubs = (messages) => getResults(messages).filter(isStub).length;
export const findRecallPath = (value) => value.match(/context-diet:[\w-]+/)?.[0];

/** A deep copy of plain data. Unlike `structuredClone`, it shares strings, so its cost does not depend on their length. */
export function cloneData(value) {
	if (typeof value !== "object" || value === null) return value;
	if (Array.isArray(value)) return value.map(cloneData);
	const copy = { ...value };
	for (const key in copy) if (typeof copy[key] === "object") copy[key] = cloneData(copy[key]);
	return copy;
}

/** Deep equality of plain data, including the order of keys, on which a prefix cache depends. */
function isIdentical(left, right) {
	if (left === right) return true;
	if (typeof left !== "object" || typeof right !== "object" || !left || !right) return false;
	if (Array.isArray(left)) {
		if (left.length !== right.length) return false;
		for (let index = 0; index < left.length; index++) if (!isIdentical(left[index], right[index])) return false;
		return true;
	}
	const rightKeys = Object.keys(right);
	let index = 0;
	for (const key in left) if (key !== rightKeys[index++] || !isIdentical(left[key], right[key])) return false;
	return index === rightKeys.length;
}

/** The fields that reach the provider, one tuple for each message. */
const getSentFields = (messages) =>
	convertToLlm(messages)
		.filter(({ stopReason }) => stopReason !== "error" && stopReason !== "aborted")
		.map(({ role, content, toolCallId }) => [role, content, toolCallId]);

/** What reaches the provider, one string for each message. */
export const serializeMessages = (messages) => getSentFields(messages).map((fields) => JSON.stringify(fields));

/** Whether the serialised request `before` is a prefix of the serialised request `after`. */
export function extendsRequest(before, after) {
	const afterFields = getSentFields(after);
	return getSentFields(before).every(
		(fields, index) =>
			isIdentical(fields, afterFields[index]) || JSON.stringify(fields) === JSON.stringify(afterFields[index]),
	);
}

export class FakePi {
	agentDir = createTempDirectory(MEMORY_DIRECTORY);
	configPath = join(this.agentDir, "context-diet.json");
	store = SessionManager.inMemory("/project");
	now = Date.UTC(2026, 0, 1);
	tools = ["read", "bash", "edit", "write"];
	settings = {};
	systemTokens = 1500;
	/** Within how many messages of the end Claude finds an edited history. It ignores breakpoints. */
	lookback = 0;
	#cwd = `${this.agentDir}-project`;
	isTrusted = true;
	isSignedIn = false;
	idle = true;
	notices = [];
	footer;
	/** The last request, and the dollars that all of them cost. */
	sent = [];
	bill = 0;
	serial = 0;
	/** The handlers of an extension that is loaded after this one. */
	otherHandlers = new Map();
	/** What each model's cache holds. */
	caches = new Map();
	/** The fields and the JSON of each message of the last billed request. */
	#serialized = [];

	/** `cacheMinutes` is how long the provider really keeps its cache. */
	constructor({ config, model = claude, cacheMinutes = 5 } = {}) {
		Object.assign(this, { model, cacheMinutes });
		this.pause(0);
		if (config) this.configure(config);
		this.start();
	}

	start() {
		process.env.PI_CODING_AGENT_DIR = this.agentDir;
		this.handlers = new Map();
		this.api = {
			on: (name, handler) => {
				const getOtherHandlers = () => (this.handlers.get(name) ?? []).filter((other) => other !== handler);
				this.handlers.set(name, [...getOtherHandlers(), handler]);
				return () => this.handlers.set(name, getOtherHandlers());
			},
			registerCommand: (_name, command) => Object.assign(this, { registered: command }),
			appendEntry: (type, data) => this.store.appendCustomEntry(type, data),
			getActiveTools: () => this.tools,
			getAllTools: () => this.allTools ?? [],
			registerToolRenderer: (resolve) => Object.assign(this, { resolveRenderers: resolve }),
			getSettings: () => this.settings,
			appendUsage() {},
			registerFlag() {},
			getFlag: () => this.flag,
			registerEntryRenderer: (_type, renderEntry) => Object.assign(this, { renderEntry }),
		};
		this.ui = {
			notify: (message) => this.notices.push(message),
			setStatus: (_key, footer) => Object.assign(this, { footer }),
			custom: async () => undefined,
			theme: { fg: (color, value) => `<${color}>${value}</>` },
		};
		// pi's runner, with this extension and one other, whose handlers a test can declare.
		const own = { flags: new Map([["context-diet", {}]]), handlers: new Map() };
		const other = { flags: new Map(), handlers: this.otherHandlers };
		this.runner = new ExtensionRunner([own, other], {}, this.#cwd, this.store, {});
		this.runner.createContext();
		contextDiet(this.api);
		this.emit("session_start");
	}

	/** A new process, on the session as its file would hold it. */
	restart(entries = [this.store.getHeader(), ...this.store.getEntries()]) {
		this.store = SessionManager.inMemory("/project", undefined, JSON.parse(JSON.stringify(entries)));
		this.start();
		return this;
	}

	/** The project directory. Few tests need it to exist, so it is created on first use. */
	get cwd() {
		const directory = this.#cwd;
		if (directory.startsWith(this.agentDir) && mkdirSync(directory, { recursive: true }))
			afterTest(() => rmSync(directory, { recursive: true, force: true }));
		return directory;
	}

	set cwd(directory) {
		this.#cwd = directory;
	}

	get ctx() {
		const findModel = (provider, id) =>
			[this.model, ...MODELS].find((model) => model.provider === provider && model.id === id);
		const { store: sessionManager, model, ui, mode } = this;
		return {
			sessionManager,
			model,
			ui,
			mode,
			cwd: this.#cwd,
			hasUI: true,
			modelRegistry: { find: findModel, isUsingOAuth: () => this.isSignedIn },
			isProjectTrusted: () => this.isTrusted,
			isIdle: () => this.idle,
			getSystemPrompt: () => this.systemPrompt ?? "",
		};
	}

	/** What the pure modules are given at this point. */
	createContext() {
		return new ExtensionRuntime({ ...this.api, on() {} }).createContext(this.ctx);
	}

	emit(name, event = {}) {
		return (this.handlers.get(name) ?? []).map((handler) => handler(event, this.ctx)).findLast(Boolean);
	}

	async command(input = "") {
		await this.registered.handler(input, this.ctx);
		return this.notices.at(-1);
	}

	configure(config) {
		writeFileSync(this.configPath, typeof config === "string" ? config : JSON.stringify(config));
		return this;
	}

	pause(minutes) {
		this.now += minutes * 60_000;
		setSystemTime(this.now);
		return this;
	}

	append(message) {
		return this.store.appendMessage({ ...message, timestamp: this.now });
	}

	user(content = "Go on.") {
		const { message } = this.emit("before_agent_start") ?? {};
		this.append({ role: "user", content });
		if (message) this.store.appendCustomMessageEntry(message.customType, message.content, message.display);
		return this;
	}

	shell(command, output, more = {}) {
		this.append({ role: "bashExecution", command, output, exitCode: 0, cancelled: false, truncated: false, ...more });
		return this;
	}

	getHistory() {
		return cloneData(this.store.buildSessionContext().messages);
	}

	/** The next request. `before` simulates an extension that edits it first. */
	request(before) {
		if (before) this.otherHandlers.set("context", [before]);
		const messages = before ? before(this.getHistory()) : this.getHistory();
		this.emit("context", { messages });
		this.sent = messages;
		for (const handler of this.handlers.get("context_with_system")) {
			this.sent = handler({ messages: this.sent }, this.ctx)?.messages ?? this.sent;
		}
		return this.sent;
	}

	/** Hands the last request to the payload hooks, in a form without breakpoints. `this.editPayload` simulates a later hook. */
	send() {
		const payload = { body: this.sent };
		this.emit("before_provider_request", { payload });
		this.runner[Symbol.for("context-diet.payloadListener")]?.(this.editPayload?.(payload) ?? payload);
	}

	/** Adds an extension whose payload hook runs after ours. */
	addPayloadHook(editPayload) {
		this.otherHandlers.set("before_provider_request", [editPayload]);
		return Object.assign(this, { editPayload });
	}

	/** Sends a request and records the reply, billed by a provider with a prefix cache. */
	reply(content, more) {
		this.request();
		return this.answer(content, more);
	}

	/** Equals `serializeMessages(this.sent)`, but serialises only the messages that differ from the last request's. */
	#serializeRequest() {
		this.#serialized = getSentFields(this.sent).map((fields, index) => {
			const previous = this.#serialized[index];
			return isIdentical(previous?.fields, fields)
				? previous
				: { fields: cloneData(fields), json: JSON.stringify(fields) };
		});
		return this.#serialized.map(({ json }) => json);
	}

	/** Records the reply to the request that has just been made. */
	answer(content = [createTextBlock("Done.")], more = {}) {
		const { model } = this;
		const cached = this.caches.get(model.id) ?? { parts: [], at: 0 };
		const parts = this.#serializeRequest();
		const countTokens = (list) => this.systemTokens + Math.round(sumBy(list, (part) => part.length) / 4);
		const differs = cached.parts.findIndex((part, index) => part !== parts[index]);
		const isFound = model.api !== "anthropic-messages" || parts.length - differs <= this.lookback;
		const common = differs === -1 ? cached.parts : parts.slice(0, isFound ? differs : 0);
		const cacheRead = this.now - cached.at < this.cacheMinutes * 60_000 ? countTokens(common) : 0;
		const fresh = {
			input: 0,
			cacheWrite: 0,
			[model.cost.cacheWrite ? "cacheWrite" : "input"]: countTokens(parts) - cacheRead,
		};
		const usage = {
			...fresh,
			cacheRead,
			output: Math.round(JSON.stringify(content).length / 4),
			cost: {},
			...more.usage,
		};
		this.bill += calculateCost(model, usage).total;
		this.caches.set(model.id, { parts, at: this.now });
		const stopReason = content.some(({ type }) => type === "toolCall") ? "toolUse" : "stop";
		const { api, provider, id } = model;
		const message = { role: "assistant", content, api, provider, model: id, stopReason, ...more, usage };
		this.send();
		this.emit("message_end", { message });
		this.append(message);
		return this.pause(0.1);
	}

	/** One turn with parallel calls, each `{ tool, input, output, isError, id }`. A recall needs no output. */
	calls(calls, before = []) {
		const blocks = calls.map(({ tool, input, id = `call-${this.serial++}` }) => ({
			type: "toolCall",
			id,
			name: tool,
			arguments: input,
		}));
		this.reply([...before, ...blocks]);
		for (const [index, { tool: toolName, input, output = "ENOENT", isError = false }] of calls.entries()) {
			const blocked = this.emit("tool_call", { toolName, input });
			const ran = { content: typeof output === "string" ? [createTextBlock(output)] : output, isError };
			this.result = blocked
				? { content: [createTextBlock(blocked.reason)], isError: true }
				: { ...ran, ...this.emit("tool_result", { toolName, input }) };
			this.resultId = this.append({ role: "toolResult", toolCallId: blocks[index].id, toolName, ...this.result });
		}
		return this;
	}

	call(tool, input, output, more = {}) {
		return this.calls([{ tool, input, output, ...more }]);
	}

	/** What `read` returns for a path, without a turn. */
	recall(path, range = {}) {
		return this.emit("tool_result", { toolName: "read", input: { path, ...range } });
	}

	/** Turns that each run a new command with a long output. `before` gives the blocks that lead each reply. */
	work(turns, before = () => []) {
		for (let turn = 0; turn < turns; turn++) {
			const name = `job${this.serial}`;
			this.calls([{ tool: "bash", input: { command: `make ${name}` }, output: generateLog(name) }], before(name));
		}
		return this;
	}

	/** Turns with nothing to elide. */
	chat(turns) {
		for (let turn = 0; turn < turns; turn++) this.user().reply();
		return this;
	}

	/** The first request after a long pause. */
	resume() {
		return this.pause(24 * 60)
			.user()
			.request();
	}

	/** A usage entry, such as a warm's, that read some tokens from the cache. */
	usage(kind, cacheRead = 0, dollars = 0) {
		const tokens = { input: 0, output: 1, cacheRead, cacheWrite: 0 };
		this.store.appendUsage(kind, this.model.provider, this.model.id, {
			...tokens,
			cost: { cacheRead: dollars, total: dollars },
		});
		return this;
	}

	compact(keepEntries = 4) {
		this.store.appendCompaction("A summary.", this.store.getBranch().at(-keepEntries)?.id ?? null, 0);
		return this;
	}

	getPasses() {
		return this.store.getBranch().flatMap(({ data }) => (data?.type === "pass" ? [data] : []));
	}
}

/** A session that has had its first prompt, in which output is stale after two turns and waits for a cold start. */
export function createFakePi(config = {}, options = {}) {
	return new FakePi({ config: { mode: "cold", keepTurns: 2, ...config }, ...options }).user("Fix the build.");
}
