// What saved sessions would cost on today's models, in a whole pi, with and without an extension. See docs/simulator.md.
import { join } from "node:path";
import { pluralize } from "../src/utils/format.ts";
import { getErrorMessage, toSingleLine } from "../src/utils/text.ts";
import type { Job, JobResult } from "./simulator/job.ts";
import { getSimulatedModel } from "./simulator/models.ts";
import type { RunResult } from "./simulator/play.ts";
import { type Columns, calculateBreakdown, calculateColumns, type RunPair } from "./simulator-cli/columns.ts";
import { type Options, parseOptions, USAGE } from "./simulator-cli/options.ts";
import { findPlayableSessions, type Session } from "./simulator-cli/sessions.ts";
import { formatBreakdownTable, formatSessionTable, formatSummaryTable } from "./simulator-cli/tables.ts";
import { runJobs } from "./simulator-cli/worker-pool.ts";
import { runScript, showProgress } from "./terminal.ts";

interface SessionPair extends RunPair {
	name: string;
}

/** Each model's name and results, in the order of the command line. */
type ModelResults = [string, SessionPair[]][];

await runScript(USAGE, async () => {
	const options = parseOptions();
	const sessions = await findPlayableSessions(options.paths);
	if (sessions.length === 0) throw new Error(`No session to play was found in ${options.paths.join(", ")}`);
	const notices = new Set<string>();
	const results = await playSessions(sessions, options, notices).catch((error: unknown) => {
		printNotices(notices, true);
		throw error;
	});
	const runs = results.flatMap(([, pairs]) => pairs.map(({ ours }) => ours));
	const errors = new Set(runs.flatMap((run) => run.errors));
	printNotices(notices, options.verbose || errors.size > 0 || runs.some(({ refused }) => refused > 0));
	console.log(options.json ? formatJson(results, options) : formatTables(results, options));
	for (const error of errors) console.error(`The extension failed in ${getErrorMessage(error)}`);
	process.exitCode = errors.size > 0 ? 1 : 0;
});

/** Adds each line that the workers print to `notices`. */
async function playSessions(sessions: Session[], options: Options, notices: Set<string>): Promise<ModelResults> {
	const { modelNames, contextWindow, extension, config, keepDirectory, maxWorkers } = options;
	// The longest jobs start first, so that no worker is left with one at the end.
	const jobs = sessions
		.toSorted((a, b) => b.promptTokens - a.promptTokens)
		.flatMap(({ file, name }) =>
			modelNames.map((modelName): Job => {
				const keep = keepDirectory && join(keepDirectory, `${modelName}-${name}.jsonl`);
				return { file, modelName, contextWindow, options: { extension, config, keep } };
			}),
		);
	const results = new Map<string, JobResult>();
	const showCount = (): void => showProgress(`Played ${results.size} of ${jobs.length} (sessions × models)`);
	showCount();
	await runJobs(jobs, {
		maxWorkers,
		onResult({ modelName, file }, result): void {
			results.set(`${modelName} ${file}`, result);
			showCount();
		},
		onOutput(text): void {
			for (const line of text.split("\n")) if (line.trim()) notices.add(line);
		},
	}).finally(() => showProgress(""));

	return modelNames.map((modelName) => {
		const { model } = getSimulatedModel(modelName, contextWindow);
		const pairs = sessions.flatMap(({ file, name }): SessionPair[] => {
			const { plain, ours } = results.get(`${modelName} ${file}`) as JobResult;
			if (ours) return [{ name, plain, ours }];
			console.error(
				`Skipped ${toSingleLine(name, 80)} on ${modelName}: ${describeFailure([plain], model.contextWindow)}`,
			);
			return [];
		});
		if (pairs.some(({ plain, ours }) => plain.isFinished || ours.isFinished)) return [modelName, pairs];
		const plainRuns = pairs.map(({ plain }) => plain);
		throw new Error(`No session could be finished on ${modelName}: ${describeFailure(plainRuns, model.contextWindow)}`);
	});
}

/** Why plain pi did not finish `runs`. `refused` counts every rejected request except a context overflow. */
function describeFailure(runs: RunResult[], contextWindow: number): string {
	return runs.some(({ refused }) => refused > 0)
		? "the provider refused plain pi's requests as invalid"
		: `plain pi's requests do not fit a window of ${contextWindow} tokens. Pass a larger --window`;
}

function printNotices(notices: Set<string>, isVerbose: boolean): void {
	if (notices.size === 0) return;
	if (isVerbose) console.error([...notices].join("\n"));
	else console.error(`The extension printed ${pluralize(notices.size, "distinct line")}. See --verbose.`);
}

function formatJson(results: ModelResults, { each, breakdown }: Options): string {
	const buildRow = (pairs: RunPair[]): object => ({
		...calculateColumns(pairs),
		...(breakdown && { breakdown: calculateBreakdown(pairs) }),
	});
	const rows = results.flatMap(([modelName, pairs]) => [
		...(each ? pairs.map((pair) => [`${modelName} ${toSingleLine(pair.name, 80)}`, buildRow([pair])]) : []),
		[modelName, buildRow(pairs)],
	]);
	return JSON.stringify(Object.fromEntries(rows));
}

function formatTables(results: ModelResults, { each, breakdown }: Options): string {
	const buildSessionRow = (pair: SessionPair): [string, Columns] => [pair.name, calculateColumns([pair])];
	return [
		...(each ? results.map(([name, pairs]) => formatSessionTable(name, pairs.map(buildSessionRow))) : []),
		...(breakdown ? results.map(([name, pairs]) => formatBreakdownTable(name, calculateBreakdown(pairs))) : []),
		formatSummaryTable(results.map(([name, pairs]) => [name, calculateColumns(pairs)])),
	].join("\n\n");
}
