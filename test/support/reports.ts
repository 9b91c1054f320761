import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { DEFAULT_COMPACTION_SETTINGS } from "@earendil-works/pi-coding-agent";
import { DEFAULTS } from "../../src/config/config-schema.ts";
import { createModelInfoProvider } from "../../src/models/model-info-provider.ts";
import { getReportData } from "../../src/report/report-data.ts";
import { parseOptions } from "../../src/report/report-options.ts";
import { renderReport } from "../../src/report/report-text.ts";
import { buildReport, findSessionFiles } from "../../src/report/session-loader.ts";
import { fitToWidth } from "../../src/ui/text-width.ts";
import { colorizePlain } from "../../src/utils/layout.ts";
import { createTempDirectory } from "./scratch.ts";

export const serializeSession = (pi, header = {}) =>
	[{ ...pi.store.getHeader(), ...header }, ...pi.store.getEntries()].map((entry) => JSON.stringify(entry)).join("\n");

export function createSessionDirectory(files) {
	const directory = createTempDirectory();
	for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
	return directory;
}

/** The report's JSON, with its text as `text`. By default no model is listed, so prices come from the recorded bills. */
export async function createTestReport(
	files,
	{ args = "", width = 78, config: configOverrides, modelInfo: modelOverrides, ...job } = {},
) {
	const config = { ...DEFAULTS, keepTurns: 20, ...configOverrides };
	const modelInfo = {
		...createModelInfoProvider(
			{ find() {} },
			{ getCompactionSettings: () => DEFAULT_COMPACTION_SETTINGS, warming: "idle" },
		),
		...modelOverrides,
	};
	const options = parseOptions(["--json", ...args.split(" ").filter(Boolean)], Date.now());
	const paths = await findSessionFiles(typeof files === "string" ? files : createSessionDirectory(files));
	const report = await buildReport(paths, {
		options,
		modelInfo,
		getConfig: () => config,
		isListed: () => true,
		...job,
	});
	return { ...getReportData(report), text: renderReport(report, { paint: colorizePlain, fitToWidth, width }) };
}
