import { expect, test } from "bun:test";
import { parseAssignments, parseConfig, updateConfigText } from "../../src/config/config-parser.ts";
import { DEFAULTS } from "../../src/config/config-schema.ts";

test("an empty file sets nothing", () => {
	expect(parseConfig(" \n")).toEqual({ settings: {}, models: [], problems: [] });
	expect(DEFAULTS).toMatchObject({ enabled: true, mode: "payback", keepTurns: "auto", cacheTtlMinutes: "auto" });
});

test.each([
	["keepTurns", "20", 20],
	["keepTurns", " 7 ", 7],
	["mode", "Payback", "payback"],
	["cacheTtlMinutes", "AUTO", "auto"],
	["cacheTtlMinutes", "2.5", 2.5],
	["enabled", "False", false],
	["enabled", "no", false],
	["neverElide", "myTool, grep", ["myTool", "grep"]],
	["keepFiles", "docs/{a,b}.md README.md", ["docs/{a,b}.md", "README.md"]],
	["keepFiles", '["my notes.md", "b"]', ["my notes.md", "b"]],
	["keepFiles", "[]", []],
	["mode", '"cold"', "cold"],
	["compactAboveTokens", "150k", 150_000],
	["compactAbovePercent", "80%", 80],
])("%s: %j reads as meant", (key, raw, meant) => {
	expect(parseConfig(JSON.stringify({ [key]: raw }))).toEqual({ settings: { [key]: meant }, models: [], problems: [] });
});

test.each([
	["keepTurns", -1, 'a whole number from 0 or "auto"'],
	["keepTurns", "", 'a whole number from 0 or "auto"'],
	["keepTurns", 2.5, 'a whole number from 0 or "auto"'],
	["recoveryThreshold", "0,3", "a number from 0 to 1"],
	["mode", "warm", '"cold" or "payback" or "always"'],
	["enabled", null, "true or false"],
	["neverElide", [1], "a list of names or simple globs"],
	["keepFiles", ["{1..99999}"], "a list of names or simple globs"],
	["keepFiles", "*a".repeat(6), "a list of names or simple globs"],
])("%s: %j is ignored, with a message that says what is allowed", (key, raw, allowed) => {
	const { settings, problems } = parseConfig(JSON.stringify({ [key]: raw }));
	expect(settings).toEqual({});
	expect(problems).toEqual([expect.stringContaining(`${key} must be ${allowed}, not`)]);
});

test("unknown keys are named, except $schema", () => {
	expect(parseConfig('{"$schema":"x","keepturns":1,"constructor":2}').problems).toEqual([
		'unknown key "keepturns" (did you mean keepTurns?)',
		'unknown key "constructor"',
	]);
});

test.each(['{"mode":"cold",}', "[]", "null"])("%s is refused", (text) => {
	expect(() => parseConfig(text)).toThrow(/not (valid JSON|a JSON object)/);
});

test("setting a key keeps the others, the indentation and the line ends", () => {
	const before = '{\r\n  "mode": "Cold",\r\n  "mine": 1\r\n}\r\n';
	expect(updateConfigText(before, "keepTurns", 5)).toBe(
		'{\r\n  "mode": "Cold",\r\n  "mine": 1,\r\n  "keepTurns": 5\r\n}\r\n',
	);
});

test("mistakes under models are named with their glob", () => {
	const { models, problems } = parseConfig('{"models":{"a/*":{"mode":"Cold","keepTurns":-1},"b/*":5}}');
	expect(models[0]).toEqual(["a/*", { mode: "cold" }]);
	expect(problems).toEqual([
		expect.stringMatching(/^models "a\/\*": keepTurns must/),
		expect.stringMatching(/"b\/\*": must be an object/),
	]);
	expect(parseConfig('{"models":[]}').problems).toEqual(["models must be an object of up to 500 globs, not []"]);
	expect(parseConfig(`{"models":{"${"{a,b}".repeat(18)}":{}}}`)).toMatchObject({
		models: [],
		problems: [expect.stringContaining("not a simple glob")],
	});
});

test.each([
	["keepTurns=2,mode=cold", { keepTurns: 2, mode: "cold" }, []],
	[" keepTurns = 2, mode=Cold; enabled=off,", { keepTurns: 2, mode: "cold", enabled: false }, []],
	["keepTurns=2 mode=cold", { keepTurns: 2, mode: "cold" }, []],
	["neverElide=a,b*,keepFiles={x,y}.md", { neverElide: ["a", "b*"], keepFiles: ["{x,y}.md"] }, []],
	["keepTurns=2,cold", { keepTurns: 2 }, ['"cold" is not of the form key=value']],
	["keep=2,mode=", {}, ['unknown key "keep"', expect.stringContaining("mode must be")]],
])("the assignments %p", (text, settings, problems) => {
	expect(parseAssignments(text)).toEqual({ settings, models: [], problems });
});
