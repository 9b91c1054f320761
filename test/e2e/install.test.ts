import { expect, test } from "bun:test";
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { $ } from "bun";
import { ROOT } from "../../examples/pi-cli.ts";
import { generateLog } from "../support/fake-pi.ts";
import { HOSTS, runPi } from "../support/pi-process.ts";
import { createReads, createScenario, DEFAULT_CONFIG, getRequestText, getToolResults } from "../support/real-pi.ts";
import { createTempDirectory } from "../support/scratch.ts";

const host = HOSTS.findLast(({ isOld }) => !isOld);

async function expectToWork(source, env = {}) {
	const scenario = await createScenario({ config: DEFAULT_CONFIG });
	await runPi(host, scenario, ["install", source], { npm_config_offline: "true", ...env });
	writeFileSync(join(scenario.cwd, "first.txt"), `${generateLog("first")}\na needle`);
	const createRead = (path) => ({ calls: [["read", { path }]] });
	scenario.replies.push(
		createRead("first.txt"),
		...createReads(50),
		{ text: "Done." },
		createRead("context-diet:?needle"),
	);
	await runPi(host, scenario, ["-p", "Read."], env);
	await runPi(host, scenario, ["-c", "--context-diet", "cacheTtlMinutes=0", "-p", "Search."], env);
	const last = scenario.requests.at(-1);
	expect(getRequestText(last)).toMatch(/\[Log of .*\[elided /s);
	expect(getToolResults(last).at(-1)).toContain("101: a needle");
	// These load the panel's and the report's modules.
	const { stderr } = await runPi(host, scenario, ["-c", "-p", "/context-diet show", "/context-diet report"], env);
	expect(stderr).toMatch(/Elided: \d+ items.*The diet .*1\ssession\swhere\sit\sran/s);
}

test("the tarball holds only what users need, and installs", async () => {
	const directory = createTempDirectory();
	const [{ filename, files }] = await $`npm pack --json --pack-destination ${directory}`.cwd(ROOT).quiet().json();
	const needed =
		/^(index\.ts|src\/.*\.ts|docs\/[\w.-]+\.(md|json|svg)|package\.json|README\.md|CHANGELOG\.md|LICENSE)$/;
	expect(files.map(({ path }) => path).filter((path) => !needed.test(path))).toEqual([]);
	await expectToWork(`npm:pi-context-diet@file:${join(directory, filename)}`);
});

test("it installs from git", async () => {
	const owner = createTempDirectory();
	const repo = join(owner, "pi-context-diet");
	mkdirSync(repo);
	for (const path of ["index.ts", "src", "package.json", "package-lock.json", "tsconfig.json"])
		cpSync(join(ROOT, path), join(repo, path), { recursive: true });
	await $`git init -q && git add . && git -c user.name=test -c user.email=test@example.invalid commit -qm test`
		.cwd(repo)
		.quiet();
	const env = {
		GIT_CONFIG_COUNT: "1",
		GIT_CONFIG_KEY_0: `url.${pathToFileURL(owner)}/.insteadOf`,
		GIT_CONFIG_VALUE_0: "https://localhost/owner/",
	};
	await expectToWork("git:localhost/owner/pi-context-diet", env);
});

test("the demo plays without a terminal, and the request shrinks", async () => {
	const output = await $`${process.execPath} examples/demo.ts`.cwd(ROOT).text();
	const [before, after] = [...output.matchAll(/: +(\d+) tokens/g)].map((match) => Number(match[1]));
	expect(after).toBeLessThan(before / 2);
	expect(output).toMatch(/Folded: +[1-9].*export const step0/s);
});
