import { expect, test } from "bun:test";
import { countStubs, createFakePi, findRecallPath, generateLog, getResults, isStub } from "../support/fake-pi.ts";

test("a recall is counted with its tokens, and the recalled copy stays", async () => {
	const pi = createFakePi().work(4);
	pi.call("read", { path: findRecallPath(getResults(pi.resume())[0]) }).chat(5);
	expect(getResults(pi.resume()).at(-1)).toBe(generateLog("job0"));
	expect(pi.footer).toEndWith("1 re-fetched");
	expect(await pi.command()).toMatch(/Re-fetched +1 time · 7\d\d tokens/);
});

test("a repeated call is a re-fetch only when its output is the same", () => {
	const pi = createFakePi().work(5);
	pi.resume();
	pi.call("bash", { command: "make job0" }, generateLog("changed")).request();
	expect(pi.footer).not.toContain("re-fetched");
	pi.call("bash", { command: "make job1" }, generateLog("job1")).request();
	expect(pi.footer).toEndWith("1 re-fetched");
});

test("one result that brings back two elided ones is one re-fetch", () => {
	const pi = createFakePi()
		.call("bash", { command: "make a" }, generateLog("a", 30))
		.call("bash", { command: "make b" }, generateLog("b", 30));
	pi.chat(3).resume();
	pi.call("bash", { command: "cat a.log b.log" }, `${generateLog("a", 30)}\n${generateLog("b", 30)}`).request();
	expect(pi.footer).toEndWith("1 re-fetched");
});

test("output that has been fetched again twice stays", () => {
	const pi = createFakePi();
	for (let round = 0; round < 3; round++) pi.call("bash", { command: "make" }, generateLog("same")).chat(3).resume();
	expect(getResults(pi.sent).map(isStub)).toEqual([true, true, false]);
});

/** Five results of a large context have been elided, and some of them fetched again. */
function createRefetchSession(config, refetches) {
	const pi = createFakePi(config).user("x".repeat(200_000)).work(8);
	for (const stub of getResults(pi.resume()).slice(0, refetches)) pi.call("read", { path: findRecallPath(stub) });
	return pi;
}

test.each([
	[{}, 2, true],
	[{}, 1, false],
	[{ autoProtect: false }, 2, false],
	[{ recoveryThreshold: 0.5 }, 2, false],
])("with %j and %d of 5 re-fetched, the tool is protected: %p", async (config, refetches, isProtected) => {
	const pi = createRefetchSession(config, refetches).chat(3).restart();
	expect(countStubs(pi.resume())).toBe(isProtected ? 5 : 8);
	expect(pi.notices).toEqual(isProtected ? [expect.stringContaining("elided bash output")] : []);
	expect((await pi.command()).includes("bash protected")).toBe(isProtected);
});

test("a protection does not cover output that costs more to carry than to fetch again", () => {
	const pi = createRefetchSession({}, 2).call("bash", { command: "make all" }, generateLog("all", 1800)).chat(3);
	expect(getResults(pi.resume()).slice(5).map(isStub)).toEqual([false, false, false, false, false, true]);
});

test("a protection fades once the agent stops fetching again", () => {
	expect(countStubs(createRefetchSession({}, 2).chat(40).resume())).toBe(8);
});

test("reading back an elided write is a re-fetch, unless the file holds much else", () => {
	const rereadFile = (text) => {
		const pi = createFakePi()
			.call("write", { path: "a.ts", content: generateLog("a") }, "ok")
			.chat(3);
		pi.resume();
		return pi.call("read", { path: "a.ts" }, text).reply().footer.includes("re-fetched");
	};
	expect([generateLog("a"), `${generateLog("a")}\n${generateLog("b")}`, generateLog("b")].map(rereadFile)).toEqual([
		true,
		false,
		false,
	]);
});

const addLineNumbers = (text) => text.replace(/^/gm, (_, at) => `${at}:`);

test.each([
	["another limit", "read", { path: "a.ts", limit: 900 }, generateLog("a", 400), true],
	[
		"a part",
		"bash",
		{ command: "sed -n 200,260p a.ts" },
		generateLog("a", 260).split("\n").slice(200).join("\n"),
		true,
	],
	["numbered lines", "bash", { command: "grep -n . a.ts" }, addLineNumbers(generateLog("a", 400)), true],
	["another tool", "mcp__fs__open", { uri: "a" }, `The file a.ts holds these lines:\n${generateLog("a", 400)}`, true],
	["another file", "read", { path: "b.ts" }, generateLog("b", 400), false],
])("content that comes back by %s is a re-fetch: %#", (_name, tool, input, output, isRefetch) => {
	const pi = createFakePi().call("read", { path: "a.ts" }, generateLog("a", 400)).chat(3);
	pi.resume();
	expect(pi.call(tool, input, output).reply().footer.includes("1 re-fetched")).toBe(isRefetch);
	expect(pi.call(tool, { ...input, again: true }, output).reply().footer).not.toContain("2 re-fetched");
});

test.each(["payback", "always"])(
	"in mode %s, a review of 16 large files by an agent that rereads ends",
	async (mode) => {
		const files = Array.from({ length: 16 }, (_, n) => generateLog(`file${n}`, 950));
		const simulateReview = (config) => {
			const pi = createFakePi(config);
			for (let turn = 0; turn < 60; turn++) {
				const shown = getResults(pi.request());
				const missing = files.findIndex((file) => !shown.includes(file));
				if (missing === -1) return Object.assign(pi.reply(), { turns: turn });
				pi.call("read", { path: `f${missing}.ts`, limit: 1000 + turn }, files[missing]);
			}
		};
		const [ours, plain] = [simulateReview({ mode, keepTurns: "auto" }), simulateReview({ enabled: false })];
		expect(ours.turns).toBeWithin(16, 25);
		const { saved, refetches } = JSON.parse(await ours.command("status --json"));
		expect([refetches, Math.sign(saved)]).toEqual([ours.turns - 16, Math.sign(plain.bill - ours.bill)]);
	},
);

test("after a run of re-fetches nothing goes, until a prompt after a period without any", () => {
	const pi = createRefetchSession({ recoveryThreshold: 1 }, 3).work(5);
	expect([countStubs(pi.resume()), pi.notices]).toEqual([5, [expect.stringContaining("repeatedly re-fetching")]]);
	expect(countStubs(pi.work(6).resume())).toBeGreaterThan(10);
});
