import { join } from "node:path";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { EXTENSION_NAME } from "../extension-name.ts";
import { getAgentDir, PROJECT_CONFIG_DIRECTORY } from "../pi-host.ts";
import { ConfigFile } from "./config-file.ts";
import { EMPTY_LAYER, type Layer, parseAssignments } from "./config-parser.ts";
import type { Config, Key } from "./config-schema.ts";
import {
	ENV_VARIABLE,
	type Layers,
	type ResolvedConfig,
	resolveScopes,
	restrictUntrustedLayer,
} from "./config-scopes.ts";
import { getProjectTrust, hasPiResources, type Trust } from "./project-trust.ts";

const FILE_NAME = "context-diet.json";

/** The project file's layer as `parsed`, and the `effective` subset that `trust` allows. */
interface ProjectLayer {
	parsed: Layer;
	trust: Trust;
	effective: Layer;
}

export function createGlobalFile(): ConfigFile {
	return new ConfigFile(join(getAgentDir(), FILE_NAME));
}

/** The warning for a file's error or problems, if any. `layer` is the subset of the file that is in effect. */
export function getFileWarning(
	{ path, error, layer: fileLayer }: ConfigFile,
	layer: Layer = fileLayer,
): string | undefined {
	if (error) return `cannot use ${path}: ${error}. Nothing new is elided until that is fixed.`;
	return formatProblems(path, layer);
}

/** The settings of every scope for one project and one run of pi. */
export class ConfigLoader {
	readonly files: Record<"global" | "project", ConfigFile>;
	private readonly pi: ExtensionAPI;
	private readonly hadPiResources: boolean;
	private readonly runLayers: Pick<Layers, "variable" | "flag">;
	private project: ProjectLayer | undefined;
	private memo: { inputs: unknown[]; resolved: ResolvedConfig } | undefined;

	constructor(pi: ExtensionAPI, ctx: ExtensionContext) {
		this.pi = pi;
		this.hadPiResources = hasPiResources(pi, ctx);
		this.files = {
			global: createGlobalFile(),
			project: new ConfigFile(join(ctx.cwd, PROJECT_CONFIG_DIRECTORY, FILE_NAME), ctx.cwd),
		};
		this.runLayers = {
			variable: parseAssignments(process.env[ENV_VARIABLE] ?? ""),
			flag: parseAssignments(String(pi.getFlag(EXTENSION_NAME) ?? "")),
		};
	}

	/** Reads the files again. */
	refresh(ctx: ExtensionContext): void {
		const { global, project } = this.files;
		global.refresh();
		project.refresh();
		const parsed = project.layer;
		if (parsed === EMPTY_LAYER && !project.error) this.project = undefined;
		else if (parsed !== this.project?.parsed) this.project = this.applyTrust(parsed, ctx);
	}

	private applyTrust(parsed: Layer, ctx: ExtensionContext): ProjectLayer {
		const trust = getProjectTrust(this.pi, ctx, this.hadPiResources);
		const refused = {
			...EMPTY_LAYER,
			problems: ["all settings are ignored, because pi does not trust this directory"],
		};
		return { parsed, trust, effective: { trusted: parsed, unasked: restrictUntrustedLayer(parsed), refused }[trust] };
	}

	/** Returns the same object while the settings and `model` are unchanged. */
	resolve(model: string, session: Layer): ResolvedConfig {
		const [global, project] = [this.files.global.layer, this.project?.effective ?? EMPTY_LAYER];
		const inputs = [global, project, session, model];
		if (!this.memo?.inputs.every((input, index) => input === inputs[index])) {
			this.memo = { inputs, resolved: resolveScopes({ global, project, ...this.runLayers, session }, model) };
		}
		return this.memo.resolved;
	}

	/** The settings without those of this project and this session. */
	resolveGlobal(model: string): Config {
		return resolveScopes(
			{ global: this.files.global.layer, project: EMPTY_LAYER, ...this.runLayers, session: EMPTY_LAYER },
			model,
		).config;
	}

	/** Whether the project's file sets `key`, but it is ignored because the project is not trusted. */
	isBlockedByTrust(key: Key): boolean {
		return (
			this.project !== undefined && key in this.project.parsed.settings && !(key in this.project.effective.settings)
		);
	}

	hasFileError(): boolean {
		return Boolean(this.files.global.error || (this.files.project.error && this.project?.trust !== "refused"));
	}

	getWarnings(): string[] {
		const { files, project, runLayers } = this;
		return [
			getFileWarning(files.global),
			project?.trust === "refused"
				? formatProblems(files.project.path, project.effective)
				: getFileWarning(files.project, project?.effective),
			formatProblems(ENV_VARIABLE, runLayers.variable),
			formatProblems(`--${EXTENSION_NAME}`, runLayers.flag),
		].filter((warning) => warning !== undefined);
	}
}

function formatProblems(source: string, { problems }: Layer): string | undefined {
	return problems.length > 0 ? `in ${source}, ${problems.join("; ")}.` : undefined;
}
