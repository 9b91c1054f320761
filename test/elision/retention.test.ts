import { expect, test } from "bun:test";
import { TUNING } from "../../src/config/tuning.ts";
import { createFakePi, findRecallPath, generateLog, getResults, isStub } from "../support/fake-pi.ts";
import { deepseek, local } from "../support/models.ts";

const createAutoSession = (config = {}) => createFakePi({ mode: "always", keepTurns: "auto", ...config });
const generateText = (size) => "some text\n".repeat(size / 10);
const addTurn = (pi) => pi.call("bash", { command: `true ${pi.serial}` }, "ok");

/** The age at which the first result is first sent as a stub, within one run. */
function measureElisionAge(pi, index = 0) {
	let age = 0;
	for (; age < 99 && !isStub(getResults(pi.request())[index]); age++) addTurn(pi);
	return age;
}

const readFile = (pi, lineCount = 100) => pi.call("read", { path: "a.ts" }, generateLog("a", lineCount));
const MIN_AGE = TUNING.presets.balanced.minTurns + 1;

test("a file outlives a command's output of the same size, which goes at the preset's minimum age", () => {
	expect(measureElisionAge(createAutoSession().call("bash", { command: "make" }, generateLog("a")))).toBe(MIN_AGE);
	expect(measureElisionAge(readFile(createAutoSession()))).toBeGreaterThan(3 * MIN_AGE);
});

test("a large file goes sooner than a small one", () => {
	expect(measureElisionAge(readFile(createAutoSession(), 1500))).toBeLessThan(
		measureElisionAge(readFile(createAutoSession(), 50)),
	);
});

test("a file goes sooner once a later result holds most of its lines", () => {
	const copied = readFile(createAutoSession()).call("bash", { command: "head -95 a.ts" }, generateLog("a", 95));
	expect(measureElisionAge(copied)).toBeLessThan(measureElisionAge(readFile(createAutoSession())) / 2);
});

test("each preset keeps a file for less time than the one before", () => {
	const [conservative, balanced, aggressive] = ["conservative", "balanced", "aggressive"].map((preset) =>
		measureElisionAge(readFile(createAutoSession({ preset }))),
	);
	expect([conservative > balanced, balanced > aggressive]).toEqual([true, true]);
});

test("instructions go only once they have been read again", () => {
	const skill = (pi) => pi.call("read", { path: "skills/a/SKILL.md" }, generateLog("rule"));
	expect(
		getResults(skill(skill(createAutoSession())).work(60).request())
			.slice(0, 2)
			.map(isStub),
	).toEqual([true, false]);
});

test.each(["conservative", "aggressive"])("a number in keepTurns overrides the %s preset", (preset) => {
	expect(
		measureElisionAge(
			createAutoSession({ keepTurns: 9, preset }).call("bash", { command: "make" }, generateText(40_000)),
		),
	).toBe(10);
});

test.each([
	["read whole again", (pi) => pi.call("read", { path: "./a.ts" }, generateLog("new")), true],
	["rewritten", (pi) => pi.call("write", { path: "a.ts", content: "new" }, "ok"), true],
	["read in part", (pi) => pi.call("read", { path: "a.ts", limit: 5 }, generateLog("new", 5)), false],
	["read up to pi's limit", (pi) => pi.call("read", { path: "a.ts" }, "a\n[Use offset=2001 to continue.]"), false],
	["edited", (pi) => pi.call("edit", { path: "a.ts", edits: [{ oldText: "a", newText: "b" }] }, "ok"), false],
	["not written", (pi) => pi.call("write", { path: "a.ts", content: "new" }, "EACCES", { isError: true }), false],
])("a read whose file was then %s goes at once: %#", (_name, then, isElided) => {
	const pi = then(createAutoSession().call("read", { path: "a.ts", offset: 1 }, generateLog("a")));
	expect(getResults(pi.request()).map(isStub)).toEqual([isElided, false]);
});

test.each([
	["the same output", ["bash", { command: "make" }], generateLog("one"), {}, {}, true],
	["more of the same output", ["bash", { command: "tail log" }], `${generateLog("one")}\nmore`, {}, {}, true],
	["other output", ["bash", { command: "make" }], generateLog("two"), {}, {}, false],
	["another page", ["next_page", {}], generateLog("two"), {}, {}, false],
	["a pass after a failure", ["bash", { command: "make" }], "ok", { isError: true }, {}, true],
	["another failure", ["bash", { command: "make" }], generateLog("two"), { isError: true }, { isError: true }, false],
	["a newer version of a file", ["bash", { command: "cat a.ts" }], generateLog("two"), {}, {}, true],
	["a read cache's note", ["read", { path: "a.ts" }], "unchanged", {}, {}, false],
	["a read cache's diff", ["read", { path: "a.ts" }], `@@ -1 +1 @@\n${generateLog("two")}`, {}, {}, false],
])("the same call with %s supersedes: %#", (_name, call, output, first, second, isElided) => {
	const pi = createAutoSession({ keepErrors: false })
		.call(...call, generateLog("one"), first)
		.call(...call, output, second);
	expect(isStub(getResults(pi.request())[0])).toBe(isElided);
});

