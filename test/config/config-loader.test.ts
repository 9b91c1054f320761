import { expect, test } from "bun:test";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ProjectTrustStore } from "@earendil-works/pi-coding-agent";
import { countStubs, createFakePi } from "../support/fake-pi.ts";
import { gpt } from "../support/models.ts";
import { afterTest } from "../support/scratch.ts";

const getProjectPath = (pi) => join(pi.cwd, ".pi/context-diet.json");
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** `prepare` runs before pi starts again. */
function createProjectSession(
	config,
	prepare = (pi) => new ProjectTrustStore(pi.agentDir).set(pi.cwd, true),
	global = {},
) {
	const pi = createFakePi(global);
	mkdirSync(join(pi.cwd, ".pi"));
	writeFileSync(getProjectPath(pi), typeof config === "string" ? config : JSON.stringify(config));
	prepare(pi);
	return pi.restart();
}

function setVariable(text) {
	process.env.PI_CONTEXT_DIET = text;
	afterTest(() => delete process.env.PI_CONTEXT_DIET);
}

const getConfigRow = async (pi, key) =>
	new RegExp(`^${key} +(.*)$`, "m").exec(await pi.command("config"))[1].split(/ {2,}/);

test("each scope overrides the one before it, and config says where a value came from", async () => {
	const pi = createProjectSession({ keepTurns: 3 });
	const getKeepTurnsRow = () => getConfigRow(pi.restart(), "keepTurns");
	expect([await getConfigRow(pi, "minChars"), await getConfigRow(pi, "mode")]).toEqual([
		["400", "default"],
		["cold", "global"],
	]);
	expect(await getKeepTurnsRow()).toEqual(["3", "project"]);
	pi.configure({ models: { "anthropic/*": { keepTurns: 4 }, "openai/*": { keepTurns: 44 } } });
	expect(await getKeepTurnsRow()).toEqual(["4", 'global, models "anthropic/*"']);
	writeFileSync(getProjectPath(pi), JSON.stringify({ models: { "*OPUS*": { keepTurns: 5 } } }));
	expect(await getKeepTurnsRow()).toEqual(["5", 'project, models "*OPUS*"']);
	setVariable("keepTurns=6");
	expect(await getKeepTurnsRow()).toEqual(["6", "PI_CONTEXT_DIET"]);
	pi.flag = "keepTurns=7";
	expect(await getKeepTurnsRow()).toEqual(["7", "--context-diet"]);
	await pi.command("keep 8 session");
	expect(await getKeepTurnsRow()).toEqual(["8", "session"]);
	expect(await pi.command("unset keepTurns session")).toBe("keepTurns is now 7 (--context-diet).");
});

test("a model's settings follow a switch, also where its id holds a slash", () => {
	const pi = createFakePi({ models: { "router/*": { keepTurns: 9 } } });
	pi.model = { ...gpt, provider: "router", id: "openai/gpt-5.6" };
	expect(pi.createContext().config.keepTurns).toBe(9);
	expect(Object.assign(pi, { model: gpt }).createContext().config.keepTurns).toBe(2);
});

test("a command writes only the file that it names, and says when it is overridden", async () => {
	const pi = createFakePi();
	await pi.command("keep 5 session");
	await pi.command("config");
	expect([readJson(pi.configPath).keepTurns, existsSync(join(pi.cwd, ".pi"))]).toEqual([2, false]);
	expect(await pi.command("set keepTurns 6 project")).toMatch(
		/set to 6 for this project, but that is overridden: it stays 5 here \(session\)/,
	);
	expect([readJson(pi.configPath).keepTurns, readJson(getProjectPath(pi))]).toEqual([2, { keepTurns: 6 }]);
	await pi.command("unset keepTurns project");
	expect(readJson(getProjectPath(pi))).toEqual({});
});

