import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { ROOT } from "../examples/pi-cli.ts";

/** The entries of `src`. Each may import only from those before it, so no two form a cycle. */
const ORDER =
	`extension-name.ts command-alias.ts pi-host.ts utils config models session cache recall savings session-reducer.ts
	planning-context.ts policy.ts thinking elision compaction planning report hooks ui services.ts registration.ts`.split(
		/\s+/,
	);

const files = [...new Bun.Glob("**/*.ts").scanSync({ cwd: join(ROOT, "src") })];
const getRank = (file) => ORDER.indexOf(file.split(/[/\\]/)[0]);
const getImports = (file) =>
	[
		...readFileSync(join(ROOT, "src", file), "utf8").matchAll(
			/(?:^(?:import|export) (type )?(?:[^;"]*from )?|import\()"([^"]+)"/gm,
		),
	].map(([, isType, specifier]) => ({ file, isType, specifier }));
const imports = files.flatMap(getImports);

test("each directory imports only from those before it", () => {
	const isUpward = ({ file, specifier }) =>
		specifier.startsWith(".") && getRank(join(dirname(file), specifier)) > getRank(file);
	expect([imports.length > 500, files.filter((file) => getRank(file) === -1), imports.filter(isUpward)]).toEqual([
		true,
		[],
		[],
	]);
});

test("only pi-host.ts imports values from pi", () => {
	const importers = imports
		.filter(({ isType, specifier }) => !isType && specifier.startsWith("@"))
		.map(({ file }) => file);
	expect(new Set(importers)).toEqual(new Set(["pi-host.ts"]));
});

test("no two files have the same name", () => {
	expect(new Set(files.map((file) => basename(file))).size).toBe(files.length);
});
