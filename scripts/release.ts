// Makes a release in two steps, so that its changelog entry can be edited between them. Pushing the tag publishes it.
import { $ } from "bun";
import { runScript } from "./terminal.ts";

const USAGE = "npm run release -- <patch|minor|major|tag>";
const LEVELS = ["patch", "minor", "major"];
const RELEASE_FILES = ["package.json", "package-lock.json", "CHANGELOG.md"];

async function readVersion(): Promise<string> {
	return (await Bun.file("package.json").json()).version;
}

async function isTagged(version: string): Promise<boolean> {
	return (await $`git tag --list v${version}`.text()) !== "";
}

async function listChangedFiles(): Promise<string[]> {
	return (await $`git status --porcelain`.text()).match(/(?<=^...).+/gm) ?? [];
}

function assertNoChanges(changedFiles: string[]): void {
	if (changedFiles.length > 0)
		throw new Error(`Uncommitted changes in ${changedFiles.join(", ")}. Commit or stash them first.`);
}

/** Increments the version, and prepends an entry for the commits since the last tag. */
async function draftRelease(level: string): Promise<void> {
	const lastVersion = await readVersion();
	// Without that tag, the entry would repeat the commits of `lastVersion`.
	if (!(await isTagged(lastVersion)))
		throw new Error(`Version ${lastVersion} has no tag. Release it first with: npm run release -- tag`);
	assertNoChanges(await listChangedFiles());
	await $`npm version ${level} --no-git-tag-version`.quiet();
	const version = await readVersion();
	await $`git-cliff --unreleased --tag v${version} --prepend CHANGELOG.md`.quiet();
	console.log(`Drafted ${version}. Edit its entry in CHANGELOG.md, then run: npm run release -- tag`);
}

/** Commits the draft, if there is one, and tags the version in package.json. */
async function tagRelease(): Promise<void> {
	const version = await readVersion();
	if (await isTagged(version)) throw new Error(`The tag v${version} exists. Draft the next version first.`);
	if (!(await Bun.file("CHANGELOG.md").text()).includes(`\n## [${version}]`))
		throw new Error(`CHANGELOG.md has no entry for ${version}. Expected a heading "## [${version}]".`);
	const changedFiles = await listChangedFiles();
	assertNoChanges(changedFiles.filter((file) => !RELEASE_FILES.includes(file)));
	const body = "The tag publishes this version, and pi shows its changelog after an update.";
	if (changedFiles.length > 0) await $`git commit -q -m ${`chore(release): v${version}`} -m ${body} ${changedFiles}`;
	await $`git tag --annotate v${version} -m v${version}`;
	console.log(`Tagged v${version}. Publish it with: git push --follow-tags`);
}

await runScript(USAGE, async () => {
	const step = process.argv[2] ?? "";
	if (step === "tag") await tagRelease();
	else if (LEVELS.includes(step)) await draftRelease(step);
	else throw new Error(`Unknown argument "${step}". Expected ${LEVELS.join(", ")} or tag.`);
});
