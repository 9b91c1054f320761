import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { initTheme } from "@earendil-works/pi-coding-agent";
import { createFakePi } from "../support/fake-pi.ts";
import { claude, gpt } from "../support/models.ts";

const readSavedConfig = (pi) => JSON.parse(readFileSync(pi.configPath, "utf8"));
const MODEL = `anthropic/${claude.id}`;

/** A terminal UI in which the user gives these answers in turn: the start of a row or a choice, a text, or Escape. */
function scriptAnswers(pi, ...answers) {
	const screens = [];
	initTheme("dark");
	pi.mode = "tui";
	pi.ui.theme.fg = (_color, value) => value;
	pi.ui.input = async () => answers.shift();
	pi.ui.select = async (_title, options) => {
		const answer = answers.shift();
		return answer && options.find((option) => option.startsWith(answer));
	};
	pi.ui.custom = (factory) =>
		new Promise((done) => {
			const [list, answer] = [factory({}, pi.ui.theme, {}, done), answers.shift()];
			list.invalidate();
			screens.push(Bun.stripANSI(list.render(80).join("\n")));
			for (const key of answer ? [...answer, "\r"] : ["\x1b"]) list.handleInput(key);
		});
	return screens;
}

test("config lists each key with its value, source and meaning, and tuning keys behind advanced", async () => {
	const pi = createFakePi();
	const screens = scriptAnswers(pi, "advanced");
	await pi.command("config");
	expect(screens[0]).toMatch(/mode +cold \(global\).*advanced.*requests are whole/s);
	expect([screens[0].includes("minChars"), screens[1].includes("minChars"), screens.length]).toEqual([false, true, 3]);
});

test("a change asks for its value and its scope, and the list then shows it", async () => {
	const pi = createFakePi();
	const screens = scriptAnswers(
		pi,
		"mode",
		"payback",
		"For anthropic",
		"keepTurns",
		"Type",
		"12",
		"For this session",
		"mode",
		"Remove",
		"For all",
	);
	await pi.command("config");
	expect(readSavedConfig(pi)).toEqual({ keepTurns: 2, models: { [MODEL]: { mode: "payback" } } });
	expect(screens.at(-1)).toMatch(/mode +payback \(global, this model.*keepTurns +12 \(session\)/s);
});

test("a wrong value or a cancelled question changes nothing", async () => {
	const pi = createFakePi();
	scriptAnswers(pi, "keepTurns", "Type", "many", "folds", "false", undefined, "folds", undefined);
	expect(await pi.command("config")).toContain('Invalid value "many" for keepTurns. Expected a whole number');
	expect([readSavedConfig(pi), pi.createContext().config.folds]).toEqual([{ mode: "cold", keepTurns: 2 }, true]);
});

test("set and unset take the model as a scope, and leave other models alone", async () => {
	const pi = createFakePi({ models: { "openai/*": { minChars: 1 } } });
	expect(await pi.command("set keepTurns 9 model")).toContain(`Saved for ${MODEL}.`);
	expect([
		pi.createContext().config.keepTurns,
		Object.assign(pi, { model: gpt }).createContext().config.keepTurns,
	]).toEqual([9, 2]);
	await Object.assign(pi, { model: claude }).command("unset keepTurns model");
	expect(readSavedConfig(pi).models).toEqual({ "openai/*": { minChars: 1 } });
	expect(await pi.configure({ models: [] }).command("keep 9 model")).toContain("was not saved");
	expect([readSavedConfig(pi), await pi.command("config")]).toEqual([
		{ models: [] },
		expect.stringMatching(/keepTurns +9 /),
	]);
});

test.each(["For this session", "For this project", "For anthropic", "For all"])(
	"off asks where in the terminal UI, and on ends that same setting (%s)",
	async (scope) => {
		const pi = createFakePi();
		scriptAnswers(pi, undefined, scope);
		expect([await pi.command("off"), pi.createContext().config.enabled]).toEqual(["Nothing was changed.", true]);
		await pi.command("off");
		expect([pi.createContext().config.enabled, readSavedConfig(pi).enabled]).toEqual([
			false,
			scope === "For all" ? false : undefined,
		]);
		await pi.command("on");
		expect(pi.createContext().config.enabled).toBe(true);
	},
);

test("preset shows or sets the preset in a scope, and the status and the list show it", async () => {
	const pi = createFakePi();
	expect(await pi.command("preset")).toStartWith("The preset is balanced (default).");
	expect(await pi.command("preset session")).toStartWith('Invalid value "session" for preset.');
	await pi.command("preset Aggressive");
	await pi.command("preset conservative session");
	expect(readSavedConfig(pi).preset).toBe("aggressive");
	expect(await pi.command("status")).toMatch(/^Preset +conservative$/m);
	expect(await pi.command("status all")).toContain("preset conservative");
	const screens = scriptAnswers(pi);
	await pi.command("config");
	expect(screens[0]).toMatch(/preset +conservative \(session\)/);
});
