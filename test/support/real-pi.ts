// A real pi in this process, through its SDK, talking to the scripted provider on loopback.
import { setSystemTime } from "bun:test";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createAgentSession, DefaultResourceLoader, initTheme, SessionManager } from "@earendil-works/pi-coding-agent";
import { getMessageText, startProvider } from "../../examples/scripted-provider.ts";
import contextDiet from "../../index.ts";
import { generateLog, isStub } from "./fake-pi.ts";
import { afterTest, createTempDirectory } from "./scratch.ts";

export const getToolResults = (request) => request.messages.filter(({ role }) => role === "tool").map(getMessageText);
export const getStubs = (request) => getToolResults(request).filter(isStub);
export const getRequestText = (request) => request.messages.map(getMessageText).join("\n");
export const isSummary = (request) => getRequestText(request).includes("context summarization assistant");
export const isDigest = (request) => getMessageText(request.messages.at(-1)).includes("<digest>");
export const hasPrefix = (later, earlier) =>
	JSON.stringify(later.messages).startsWith(JSON.stringify(earlier.messages).slice(0, -1));

let limit = 1000;
/** Turns that read the project's files in order. Each finds new lines in a file that has been read before. */
export const createReads = (turns, more = {}) =>
	Array.from({ length: turns }, (_, turn) => ({
		calls: [["read", { path: `f${turn % 10}.txt`, limit: limit++ }]],
		isFresh: true,
		...more,
	}));

export const DEFAULT_CONFIG = {};

/** A scratch project and agent directory, and a provider that answers from `replies` and then says "Done." */
export async function createScenario({ config = {}, settings = {}, model, other, window = 200_000, ...server } = {}) {
	const [agentDir, cwd] = [createTempDirectory(), createTempDirectory()];
	const scenario = {
		agentDir,
		cwd,
		replies: [],
		summary: () => ({ text: "A summary." }),
		digest: () => ({ text: "<digest>In short.</digest>" }),
	};
	const timesRead = new Map();
	const refreshFile = (file) => {
		const times = timesRead.get(file) ?? 0;
		timesRead.set(file, times + 1);
		if (times === 0 || !existsSync(file)) return;
		writeFileSync(
			file,
			readFileSync(file, "utf8").replace(/ (?:line|v\d{3}) /g, ` v${String(times).padStart(3, "0")} `),
		);
	};
	const getScriptedReply = (request) => {
		const refusal = scenario.refuses?.(request);
		if (refusal) return { status: 400, ...refusal };
		if (isSummary(request)) return scenario.summary(request);
		if (isDigest(request)) return scenario.digest(request);
		const next = scenario.replies.shift() ?? { text: "Done." };
		if (next.isFresh) refreshFile(join(cwd, next.calls[0][1].path));
		return typeof next === "function" ? next(request) : next;
	};
	const provider = await startProvider({ script: getScriptedReply, cacheSeconds: 300, window, ...server });
	afterTest(provider.close);
	writeFileSync(join(agentDir, "models.json"), provider.getModelsJson(model, other));
	const usual = {
		defaultProvider: "scripted",
		defaultModel: "model",
		retry: { baseDelayMs: 1, maxRetries: 2, provider: { maxRetries: 0 } },
	};
	writeFileSync(join(agentDir, "settings.json"), JSON.stringify({ ...usual, ...settings }));
	writeFileSync(
		join(agentDir, "context-diet.json"),
		JSON.stringify(config === DEFAULT_CONFIG ? {} : { mode: "cold", keepTurns: 2, ...config }),
	);
	for (let file = 0; file < 10; file++) writeFileSync(join(cwd, `f${file}.txt`), generateLog(`f${file}`));
	return Object.assign(scenario, { requests: provider.requests });
}

export class RealPi {
	notices = [];
	footers = [];
	errors = [];

	static async open({ extensions = [contextDiet], ...options } = {}) {
		const pi = Object.assign(new RealPi(), { scenario: await createScenario(options), extensions });
		afterTest(() => pi.close());
		afterTest(() => {
			if (pi.errors.length > 0) throw new Error(JSON.stringify(pi.errors));
		});
		return pi.start();
	}

	async start(sessionFile) {
		const { agentDir, cwd } = this.scenario;
		process.env.PI_CODING_AGENT_DIR = agentDir;
		initTheme("dark");
		const none = { noSkills: true, noContextFiles: true };
		const resourceLoader = new DefaultResourceLoader({ cwd, agentDir, extensionFactories: this.extensions, ...none });
		await resourceLoader.reload();
		this.store = sessionFile ? SessionManager.open(sessionFile) : SessionManager.create(cwd);
		this.session = (await createAgentSession({ cwd, agentDir, resourceLoader, sessionManager: this.store })).session;
		this.ui = {
			notify: (text) => this.notices.push(text),
			setStatus: (_key, text) => this.footers.push(text),
			custom: async () => {},
		};
		await this.session.bindExtensions({ uiContext: this.ui, onError: (error) => this.errors.push(error) });
		return this;
	}

	async restartWithoutExtensions() {
		this.extensions = [];
		return this.restart();
	}

	async close() {
		await this.session.extensionRunner.emit({ type: "session_shutdown", reason: "quit" });
		this.session.dispose();
	}

	async restart() {
		await this.close();
		return this.start(this.store.getSessionFile());
	}

	/** Offers the scripted server under a second provider's name. */
	async addProvider(name) {
		const modelsFile = join(this.scenario.agentDir, "models.json");
		const { scripted } = JSON.parse(readFileSync(modelsFile, "utf8")).providers;
		writeFileSync(modelsFile, JSON.stringify({ providers: { scripted, [name]: scripted } }));
		return this.restart();
	}

	selectProvider(name) {
		return this.session.setModel(this.session.modelRuntime.getModel(name, "model"));
	}

	get requests() {
		return this.scenario.requests;
	}

	/** Sends a prompt, serves the replies, and returns the session's last request. */
	async run(replies = [], prompt = "Go on.") {
		this.scenario.replies.push(...replies);
		await this.session.prompt(prompt);
		return this.requests.findLast((request) => !isSummary(request) && !isDigest(request));
	}

	async command(input = "") {
		await this.session.prompt(`/context-diet ${input}`.trim());
		return this.notices.at(-1);
	}

	pause(minutes = 60) {
		setSystemTime(Date.now() + minutes * 60_000);
		return this;
	}

	get bill() {
		return this.session.getSessionStats().cost;
	}

	getEntries(type) {
		return this.store.getBranch().filter((entry) => entry.type === type);
	}
}