test("a pinned file keeps its only real copy beside a read cache", async () => {
	const pi = createAutoSession()
		.call("read", { path: "a.ts" }, generateLog("a"))
		.call("read", { path: "a.ts" }, "unchanged");
	await pi.command("pin a.ts");
	expect(measureElisionAge(pi)).toBe(99);
});

test.each([
	["read", { path: "a.ts" }],
	["bash", { command: "cat a.ts" }],
])("a file shown by %s stays while it is edited", (tool, input) => {
	const pi = createAutoSession().call(tool, input, generateLog("a", 1100));
	for (let round = 0; round < 10; round++) {
		addTurn(pi).call("edit", { path: "./a.ts", edits: [{ oldText: "a", newText: "b" }] }, "ok");
		expect(isStub(getResults(pi.sent)[0])).toBe(false);
	}
	expect(measureElisionAge(pi)).toBeGreaterThanOrEqual(MIN_AGE);
});

test.each([
	["a prompt names it", (pi) => pi.reply().user("Now fix src/a.ts, please."), false],
	["a command writes it", (pi) => pi.call("bash", { command: "sed -i s/a/b/ a.ts" }, ""), false],
	["a script writes it", (pi) => pi.call("bash", { command: `python -c "open('a.ts', 'w').write(s)"` }, ""), false],
	["a command only runs it", (pi) => pi.call("bash", { command: "node a.ts 2>&1 >/dev/null" }, ""), true],
])("a stale file is elided unless it is in use: %s", (_name, use, isElided) => {
	const pi = use(readFile(createFakePi({ keepTurns: 5 })).work(10));
	expect(isStub(getResults(pi.pause(600).request())[0])).toBe(isElided);
});

test("a call that quotes an output's lines is a use of it, also after a restart, and one shared line is not", () => {
	const ageAfter = (command) => {
		const pi = addTurn(addTurn(createAutoSession().call("bash", { command: "make" }, generateLog("a", 1100))));
		return measureElisionAge(pi.call("bash", { command }, "ok").restart());
	};
	const [one, two] = generateLog("a").split("\n").slice(20);
	expect(
		[`cat <<EOF\n${one}\n${two}\nEOF`, `cat <<EOF\n${one}\nand a line of something else\nEOF`].map(ageAfter),
	).toEqual([MIN_AGE, MIN_AGE - 3]);
});

test("no result goes before the model has seen it, even one of two equal calls", () => {
	const call = { tool: "read", input: { path: "a.ts" }, output: generateLog("a") };
	expect(getResults(createAutoSession().calls([call, call]).request()).map(isStub)).toEqual([false, false]);
});

test("an old failure log goes, and a short failure and instructions stay", () => {
	const failing = (size) =>
		createAutoSession().call("bash", { command: "make" }, generateText(size), { isError: true });
	expect([8000, 3000].map((size) => measureElisionAge(failing(size)))).toEqual([MIN_AGE, 99]);
	const twice = createAutoSession()
		.call("read", { path: "AGENTS.md" }, generateLog("a"))
		.call("read", { path: "AGENTS.md" }, generateLog("a"));
	expect(measureElisionAge(twice, 1)).toBe(99);
});

test("what the agent fetched again stays longest", () => {
	const pi = createAutoSession().call("bash", { command: "make" }, generateText(40_000));
	const age = measureElisionAge(pi);
	expect(findRecallPath(getResults(pi.sent)[0])).toBeDefined();
	pi.call("bash", { command: "make" }, generateText(40_000));
	expect(measureElisionAge(pi, age + 1)).toBe(TUNING.retention.turnsAfterRefetch + 1);
});

test("free cache reads do not keep a file for longer than cheap ones do", () => {
	const [onLocal, onHosted] = [local, deepseek].map((model) =>
		measureElisionAge(readFile(createFakePi({ mode: "always", keepTurns: "auto" }, { model }))),
	);
	expect(onLocal / onHosted).toBeWithin(0.7, 1.3);
});
