// Writes the JSON Schema and the table in docs/configuration.md from the typebox schema. A test keeps both current.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describeAllowedValues } from "../src/config/config-parser.ts";
import { ConfigSchema, DEFAULTS, getDescription, KEYS } from "../src/config/config-schema.ts";

const SCHEMA_FILE = join(import.meta.dirname, "../docs/context-diet.schema.json");
const CONFIGURATION_PAGE = join(import.meta.dirname, "../docs/configuration.md");

/** Each generated file, with its expected content. */
export function generateFiles(): [path: string, text: string][] {
	const byModel = Object.fromEntries(KEYS.map((key) => [key, { $ref: `#/properties/${key}` }]));
	const models = {
		type: "object",
		description: "Settings for the models that fit a glob, such as anthropic/*.",
		additionalProperties: { type: "object", properties: byModel, additionalProperties: false },
	};
	const properties = { $schema: { type: "string" }, ...ConfigSchema.properties, models };
	const schema = {
		$schema: "http://json-schema.org/draft-07/schema#",
		title: "context-diet.json",
		type: "object",
		properties,
		additionalProperties: false,
	};
	const rows = KEYS.map((key) => {
		return `| \`${key}\` | \`${JSON.stringify(DEFAULTS[key])}\` | ${describeAllowedValues(key)} | ${getDescription(key).replaceAll("*", "\\*")} |\n`;
	});
	return [
		[SCHEMA_FILE, `${JSON.stringify(schema, null, "\t")}\n`],
		[
			CONFIGURATION_PAGE,
			readFileSync(CONFIGURATION_PAGE, "utf8").replace(/(?<=\| Meaning \|\n.*\n)(\|.*\n)*/, () => rows.join("")),
		],
	];
}

if (import.meta.main) for (const [path, text] of generateFiles()) writeFileSync(path, text);
