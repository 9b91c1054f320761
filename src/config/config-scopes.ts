import { EXTENSION_NAME } from "../extension-name.ts";
import { matchesName } from "../utils/glob.ts";
import { toSingleLine } from "../utils/text.ts";
import type { Layer, Settings } from "./config-parser.ts";
import { type Config, DEFAULTS, KEYS, type Key } from "./config-schema.ts";

export type Layers = Record<"global" | "project" | "variable" | "flag" | "session", Layer>;

export const ENV_VARIABLE = "PI_CONTEXT_DIET";

/** The settings in effect, and the source of each one that a scope sets. */
export interface ResolvedConfig {
	config: Config;
	sources: Partial<Record<Key, string>>;
}

/**
 * The keys and values that a project may set without explicit trust: nothing that calls a model, invalidates a cache or
 * quotes text.
 */
const UNTRUSTED_ALLOWLIST: { [Name in Key]?: true | Config[Name][] } = {
	enabled: [false],
	preset: ["conservative", "balanced"],
	mode: ["cold", "payback"],
	keepTurns: true,
	minChars: true,
	keepErrors: true,
	neverElide: true,
	keepFiles: true,
	elideArgs: true,
	showStatus: true,
	progressColor: true,
	folds: [false],
	elideImages: [false],
	compact: [false],
	thinking: [false],
	thinkingDrop: [false],
};

/** Merges the scopes in order of precedence for `model`, which is given as `provider/id`. */
export function resolveScopes({ global, project, variable, flag, session }: Layers, model: string): ResolvedConfig {
	const getModelScopes = (file: string, { models }: Layer): [string, Settings][] =>
		models
			.filter(([glob]) => matchesModel(model, glob))
			.map(([glob, settings]) => [`${file}, models "${toSingleLine(glob, 30)}"`, settings]);
	const ordered: [source: string, settings: Settings][] = [
		["global", global.settings],
		["project", project.settings],
		...getModelScopes("global", global),
		...getModelScopes("project", project),
		[ENV_VARIABLE, variable.settings],
		[`--${EXTENSION_NAME}`, flag.settings],
		["session", session.settings],
	];
	const resolved: ResolvedConfig = { config: { ...DEFAULTS }, sources: {} };
	for (const [source, settings] of ordered) {
		Object.assign(resolved.config, settings);
		for (const key of KEYS) if (key in settings) resolved.sources[key] = source;
	}
	return resolved;
}

/** Removes the settings that could cost money from a project's layer (see `UNTRUSTED_ALLOWLIST`). */
export function restrictUntrustedLayer({ settings, models, problems }: Layer): Layer {
	const blockedKeys = new Set<string>();
	const filterAllowed = (requested: Settings): Settings => {
		const allowed = { ...requested };
		for (const key of KEYS) {
			const allowedValues: true | unknown[] | undefined = UNTRUSTED_ALLOWLIST[key];
			if (!(key in requested) || allowedValues === true || allowedValues?.includes(requested[key])) continue;
			blockedKeys.add(key);
			delete allowed[key];
		}
		return allowed;
	};
	const layer: Layer = {
		settings: filterAllowed(settings),
		models: models.map(([glob, modelSettings]) => [glob, filterAllowed(modelSettings)]),
		problems,
	};
	const warning = `${[...blockedKeys].join(", ")} ${blockedKeys.size > 1 ? "are" : "is"} ignored until you run /trust here and restart pi`;
	return blockedKeys.size > 0 ? { ...layer, problems: [...problems, warning] } : layer;
}

/** As in pi's own model patterns, matching ignores case and the provider is optional. */
function matchesModel(model: string, glob: string): boolean {
	const [name, pattern] = [model.toLowerCase(), glob.toLowerCase()];
	return matchesName(name, pattern) || (!pattern.includes("/") && matchesName(name.replace(/^[^/]*\//, ""), pattern));
}
