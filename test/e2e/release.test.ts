// The release script and git-cliff, in a temporary repository.
import { expect, test } from "bun:test";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { $ } from "bun";
import { ROOT } from "../../examples/pi-cli.ts";
import { createTempDirectory } from "../support/scratch.ts";

const FIRST_ENTRY = "## [0.1.0] - 2027-01-08\n\nWritten by hand.\n";

async function createRepository() {
	const directory = createTempDirectory();
	const PATH = [join(ROOT, "node_modules/.bin"), process.env.PATH].join(delimiter);
	const env = { ...process.env, PATH, npm_config_offline: "true" };
	const runGit = (...args) => $`git ${args}`.cwd(directory).text();
	const commit = (...paragraphs) => runGit("commit", "--allow-empty", "-m", paragraphs.join("\n\n"));
	const runRelease = async (step) => {
		const command = $`${process.execPath} ${join(ROOT, "scripts/release.ts")} ${step}`;
		const { stdout, stderr } = await command.cwd(directory).env(env).nothrow().quiet();
		return `${stdout}${stderr}`;
	};
	const changelogPath = join(directory, "CHANGELOG.md");
	cpSync(join(ROOT, "cliff.toml"), join(directory, "cliff.toml"));
	writeFileSync(join(directory, "package.json"), '{ "name": "sample", "version": "0.1.0" }');
	writeFileSync(changelogPath, `# Changelog\n\n${FIRST_ENTRY}`);
	await $`git init -q && git config user.name test && git config user.email test@example.invalid && git add .`.cwd(
		directory,
	);
	await commit("feat: precede the first release");
	return { directory, changelogPath, runGit, commit, runRelease };
}

test("a release prepends an entry for users, and keeps the earlier one", async () => {
	const { changelogPath, runGit, commit, runRelease } = await createRepository();
	await runRelease("tag");
	await commit("fix: clamp the index", "Why.", "Changelog: recall works on\nan empty result");
	await commit("feat: add a preset");
	await commit("feat(dev): add a simulator option");
	await commit("fix: correct an unreleased change", "Why.", "Changelog: skip");
	await commit("refactor: rename a module");
	await commit("feat: rename a key", "Why.", "BREAKING CHANGE: replace `old` with `new`.");
	await runRelease("minor");
	expect(await runRelease("tag")).toStartWith("Tagged v0.2.0.");
	const sections = [
		"# Changelog\n\n## [0.2.0]",
		"### Added\n\n- Add a preset",
		"### Changed\n\n- Rename a key",
		"### Fixed\n\n- Recall works on an empty result",
		"### To upgrade\n\n- Replace `old` with `new`.",
		FIRST_ENTRY,
	];
	expect(readFileSync(changelogPath, "utf8").replace(/ - \d{4}-\d\d-\d\d/, "")).toBe(sections.join("\n\n"));
	expect(await runGit("describe", "--dirty")).toBe("v0.2.0\n");
});

test("a step that would make an inconsistent release changes nothing", async () => {
	const { directory, changelogPath, runGit, runRelease } = await createRepository();
	expect(await runRelease("next")).toStartWith('Unknown argument "next".');
	expect(await runRelease("patch")).toStartWith("Version 0.1.0 has no tag.");
	writeFileSync(join(directory, "notes.txt"), "");
	expect(await runRelease("tag")).toStartWith("Uncommitted changes in notes.txt.");
	writeFileSync(changelogPath, "# Changelog\n");
	expect(await runRelease("tag")).toStartWith("CHANGELOG.md has no entry for 0.1.0.");
	expect(await runGit("tag")).toBe("");
});
