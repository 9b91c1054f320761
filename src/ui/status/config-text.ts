import { KEYS } from "../../config/config-schema.ts";
import type { ResolvedConfig } from "../../config/config-scopes.ts";
import { toSingleLine } from "../../utils/text.ts";

const VALUE_WIDTH = 12;

export function describeValue(value: unknown): string {
	return toSingleLine(typeof value === "string" ? value : JSON.stringify(value), 2000);
}

/** Returns the text of `/context-diet config`: each effective value and its source, then the config file paths. */
export function describeConfig({ config, sources }: ResolvedConfig, files: Record<string, { path: string }>): string {
	const keyWidth = Math.max(...KEYS.map((key) => key.length));
	return [
		...KEYS.map(
			(key) =>
				`${key.padEnd(keyWidth)}  ${describeValue(config[key]).padEnd(VALUE_WIDTH)}  ${sources[key] ?? "default"}`,
		),
		"",
		...Object.entries(files).map(([scope, { path }]) => `The ${scope} file is ${toSingleLine(path, 2000)}`),
	].join("\n");
}
