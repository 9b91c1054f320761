// A trial's results, as one document and as text. The fields are described in docs/trial.md.
import type { CostEstimate } from "../../src/session/journal-records.ts";
import { formatCount, formatDollars, pluralize } from "../../src/utils/format.ts";
import { toSingleLine } from "../../src/utils/text.ts";
import {
	type Comparison,
	compareRuns,
	MEASURES,
	type Measure,
	MIN_PAIRS,
	type Spread,
	type Summary,
} from "./compare.ts";
import type { Run } from "./run.ts";

export interface Results {
	type: "context-diet-trial";
	version: 1;
	model: string;
	/** The total cost in dollars, including an aborted run. */
	spent: number;
	/** Why not every run was made, or null. */
	stoppedBy: string | null;
	summary: Summary | null;
	byTask: Record<string, Summary | null>;
	runs: Run[];
}

const formatDecimal = (value: number): string => value.toFixed(1).replace("-", "−");
const MEASURE_FORMATS: Record<Measure, [name: string, format: (value: number) => string]> = {
	solved: ["solved", (share) => `${Math.round(100 * share)}%`.replace("-", "−")],
	turns: ["turns", formatDecimal],
	bill: ["bill", formatDollars],
	cacheHitPct: ["cache hits", (value) => `${formatDecimal(value)}%`],
	failedEdits: ["failed edits", formatDecimal],
	refetches: ["re-fetches", formatDecimal],
};

export function buildResults(model: string, runs: Run[], spent: number, stoppedBy: string | null): Results {
	const summarizeTask = (name: string): Summary | null => compareRuns(runs.filter(({ task }) => task === name)) ?? null;
	const byTask = Object.fromEntries(runs.map(({ task }) => [task, summarizeTask(task)]));
	return {
		type: "context-diet-trial",
		version: 1,
		model,
		spent,
		stoppedBy,
		summary: compareRuns(runs) ?? null,
		byTask,
		runs,
	};
}

export function renderResults({ model, spent, stoppedBy, summary, byTask, runs }: Results): string {
	const tasks = Object.keys(byTask).length > 1 ? Object.entries(byTask) : [];
	const failures = runs.flatMap((run) =>
		run.failure ? `${formatRunName(run)}, ${run.side}: ${toSingleLine(run.failure, 200)}` : [],
	);
	const sections = [
		[
			`${pluralize(runs.length, "run")} on ${model} cost ${formatDollars(spent)}.`,
			...(stoppedBy ? [`Stopped early: ${stoppedBy}.`] : []),
		],
		...tasks.map(([task, taskSummary]) => (taskSummary ? formatTable(task, taskSummary) : [])),
		summary
			? [...formatTable("All tasks", summary), "", describeConfidence(summary)]
			: ["No task has a finished run on both sides."],
		failures.length > 0 ? ["Runs that were cut short:", ...failures] : [],
		formatPassTable(runs),
	];
	return sections.flatMap((lines) => (lines.length > 0 ? lines.join("\n") : [])).join("\n\n");
}

function formatTable(title: string, { pairs, measures }: Summary): string[] {
	const formatRow = (...cells: string[]): string =>
		cells
			.map((cell, index) => cell.padEnd(index === 0 ? 14 : 19))
			.join("")
			.trimEnd();
	const rows = MEASURES.map((measure) => {
		const [[name, format], comparison] = [MEASURE_FORMATS[measure], measures[measure]];
		const formatSpread = ({ mean, sd }: Spread): string => format(mean) + (sd === null ? "" : ` ± ${format(sd)}`);
		return formatRow(
			name,
			formatSpread(comparison.plain),
			formatSpread(comparison.diet),
			formatDifference(comparison, format),
		);
	});
	return [
		`${title}: ${pluralize(pairs, "pair")} of runs`,
		formatRow("mean ± sd", "plain pi", "with the diet", "difference"),
		...rows,
	];
}

function formatDifference({ difference, margin, isClear }: Comparison, format: (value: number) => string): string {
	const size = `${difference > 0 ? "+" : ""}${format(difference)}`;
	return isClear ? `${size} ± ${format(margin ?? 0)}` : `${size}, cannot tell`;
}

function describeConfidence({ pairs }: Summary): string {
	return pairs < MIN_PAIRS
		? `Too few runs to tell: it takes at least ${MIN_PAIRS} pairs.`
		: 'A difference has its 95% interval. "Cannot tell" means too few runs for one that small.';
}

function formatPassTable(runs: Run[]): string[] {
	const formatRow = (name: string, ...cells: string[]): string =>
		name.padEnd(26) + cells.map((cell) => cell.padStart(8)).join("");
	const formatPrice = (estimate: CostEstimate | null): string =>
		!estimate
			? "–"
			: estimate.dollars === undefined
				? formatCount(estimate.rewritten)
				: formatDollars(estimate.dollars);
	const formatTokens = (estimate: CostEstimate | null): string => (estimate ? formatCount(estimate.tokens) : "–");
	const rows = runs.flatMap((run) =>
		run.passes.map(({ kind, turn, quote: estimate, real }) =>
			formatRow(
				toSingleLine(formatRunName(run), 25),
				kind,
				String(turn),
				formatTokens(estimate),
				formatTokens(real),
				formatPrice(estimate),
				formatPrice(real),
			),
		),
	);
	const heading = [
		formatRow("", "", "", "tokens", "", "price"),
		formatRow("Passes", "", "turn", "quoted", "real", "quoted", "real"),
	];
	return rows.length > 0 ? [...heading, ...rows] : ["No finished run reported a pass."];
}

function formatRunName({ task, round }: Run): string {
	return `${task} #${round}`;
}
