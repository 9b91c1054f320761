import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../examples/pi-cli.ts";
import { generateFiles } from "../scripts/schema.ts";
import { DEFAULTS } from "../src/config/config-schema.ts";
import { COMMANDS } from "../src/ui/commands/command-table.ts";

const readPage = (name) => readFileSync(join(ROOT, "docs", name), "utf8");

test("the JSON Schema and the configuration page match the schema (npm run schema rewrites them)", () => {
	for (const [path, text] of generateFiles()) expect(readFileSync(path, "utf8")).toBe(text);
	expect(Object.keys(DEFAULTS).filter((key) => !readPage("configuration.md").includes(`| \`${key}\` |`))).toEqual([]);
});

test("every command is on the commands page", () => {
	expect(COMMANDS.filter(({ name }) => !readPage("commands.md").includes(`| \`/context-diet ${name}`.trim()))).toEqual(
		[],
	);
});
