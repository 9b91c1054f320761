// Plays one script through a whole pi: its agent loop, adapters, cache warming and compaction.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import {
	type AgentSession,
	createAgentSession,
	DefaultResourceLoader,
	type ExtensionAPI,
	ModelRuntime,
	SessionManager,
	SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { Agent } from "./agent.ts";
import { advanceClock, installClock, resetClock } from "./clock.ts";
import type { CostCategory } from "./cost-breakdown.ts";
import type { SimulatedModel } from "./models.ts";
import { Provider } from "./provider.ts";
import { isTurn, type Script } from "./script.ts";

/** Nothing listens there, and nothing is sent, since `fetch` is replaced. */
const BASE_URL = "http://127.0.0.1:9/v1";
const PROVIDER = "simulated";
const PI_SYSTEM_TOKENS = 700;
const SYSTEM_FILLER = "Follow the project's rules. ";
/** pi stays open after the last reply, so trailing warming requests are billed too. */
const FINAL_IDLE_MS = 2 * 3_600_000;
const MAX_FAILED_RETRIES = 20;
const IDLE_POLL_MS = 15;

export interface RunOptions {
	extension?: string | undefined;
	/** The text of context-diet.json. */
	config?: string | undefined;
	/** Where to save the session that the run makes. */
	keep?: string | undefined;
}

export type RunResult = Provider["totals"] &
	Agent["totals"] & {
		costByStep: number[];
		costByCategory: Record<CostCategory, number>;
		/** The compactions that the script does not request, and those of them with a model-written summary. */
		compactions: number;
		summaries: number;
		isFinished: boolean;
		errors: string[];
	};

let activeProvider: Provider | undefined;

/** Replaces the clock and the network for the rest of the process. */
export function enterSimulation(): void {
	installClock();
	Object.assign(globalThis, { fetch: (_url: unknown, init?: RequestInit) => activeProvider?.fetch(init) });
	// JITI_TRY_NATIVE=false loads an extension as pi's own command does: afresh for each session, on the running pi.
	Object.assign(process.env, { PI_OFFLINE: "1", JITI_TRY_NATIVE: "false" });
	for (const name of ["PI_CONTEXT_DIET", "PI_CACHE_RETENTION"]) delete process.env[name];
}

export async function playScript(
	script: Script,
	simulated: SimulatedModel,
	options: RunOptions = {},
): Promise<RunResult> {
	const { steps, charsPerToken } = script;
	const agent = new Agent(steps);
	const provider = new Provider(simulated, charsPerToken, agent);
	const directory = mkdtempSync(join(tmpdir(), "simulator-"));
	const errors: string[] = [];
	let session: AgentSession | undefined;
	activeProvider = provider;
	resetClock(steps[0]?.at ?? 0);
	try {
		session = await createSession(directory, script, simulated, options, agent, provider);
		await session.bindExtensions({ onError: ({ event, error }) => errors.push(`${event}: ${error}`) });
		await playUser(session, agent, options);
		await advanceClock(Date.now() + FINAL_IDLE_MS);
		if (options.keep) saveSession(session, options.keep, simulated.model.provider);
		const compactions = session.sessionManager.getEntries().filter((entry) => entry.type === "compaction");
		const countAutomatic = (made: unknown[]): number =>
			Math.max(0, made.length - steps.filter(({ kind }) => kind === "compact").length);
		return {
			...provider.totals,
			...agent.totals,
			costByStep: provider.costByStep,
			costByCategory: provider.breakdown.costs,
			compactions: countAutomatic(compactions),
			summaries: countAutomatic(compactions.filter(({ fromHook }) => !fromHook)),
			isFinished: !agent.next,
			errors,
		};
	} finally {
		session?.dispose();
		rmSync(directory, { recursive: true, force: true });
	}
}

