// Parses and validates the simulator's command line.
import { existsSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { EXTENSION } from "../../examples/pi-cli.ts";
import { parseConfig } from "../../src/config/config-parser.ts";
import { getErrorMessage } from "../../src/utils/text.ts";
import { getSimulatedModel, MODELS } from "../simulator/models.ts";
import { resolveFromCaller } from "../terminal.ts";
import { writeTunedEntry } from "./tuning-override.ts";

export const USAGE =
	"npm run simulate -- [-e EXTENSION] [-m MODEL,…] [--config JSON] [--tuning JSON] [--window TOKENS] [--keep DIR] [-j WORKERS] [--each] [--breakdown] [--json] [--verbose] [DIR|FILE …]";

export interface Options extends Partial<Record<"each" | "breakdown" | "json" | "verbose", boolean>> {
	paths: string[];
	modelNames: string[];
	contextWindow: number | undefined;
	extension: string;
	config: string | undefined;
	keepDirectory: string | undefined;
	maxWorkers: number;
}

export function parseOptions(): Options {
	const [text, flag] = [{ type: "string" }, { type: "boolean" }] as const;
	const { values, positionals } = parseArgs({
		allowPositionals: true,
		options: {
			extension: { ...text, short: "e" },
			model: { ...text, short: "m" },
			jobs: { ...text, short: "j" },
			...{ config: text, tuning: text, window: text, keep: text },
			...{ each: flag, breakdown: flag, json: flag, verbose: flag },
		},
	});
	const { config, each, breakdown, json, verbose } = values;
	const contextWindow = parseInteger("--window", values.window, 1000);
	const modelNames = [...new Set(values.model?.toLowerCase().match(/[^\s,]+/g) ?? Object.keys(MODELS))];
	for (const name of modelNames) getSimulatedModel(name, contextWindow);
	if (values.extension && values.tuning)
		throw new Error("--tuning applies only to this extension, so it cannot be used with -e");
	const ownEntry = values.tuning ? writeTunedEntry(values.tuning) : EXTENSION;
	const extension = values.extension ? resolveFromCaller(values.extension) : ownEntry;
	if (!existsSync(extension)) throw new Error(`There is no extension at ${extension}`);
	const problems = findConfigProblems(config ?? "{}");
	if (problems.length > 0) throw new Error(`--config: ${problems.join("; ")}`);
	return {
		...{ modelNames, contextWindow, extension, config, each, breakdown, json, verbose },
		paths: positionals.length > 0 ? positionals.map(resolveFromCaller) : [join(getAgentDir(), "sessions")],
		keepDirectory: values.keep && resolveFromCaller(values.keep),
		maxWorkers: parseInteger("--jobs", values.jobs, 1) ?? availableParallelism(),
	};
}

function parseInteger(option: string, text: string | undefined, min: number): number | undefined {
	if (text === undefined) return undefined;
	if (/^\d+$/.test(text) && Number(text) >= min) return Number(text);
	throw new Error(`${option} is "${text}". Expected an integer of at least ${min}`);
}

/** The extension only warns about these, so the results would be for other settings than those requested. */
function findConfigProblems(config: string): string[] {
	try {
		return parseConfig(config).problems;
	} catch (error) {
		return [getErrorMessage(error)];
	}
}
