import type { TSchema } from "typebox";
import { Value } from "typebox/value";
import { SIMPLE_GLOB } from "../utils/glob.ts";
import { isContainer } from "../utils/objects.ts";
import { getErrorMessage, toSingleLine } from "../utils/text.ts";
import { type Config, ConfigSchema, DEFAULTS, KEYS, type Key, MAX_GLOBS } from "./config-schema.ts";

const BOOLEAN_WORDS = new Map([
	...["true", "on", "yes"].map((word) => [word, true] as const),
	...["false", "off", "no"].map((word) => [word, false] as const),
]);
/** A quoted string, or text up to a space or a comma that is not inside a glob's braces. */
const LIST_ENTRY = /"([^"]*)"|'([^']*)'|(?:\{[^{}]*\}|[^\s,])+/g;

export type Settings = Partial<Config>;

/** What one file, variable or flag sets, and what was ignored in it. */
export interface Layer {
	settings: Settings;
	models: [glob: string, settings: Settings][];
	problems: string[];
}

export const EMPTY_LAYER: Layer = { settings: {}, models: [], problems: [] };

/** Parses a config file. Throws if `text` is not a JSON object. */
export function parseConfig(text: string): Layer {
	const { $schema: _, models = {}, ...entries } = parseObject(text);
	const layer = createLayer(Object.entries(entries));
	const byModel = isObject(models) && Object.keys(models).length <= MAX_GLOBS ? models : undefined;
	if (!byModel) layer.problems.push(`models must be an object of up to ${MAX_GLOBS} globs, not ${formatValue(models)}`);
	for (const [glob, value] of Object.entries(byModel ?? {})) {
		const addModelPrefix = (problem: string): string => `models ${formatValue(glob)}: ${problem}`;
		if (!SIMPLE_GLOB.test(glob))
			layer.problems.push(addModelPrefix("is not a simple glob (expected a pattern such as anthropic/*)"));
		else if (!isObject(value))
			layer.problems.push(addModelPrefix(`must be an object of settings, not ${formatValue(value)}`));
		else {
			const { settings, problems } = createLayer(Object.entries(value));
			layer.models.push([glob, settings]);
			layer.problems.push(...problems.map(addModelPrefix));
		}
	}
	return layer;
}

/** Parses `key=value,key=value`. A list value extends to the next key. */
export function parseAssignments(text: string): Layer {
	const entries: [key: string, value: string][] = [];
	const syntaxProblems: string[] = [];
	for (const segment of text.split(/[,;]|\s(?=\w+\s*=)/).filter((piece) => piece.trim())) {
		const [, key, value = ""] = /^([^=]*)=(.*)$/s.exec(segment) ?? [];
		const last = entries.at(-1);
		if (key !== undefined) entries.push([key.trim(), value]);
		else if (last && isKey(last[0]) && Array.isArray(DEFAULTS[last[0]])) last[1] += `,${segment}`;
		else syntaxProblems.push(`${formatValue(segment.trim())} is not of the form key=value`);
	}
	const layer = createLayer(entries);
	return { ...layer, problems: [...syntaxProblems, ...layer.problems] };
}

export function createLayer(entries: Iterable<[key: string, raw: unknown]>): Layer {
	const layer: Layer = { settings: {}, models: [], problems: [] };
	for (const [key, raw] of entries) {
		const value = isKey(key) ? parseSetting(key, raw) : undefined;
		if (value !== undefined) Object.assign(layer.settings, { [key]: value });
		else if (isKey(key)) layer.problems.push(`${key} must be ${describeAllowedValues(key)}, not ${formatValue(raw)}`);
		else
			layer.problems.push(
				`unknown key ${formatValue(key)}${findSimilarKey(key) ? ` (did you mean ${findSimilarKey(key)}?)` : ""}`,
			);
	}
	return layer;
}

