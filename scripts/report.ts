// The report on saved pi sessions, without installing the extension.

import { dirname, join } from "node:path";
import { ModelRegistry, ModelRuntime, SettingsManager } from "@mariozechner/pi-coding-agent";
import { createGlobalFile, getFileWarning } from "../src/config/config-loader.ts";
import { EMPTY_LAYER, parseAssignments } from "../src/config/config-parser.ts";
import type { Config } from "../src/config/config-schema.ts";
import { ENV_VARIABLE, resolveScopes } from "../src/config/config-scopes.ts";
import { createModelInfoProvider } from "../src/models/model-info-provider.ts";
import { getAgentDir } from "../src/pi-host.ts";
import { getReportData } from "../src/report/report-data.ts";
import { OPTIONS_USAGE, parseOptions } from "../src/report/report-options.ts";
import { renderReport } from "../src/report/report-text.ts";
import { buildReport, findSessionFiles } from "../src/report/session-loader.ts";
import { fitToWidth } from "../src/ui/text-width.ts";
import { toJson } from "../src/utils/format.ts";
import { colorizePlain, DEFAULT_WIDTH } from "../src/utils/layout.ts";
import { resolveFromCaller, runScript, showProgress } from "./terminal.ts";

await runScript(`npm run report -- [DIR|FILE] ${OPTIONS_USAGE}`, async () => {
	const options = parseOptions(process.argv.slice(2), Date.now());
	const root = join(getAgentDir(), "sessions");
	const paths = options.positionals.map((path) => (path === "all" ? root : resolveFromCaller(path)));
	const files = await findSessionFiles(...(paths.length > 0 ? paths : [root]));

	const file = createGlobalFile();
	file.refresh();
	if (getFileWarning(file)) console.error(getFileWarning(file));
	const variable = parseAssignments(process.env[ENV_VARIABLE] ?? "");
	const layers = { global: file.layer, project: EMPTY_LAYER, variable, flag: EMPTY_LAYER, session: EMPTY_LAYER };
	const getConfig = (model: string): Config => resolveScopes(layers, model).config;
	const settings = SettingsManager.create(resolveFromCaller("."), getAgentDir(), { projectTrusted: false });
	const modelInfo = createModelInfoProvider(new ModelRegistry(await ModelRuntime.create()), {
		warming: settings.getCacheWarmingMode(),
		getCompactionSettings: (model) => settings.getCompactionSettings(model),
	});

	const settingSources = resolveScopes(layers, "").sources;
	const isListed = (path: string): boolean => path.endsWith(".jsonl") && dirname(dirname(path)) === root;
	const report = await buildReport(files, {
		options,
		modelInfo,
		getConfig,
		isListed,
		settingSources,
		onProgress: showProgress,
	});
	showProgress("");
	const terminal = { paint: colorizePlain, fitToWidth, width: process.stdout.columns || DEFAULT_WIDTH };
	console.log(options.json ? toJson(getReportData(report)) : renderReport(report, terminal));
	if (report.rows.length === 0 && report.skippedFiles > 0) process.exitCode = 1;
});