const spending = {
	keepTurns: 9,
	mode: "always",
	thinking: true,
	cacheTtlMinutes: 0,
	models: { "*": { compact: true } },
};
const getSpendingSettings = (pi) =>
	Object.entries(pi.createContext().config).filter(
		([key, value]) => spending[key] === value || (key === "compact" && value),
	).length;

test.each([
	["saved trust", (pi) => new ProjectTrustStore(pi.agentDir).set(pi.cwd, true)],
	["a directory that pi has asked about", (pi) => writeFileSync(join(pi.cwd, ".pi/settings.json"), "{}")],
	["trust by default", (pi) => Object.assign(pi.settings, { defaultProjectTrust: "always" })],
])("with %s, all of a project's file applies", (_name, prepare) => {
	expect(getSpendingSettings(createProjectSession(spending, prepare))).toBe(5);
});

test("a directory that pi never asked about cannot spend money, even if pi's own files are created later", async () => {
	const pi = createProjectSession(spending, () => {});
	expect(pi.notices).toEqual([
		expect.stringMatching(/mode, cacheTtlMinutes, thinking, compact are ignored until you run \/trust/),
	]);
	writeFileSync(join(pi.cwd, ".pi/settings.json"), "{}");
	writeFileSync(getProjectPath(pi), JSON.stringify({ ...spending, keepTurns: 8 }));
	expect(await getConfigRow(pi, "keepTurns")).toEqual(["8", "project"]);
	expect([await getConfigRow(pi, "mode"), await getConfigRow(pi, "thinking")]).toEqual([
		["cold", "global"],
		["false", "default"],
	]);
});

test.each([spending, "{broken"])("in a directory that pi does not trust, the file has no effect (%#)", (config) => {
	const pi = createProjectSession(config, (pi) => Object.assign(pi, { isTrusted: false }));
	expect([countStubs(pi.work(5).resume()), pi.notices]).toEqual([
		2,
		[expect.stringContaining("pi does not trust this directory")],
	]);
	expect(getSpendingSettings(pi)).toBe(0);
});

test("nor has it where pi is set to trust no directory, and a command says why", async () => {
	const pi = createProjectSession(spending, (pi) => Object.assign(pi.settings, { defaultProjectTrust: "never" }));
	expect(getSpendingSettings(pi)).toBe(0);
	expect(await pi.command("off project")).toContain("ignored until you run /trust");
});

test("a broken project file is named, stops new edits and is never overwritten", async () => {
	const pi = createProjectSession("{broken");
	expect(countStubs(pi.work(5).resume())).toBe(0);
	expect(pi.notices).toEqual([expect.stringContaining(`cannot use ${getProjectPath(pi)}: it is not valid JSON`)]);
	expect(await pi.command("keep 1 project")).toContain("was not saved");
	expect(readFileSync(getProjectPath(pi), "utf8")).toBe("{broken");
});

test.skipIf(process.platform === "win32")("a link in a cloned directory is not written through", async () => {
	const pi = createProjectSession({});
	symlinkSync(pi.configPath, `${getProjectPath(pi)}.tmp`);
	await pi.command("keep 1 project");
	expect([readJson(pi.configPath).keepTurns, readJson(getProjectPath(pi))]).toEqual([2, { keepTurns: 1 }]);
	rmSync(getProjectPath(pi));
	symlinkSync(pi.configPath, getProjectPath(pi));
	expect([await pi.command("keep 1 project"), readJson(pi.configPath).keepTurns]).toEqual([
		expect.stringContaining("outside the project"),
		2,
	]);
});

test("mistakes in the variable and the flag are named once, and the rest applies", () => {
	setVariable("keepTurns=many,minChars=9");
	const pi = Object.assign(createFakePi(), { flag: "cold", notices: [] }).restart().work(2);
	expect(pi.notices).toEqual([
		expect.stringContaining("in PI_CONTEXT_DIET, keepTurns must be"),
		expect.stringContaining('in --context-diet, "cold"'),
	]);
	expect(pi.createContext().config).toMatchObject({ keepTurns: 2, minChars: 9 });
});