/** Coerces `raw` to the type of `key`, such as `"20"` to 20 and `"Cold"` to `"cold"`. Undefined if it is invalid. */
export function parseSetting<Name extends Key>(key: Name, raw: unknown): Config[Name] | undefined {
	const candidates = [raw];
	if (typeof raw === "string") {
		const word = raw
			.trim()
			.toLowerCase()
			.replace(/^(["'])(.*)\1$/, "$2");
		const [, digits, unit] = /^(\d*\.?\d+) ?([k%]?)$/.exec(word) ?? [];
		const number =
			unit === "%" && key !== "compactAbovePercent" ? undefined : Number(digits) * (unit === "k" ? 1000 : 1);
		candidates.push(word, BOOLEAN_WORDS.get(word), digits && number, parseList(raw));
	}
	const schema: TSchema = ConfigSchema.properties[key];
	return candidates.find((candidate): candidate is Config[Name] => Value.Check(schema, candidate));
}

/** The key that matches `name`, ignoring case and separators. */
export function findSimilarKey(name: string): Key | undefined {
	return KEYS.find((key) => key.toLowerCase() === name.toLowerCase().replace(/[\s_-]/g, ""));
}

/**
 * Returns `text` with `key` set, or removed if `value` is undefined, at the top level or for `model`. Other keys, known
 * or not, and the indentation are preserved.
 */
export function updateConfigText(text: string, key: Key, value: unknown, model?: string): string {
	const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "\t";
	const current = parseObject(text);
	const change =
		model === undefined ? { [key]: value } : { models: setModelSetting(current.models ?? {}, model, key, value) };
	const json = `${JSON.stringify({ ...current, ...change }, null, indent)}\n`;
	return text.includes("\r\n") ? json.replaceAll("\n", "\r\n") : json;
}

function setModelSetting(models: unknown, model: string, key: Key, value: unknown): object {
	const modelSettings = isObject(models) ? (models[model] ?? {}) : undefined;
	if (!isObject(modelSettings))
		throw new Error(`its "models" must be an object of settings, not ${formatValue(models)}`);
	const settings = { ...modelSettings, [key]: value };
	return {
		...Object(models),
		[model]: Object.values(settings).some((setting) => setting !== undefined) ? settings : undefined,
	};
}

export function describeAllowedValues(key: Key): string {
	return describeSchema(ConfigSchema.properties[key]);
}

interface SchemaNode {
	type?: string;
	const?: unknown;
	anyOf?: SchemaNode[];
	minimum?: number;
	maximum?: number;
}

function describeSchema(schema: SchemaNode): string {
	if (schema.anyOf) return schema.anyOf.map(describeSchema).join(" or ");
	if (schema.const !== undefined) return formatValue(schema.const);
	if (schema.type === "boolean") return "true or false";
	if (schema.type === "array") return "a list of names or simple globs";
	const maxSuffix = schema.maximum === undefined ? "" : ` to ${schema.maximum}`;
	return `a ${schema.type === "integer" ? "whole " : ""}number from ${schema.minimum}${maxSuffix}`;
}

/** Parses `a, b`, `a b` and `["a b", "c"]`. */
function parseList(text: string): string[] {
	const entries = text.trim().replace(/^\[(.*)\]$/s, "$1");
	return [...entries.matchAll(LIST_ENTRY)]
		.map(([match, doubleQuoted, singleQuoted]) => doubleQuoted ?? singleQuoted ?? match)
		.filter(Boolean);
}

function parseObject(text: string): Record<string, unknown> {
	let value: unknown;
	try {
		value = JSON.parse(text.trim() || "{}");
	} catch (error) {
		throw new Error(`it is not valid JSON in UTF-8 (${getErrorMessage(error)})`);
	}
	if (!isObject(value)) throw new Error(`it is not a JSON object (found ${formatValue(value)})`);
	return value;
}

function isObject(value: unknown): value is Record<string, unknown> {
	return isContainer(value) && !Array.isArray(value);
}

function isKey(key: string): key is Key {
	return Object.hasOwn(DEFAULTS, key);
}

function formatValue(value: unknown): string {
	return toSingleLine(JSON.stringify(value), 40);
}
