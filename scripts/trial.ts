// Runs tasks on a live model, in a real pi, with and without the diet. See docs/trial.md.
import { existsSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { ModelRuntime } from "@earendil-works/pi-coding-agent";
import { createGlobalFile } from "../src/config/config-loader.ts";
import { ENV_VARIABLE } from "../src/config/config-scopes.ts";
import { getCost } from "../src/models/pricing.ts";
import { formatDollars, pluralize, toJson } from "../src/utils/format.ts";
import { getErrorMessage, toSingleLine } from "../src/utils/text.ts";
import { resolveFromCaller, runScript, showProgress } from "./terminal.ts";
import { Budget } from "./trial/budget.ts";
import { buildResults, type Results, renderResults } from "./trial/results.ts";
import { type Run, runJob, SIDES } from "./trial/run.ts";
import { readTasks, type Task } from "./trial/tasks.ts";

const USAGE =
	"npm run trial -- --model PROVIDER/ID --budget DOLLARS [--runs 3] [--out DIR] [--yes] [--json] TASKS.json";
const MAX_RUNS = 1000;
const FIRST_REQUEST = { prompt: 3000, read: 0, output: 500 };

interface Plan {
	model: string;
	isPriced: boolean;
	tasks: Task[];
	rounds: number;
	budget: number;
}

await runScript(USAGE, async () => {
	const [text, flag] = [{ type: "string" }, { type: "boolean" }] as const;
	const options = { model: text, runs: text, budget: text, out: text, yes: flag, json: flag };
	const { values, positionals } = parseArgs({ options, allowPositionals: true });
	const plan = await buildPlan(values, positionals);
	console.error(describePlan(plan));
	if (process.stdin.isTTY && !values.yes && !confirm("Start?")) return;

	const parent = values.out ? resolveFromCaller(values.out) : tmpdir();
	mkdirSync(parent, { recursive: true });
	const outputDirectory = mkdtempSync(join(parent, "diet-trial-"));
	console.error(`Sessions and results.json are kept in ${outputDirectory}\n`);
	const results = await runAllJobs(plan, outputDirectory);
	console.log(values.json ? toJson(results) : renderResults(results));
	if (results.stoppedBy) process.exitCode = 1;
});

async function buildPlan(values: Partial<Record<"model" | "runs" | "budget", string>>, files: string[]): Promise<Plan> {
	const { model = "", runs = "3" } = values;
	const [rounds, budget] = [Number(runs), Number(values.budget?.replace(/^\$/, ""))];
	if (!files[0] || files.length > 1) throw new Error(`Got ${pluralize(files.length, "task file")}. Expected 1`);
	if (!Number.isInteger(rounds) || rounds < 1 || rounds > MAX_RUNS)
		throw new Error(`--runs is "${runs}". Expected an integer from 1 to ${MAX_RUNS}`);
	if (!(budget > 0 && Number.isFinite(budget)))
		throw new Error(
			`--budget takes the maximum cost in dollars, above 0, but is ${JSON.stringify(values.budget) ?? "missing"}`,
		);
	const tasks = readTasks(resolveFromCaller(files[0]));
	const [provider = "", ...id] = model.split("/");
	const modelInfo = (await ModelRuntime.create()).getModel(provider, id.join("/"));
	if (!modelInfo)
		throw new Error(`pi has no model "${toSingleLine(model, 80)}". pi --list-models shows those that it has`);
	const minBudget = 2 * getCost({ cost: modelInfo.cost, oneHourWrites: false }, FIRST_REQUEST);
	if (budget < minBudget)
		throw new Error(
			`--budget is ${budget}. It must be at least ${formatDollars(minBudget)}, for the first requests on this model`,
		);
	return { model, isPriced: modelInfo.cost.input > 0 || modelInfo.cost.output > 0, tasks, rounds, budget };
}

function describePlan({ model, isPriced, tasks, rounds, budget }: Plan): string {
	const { path } = createGlobalFile();
	const settings = [existsSync(path) && path, process.env[ENV_VARIABLE] && ENV_VARIABLE].filter(Boolean);
	return [
		`${2 * rounds * tasks.length} runs on ${model}: ${rounds} with the diet and ${rounds} without, for each of`,
		...tasks.map(
			({ name, prompts, minutes }) =>
				`  ${name}: ${pluralize(prompts.length, "prompt")}, up to ${minutes} minutes a run`,
		),
		isPriced
			? `It may spend up to ${formatDollars(budget)}, at pi's prices.`
			: "pi has no prices for this model, so the budget cannot stop it. Only each run's time does.",
		`The diet has ${settings.length > 0 ? `the settings in ${settings.join(" and ")}` : "its default settings"}.`,
		"The agent works in copies, but runs commands with your rights. Ctrl+C keeps the finished runs.",
	].join("\n");
}

/** Every task has its first round before any has its second, and the side that goes first alternates. */
async function runAllJobs(
	{ model, tasks, rounds, budget: maxDollars }: Plan,
	outputDirectory: string,
): Promise<Results> {
	const controller = new AbortController();
	const budget = new Budget(maxDollars, () => controller.abort(`the budget of ${formatDollars(maxDollars)} is spent`));
	for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
		process.on(signal, () => controller.abort("it was interrupted"));
	const jobs = Array.from({ length: rounds }).flatMap((_, round) =>
		tasks.flatMap((task, index) =>
			((round + index) % 2 === 0 ? SIDES : SIDES.toReversed()).map((side) => ({ task, side, round: round + 1 })),
		),
	);
	const runs: Run[] = [];
	const saveResults = (stoppedBy: string | null): Results => {
		const results = buildResults(model, runs, budget.spent, stoppedBy);
		writeFileSync(join(outputDirectory, "results.json"), `${toJson(results)}\n`);
		return results;
	};
	try {
		for (const [index, job] of jobs.entries()) {
			saveResults("it has not ended");
			controller.signal.throwIfAborted();
			const name = `Run ${index + 1} of ${jobs.length}, ${job.task.name}, ${job.side}`;
			const onTurn = (turns: number): void =>
				showProgress(`${name}: turn ${turns}, ${formatDollars(budget.spent)} in all`);
			const session = join(outputDirectory, `${index + 1}-${job.side}.jsonl`);
			const run = await runJob({ ...job, model, session, budget, signal: controller.signal, onTurn });
			runs.push(run);
			showProgress("");
			console.error(
				`${name}: ${run.solved ? "solved" : "not solved"}, ${pluralize(run.turns, "turn")}, ${formatDollars(run.bill)}`,
			);
		}
		return saveResults(null);
	} catch (error) {
		showProgress("");
		return saveResults(getErrorMessage(controller.signal.reason ?? error));
	}
}
