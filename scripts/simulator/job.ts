// A job is one recording on one model, played without the extension and with it.
import { join } from "node:path";
import { VERSION } from "@earendil-works/pi-coding-agent";
import { ROOT } from "../../examples/pi-cli.ts";
import { getSimulatedModel, type SimulatedModel } from "./models.ts";
import { playScript, type RunOptions, type RunResult } from "./play.ts";
import { readRecording } from "./recording.ts";
import { buildScript, type Script } from "./script.ts";

const PLAIN_RUN_DIRECTORY = join(ROOT, "node_modules/.cache/simulator");

export interface Job {
	file: string;
	modelName: string;
	contextWindow: number | undefined;
	options: RunOptions;
}

export interface JobResult {
	plain: RunResult;
	/** Undefined if plain pi completed no request. */
	ours: RunResult | undefined;
}

interface LoadedScript {
	file: string;
	script: Script;
	hash: string;
}

const sourceFiles = [...new Bun.Glob("**/*.ts").scanSync({ cwd: import.meta.dirname, absolute: true })].sort();
const sourceHash = hashJson(await Promise.all(sourceFiles.map((file) => Bun.file(file).text())));

/** A recording's jobs are consecutive in the queue, so only the latest script is cached. */
let loaded: LoadedScript | undefined;

export async function runJob({ file, modelName, contextWindow, options }: Job): Promise<JobResult> {
	if (loaded?.file !== file) {
		const script = buildScript(readRecording(file));
		loaded = { file, script, hash: hashJson(script) };
	}
	const simulated = getSimulatedModel(modelName, contextWindow);
	const plain = await getPlainResult(loaded, simulated);
	return { plain, ours: plain.requests > 0 ? await playScript(loaded.script, simulated, options) : undefined };
}

/** Plain pi's run is deterministic, so its result is cached on disk. The result contains no session text. */
async function getPlainResult({ script, hash }: LoadedScript, simulated: SimulatedModel): Promise<RunResult> {
	const file = Bun.file(join(PLAIN_RUN_DIRECTORY, `${hashJson([sourceHash, VERSION, simulated.model, hash])}.json`));
	const cached: RunResult | undefined = await file.json().catch(() => undefined);
	const result = cached ?? (await playScript(script, simulated));
	if (!cached) await Bun.write(file, JSON.stringify(result));
	return result;
}

function hashJson(value: unknown): string {
	return String(Bun.hash(JSON.stringify(value)));
}
