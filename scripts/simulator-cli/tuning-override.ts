// Loads the extension with other values in its tuning object.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { EXTENSION, ROOT } from "../../examples/pi-cli.ts";
import { TUNING } from "../../src/config/tuning.ts";
import { isContainer } from "../../src/utils/objects.ts";

const ENTRY_DIRECTORY = join(ROOT, "node_modules/.cache/simulator-tuning");

/** Writes an entry that applies the JSON `overrides` and then loads the extension. Returns its path. */
export function writeTunedEntry(overrides: string): string {
	const tuning = mergeNumbers(TUNING, parseOverrides(overrides), "--tuning");
	const source = [
		`import { TUNING } from ${JSON.stringify(join(ROOT, "src/config/tuning.ts"))};`,
		`Object.assign(TUNING, ${JSON.stringify(tuning)});`,
		`export { default } from ${JSON.stringify(EXTENSION)};`,
	].join("\n");
	const path = join(ENTRY_DIRECTORY, `${Bun.hash(source)}.ts`);
	mkdirSync(ENTRY_DIRECTORY, { recursive: true });
	writeFileSync(path, source);
	return path;
}

function parseOverrides(overrides: string): unknown {
	try {
		return JSON.parse(overrides);
	} catch {
		throw new Error(`--tuning is ${JSON.stringify(overrides)}. Expected valid JSON`);
	}
}

function mergeNumbers(defaults: unknown, overrides: unknown, path: string): unknown {
	if (!isContainer(defaults)) {
		if (typeof overrides === typeof defaults) return overrides;
		throw new Error(`${path} is ${JSON.stringify(overrides)}. Expected a ${typeof defaults}`);
	}
	if (!isContainer(overrides)) throw new Error(`${path} is ${JSON.stringify(overrides)}. Expected an object`);
	const merged = { ...defaults };
	for (const [key, value] of Object.entries(overrides)) {
		if (!Object.hasOwn(defaults, key)) {
			throw new Error(`Unknown key "${key}" in ${path}. Expected one of ${Object.keys(defaults).join(", ")}`);
		}
		merged[key] = mergeNumbers(defaults[key], value, `${path}.${key}`);
	}
	return merged;
}
