import { expect, test } from "bun:test";
import { createFakePi, generateLog, getResults, isStub } from "../support/fake-pi.ts";

/** Reads of docs/a.md, docs/api/b.md by a command, README.md and src/c.ts. */
const createUneditedSession = () =>
	createFakePi()
		.call("read", { path: "docs/a.md" }, generateLog("a"))
		.call("bash", { command: "cd docs && (cd api; cat b.md)" }, generateLog("b"))
		.call("bash", { command: "(cd docs && ls) && cat README.md" }, generateLog("r"))
		.call("read", { path: "src/c.ts" }, generateLog("c"))
		.chat(3);
const createElidedSession = () => createUneditedSession().pause(600).user().reply();
const getStubMask = (request) =>
	getResults(request)
		.map((text) => Number(isStub(text)))
		.join("");

const TARGETS = [
	["docs/api/b.md", "0100"],
	["docs", "1100"],
	["./docs/", "1100"],
	["*.md", "1110"],
	["docs/*.md", "1000"],
	["**/*.{ts,tsx}", "0001"],
	[".", "1111"],
	["..", "1111"],
	["/**/src/*.ts", "0001"],
];
const invertMask = (mask) => mask.replace(/./g, (bit) => 1 - bit);

test.each(TARGETS)("drop %s elides what shows those files, and one undo takes that back", async (target, mask) => {
	const [pi, undoing] = [createUneditedSession(), createUneditedSession()];
	for (const each of [pi, undoing]) await each.command(`drop ${target}`);
	await undoing.command("undo");
	expect([getStubMask(pi.restart().request()), getStubMask(undoing.request())]).toEqual([mask, "0000"]);
});

test.each(TARGETS)("restore and pin of %s keep them whole until unpin", async (target, mask) => {
	for (const verb of ["restore", "pin"]) {
		const pi = createElidedSession();
		await pi.command(`${verb} ${target}`);
		expect(getStubMask(pi.chat(1).restart().resume())).toBe(invertMask(mask));
		await pi.answer().command(`unpin ${target}`);
		expect(getStubMask(pi.resume())).toBe("1111");
	}
});

test("a path keeps its spaces, and one that a compaction has replaced is said to be so", async () => {
	const pi = createFakePi().call("read", { path: "a  b.md" }, generateLog("a")).chat(3);
	expect(await pi.command("drop a  b.md")).toContain("is elided");
	expect(await pi.compact(2).command("restore a  b.md")).toContain("a compaction has replaced it");
});

test("a pinned glob also holds files that are read later", async () => {
	const pi = createFakePi();
	await pi.command("pin *.md");
	expect(getStubMask(pi.call("read", { path: "a/b.md" }, generateLog("a")).work(1).chat(3).resume())).toBe("01");
});

test("restore all brings everything back until now, and unpin all ends every pin", async () => {
	const pi = createElidedSession();
	await pi.command("restore all");
	expect(getStubMask(pi.reply().restart().resume())).toBe("0000");
	expect(await pi.answer().command("restore all")).toContain("nothing is elided");
	await pi.command("pin docs");
	await pi.command("now");
	expect(getStubMask(pi.request())).toBe("0011");
	await pi.answer().command("unpin all");
	expect([getStubMask(pi.resume()), await pi.command("unpin all")]).toEqual([
		"1111",
		expect.stringContaining("nothing is pinned"),
	]);
});

test("pins lists files, items and undone passes", async () => {
	const pi = createElidedSession();
	expect(await pi.command("pins")).toBe("Nothing is pinned.");
	for (const input of ["undo", "pin docs", "restore src/c.ts"]) await pi.command(input);
	expect(await pi.command("pins")).toMatch(/k {2}docs \(2 items\)\n.* \w+ read src\/c\.ts\n.* 1 item of undone passes/);
});

test.each([
	["drop *.py", "Expected an item id or a file in the context"],
	["restore nowhere", "Expected an item id or a file in the context"],
	['drop ""', "Missing <target>"],
	["pin {1..9}", "not a simple glob"],
	["drop docs", "cannot be dropped: it is already elided"],
])("%p is refused with its cause", async (input, cause) => {
	expect(await createElidedSession().command(input)).toContain(cause);
});