/** A run that failed leaves its turn unplayed. The user then tries again, and compacts by hand if that fails too. */
async function playUser(session: AgentSession, agent: Agent, { extension }: RunOptions): Promise<void> {
	const compact = (): Promise<unknown> => session.compact().catch(() => undefined);
	for (let failureCount = 0; agent.next;) {
		const step = agent.next;
		if (!isTurn(step)) agent.skipStep();
		const before = agent.position;
		await advanceClock(isTurn(step) ? 0 : step.at);
		const { text = "Go on.", images = undefined } = step.kind === "prompt" ? step : {};
		await (step.kind === "compact" ? compact() : session.prompt(text, { images, expandPromptTemplates: false }));
		// An extension's idle work, such as a compaction of its own, ends before the next prompt.
		for (let isBusy = extension !== undefined; isBusy; isBusy = session.isCompacting) await sleep(IDLE_POLL_MS);
		if (!isTurn(step) || agent.position > before) continue;
		if (++failureCount > MAX_FAILED_RETRIES) return;
		await compact();
	}
}

async function createSession(
	directory: string,
	{ overheadTokens, charsPerToken }: Script,
	{ model }: SimulatedModel,
	{ extension, config }: RunOptions,
	agent: Agent,
	provider: Provider,
): Promise<AgentSession> {
	const models = [{ ...model, provider: undefined, baseUrl: undefined, api: undefined }];
	const providers = { [PROVIDER]: { baseUrl: BASE_URL, api: model.api, apiKey: "none", models } };
	const modelsPath = join(directory, "models.json");
	writeFileSync(modelsPath, JSON.stringify({ providers }));
	if (config) writeFileSync(join(directory, "context-diet.json"), config);
	process.env.PI_CODING_AGENT_DIR = directory;
	const modelRuntime = await ModelRuntime.create({ authPath: join(directory, "auth.json"), modelsPath });
	const settingsManager = SettingsManager.inMemory({ images: { autoResize: false }, retry: { enabled: false } });
	const locations = { cwd: directory, agentDir: directory, settingsManager };
	const padding = Math.max(0, Math.min(overheadTokens, model.contextWindow / 8) - PI_SYSTEM_TOKENS) * charsPerToken;
	const resourceLoader = new DefaultResourceLoader({
		...locations,
		noSkills: true,
		noContextFiles: true,
		appendSystemPromptOverride: () => [SYSTEM_FILLER.repeat(padding / SYSTEM_FILLER.length)],
		additionalExtensionPaths: extension ? [extension] : [],
		extensionFactories: [(pi) => observeTurns(pi, provider)],
	});
	await resourceLoader.reload();
	const [failure] = resourceLoader.getExtensions().errors;
	if (failure) throw new Error(failure.error);
	const { session } = await createAgentSession({
		...locations,
		model: modelRuntime.getModel(PROVIDER, model.id),
		thinkingLevel: "medium",
		modelRuntime,
		resourceLoader,
		customTools: agent.createTools(),
		sessionManager: SessionManager.inMemory(directory),
	});
	return session;
}

function observeTurns(pi: ExtensionAPI, provider: Provider): void {
	let compactedAt: number | undefined;
	pi.on("context", ({ messages }) => {
		// A compaction that an extension stores between turns has no event of its own.
		const at = messages.find(({ role }) => role === "compactionSummary")?.timestamp;
		provider.expectsTurn = true;
		provider.isCompacted ||= at !== compactedAt;
		compactedAt = at;
	});
	pi.on("session_compact", () => void Object.assign(provider, { isCompacted: true }));
}

/** Saves a session under its model's real provider, so that a reader finds the model in pi's model catalog. */
function saveSession({ sessionManager }: AgentSession, path: string, provider: string): void {
	const renameProvider = (key: string, value: unknown): unknown =>
		key === "provider" && value === PROVIDER ? provider : value;
	const lines = [sessionManager.getHeader(), ...sessionManager.getEntries()].map((entry) =>
		JSON.stringify(entry, renameProvider),
	);
	mkdirSync(dirname(path), { recursive: true });
	writeFileSync(path, `${lines.join("\n")}\n`);
}
