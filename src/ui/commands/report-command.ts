import { existsSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { EMPTY_LAYER } from "../../config/config-parser.ts";
import type { Config } from "../../config/config-schema.ts";
import { getNoticeWidth, getPaint, ignoreErrors, notifyUser, printJson } from "../../hooks/notifications.ts";
import { endsAtOwnEntry } from "../../hooks/session-file.ts";
import { BorderedLoader, getAgentDir } from "../../pi-host.ts";
import { getReportData } from "../../report/report-data.ts";
import { GROUPINGS, OPTIONS_USAGE, parseOptions, type ReportOptions } from "../../report/report-options.ts";
import { renderReport } from "../../report/report-text.ts";
import { buildReport, findSessionFiles, type ReportJob } from "../../report/session-loader.ts";
import { wrapText } from "../../utils/layout.ts";
import { getErrorMessage, toSingleLine } from "../../utils/text.ts";
import { fitToWidth } from "../text-width.ts";
import { type Choices, type Invocation, UsageError } from "./command-types.ts";

const PROGRESS_KEY = "context-diet-report";

const OPTION_CHOICES: Choices = [
	["all", "Every project's sessions"],
	["--by", "Group the rows"],
	["--since", "From a date on"],
	["--until", "Up to and including a date"],
	["--breakdown", "Cost by input, output, cache reads and writes"],
	["--all-rows", "List every row"],
	["--presets", "Forecast each preset on every session"],
	["--json", "As one JSON document"],
];
const DATE_CHOICES: Choices = [
	["today", "Since midnight"],
	["yesterday", "The day before"],
	["7d", "Seven days ago"],
	["30d", "Thirty days ago"],
];

export async function showReport({ runtime, ctx, args: [text = ""] }: Invocation): Promise<void> {
	const options = parseReportOptions(text);
	const isAll = options.positionals.length > 0;
	const sessionsRoot = join(getAgentDir(), "sessions");
	const sessionDirectory = ctx.sessionManager.getSessionDir() || sessionsRoot;
	// `pi --session` can open a file from anywhere.
	const openFile = ctx.sessionManager.getSessionFile() ?? sessionDirectory;
	const files = await findSessionFiles(
		...[isAll ? sessionsRoot : sessionDirectory, sessionDirectory, openFile].filter(existsSync),
	);

	const controller = new AbortController();
	const setProgress = (line: string | undefined): void =>
		ignoreErrors(() => ctx.ui.setWidget(PROGRESS_KEY, line ? [line] : undefined));
	const { sources: settingSources } = runtime.resolveConfig(ctx);
	const configLoader = runtime.getConfigLoader(ctx);
	const getConfig = (model: string): Config =>
		isAll ? configLoader.resolveGlobal(model) : configLoader.resolve(model, EMPTY_LAYER).config;
	const reportPromise = buildReport(files, {
		options,
		modelInfo: runtime.getModelInfo(ctx),
		getConfig,
		settingSources,
		// One session directory can mix projects, such as `shop/api` and `shop-api`. Subagents may run in a subdirectory.
		includesSession: ({ cwd }, file) =>
			isAll ||
			file === openFile ||
			cwd === ctx.cwd ||
			(dirname(sessionDirectory) === sessionsRoot && String(cwd).startsWith(ctx.cwd + sep)),
		isListed: (file) =>
			file.endsWith(".jsonl") && (dirname(file) === sessionDirectory || dirname(dirname(file)) === sessionsRoot),
		openSession: getOpenSession(ctx),
		signal: controller.signal,
		onProgress: (text) => setProgress(` ${text}`),
	});
	const [report] = await Promise.all([
		reportPromise,
		showLoader(ctx, reportPromise, controller).catch(() => undefined),
	]);
	setProgress(undefined);
	if (controller.signal.aborted) notifyUser(ctx, "The report was cancelled.");
	else if (options.json) await printJson(ctx, getReportData(report));
	else notifyUser(ctx, renderReport(report, { paint: getPaint(ctx), fitToWidth, width: getNoticeWidth(ctx) }));
}

/** Returns the in-memory session, unless another pi process has appended to its file. */
function getOpenSession(ctx: ExtensionContext): ReportJob["openSession"] {
	const { sessionManager } = ctx;
	const [file, header] = [sessionManager.getSessionFile(), sessionManager.getHeader()];
	if (!file || !header || !endsAtOwnEntry(ctx)) return undefined;
	return { file, session: { header, entries: sessionManager.getEntries(), damaged: [] } };
}

export function getReportChoices(args: string[]): Choices {
	const lastArgument = args.at(-1);
	if (lastArgument === "--by") return GROUPINGS.map((by) => [by, `One row for each ${by}`]);
	return lastArgument === "--since" || lastArgument === "--until"
		? DATE_CHOICES
		: OPTION_CHOICES.filter(([word]) => !args.includes(word));
}

/** No shell has split `text`, so a date needs no quotes: it extends to the next option. */
function parseReportOptions(text: string): ReportOptions {
	const args = text
		.toLowerCase()
		.replace(/["']/g, "")
		.split(/(?:^| )(?=--|all(?: |$))/)
		.flatMap((chunk) => (/^--(?:since|until)/.test(chunk) ? chunk.replace(/(?<=^--\w+) /, "=") : chunk.split(" ")))
		.filter(Boolean);
	try {
		const options = parseOptions(args, Date.now());
		const unknownArgument = options.positionals.find((word) => word !== "all");
		if (unknownArgument) throw new Error(`Unknown argument "${toSingleLine(unknownArgument, 30)}"`);
		return options;
	} catch (error) {
		throw new UsageError(
			wrapText(
				`${getErrorMessage(error).replace(/\. To specify.*/, "")}. The options are [all] ${OPTIONS_USAGE}.`,
			).join("\n"),
		);
	}
}

/** Shows a loader in which Escape aborts `controller`. Outside the terminal UI it returns immediately. */
async function showLoader(
	ctx: ExtensionContext,
	reportPromise: Promise<unknown>,
	controller: AbortController,
): Promise<void> {
	await ctx.ui.custom<void>((tui, theme, _keybindings, done) => {
		const loader = new BorderedLoader(tui, theme, "Reading saved sessions…");
		loader.onAbort = () => controller.abort();
		void reportPromise.then(() => done());
		return loader;
	});
}
