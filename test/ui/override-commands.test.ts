import { describe, expect, test } from "bun:test";
import { mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import {
	countStubs,
	createFakePi,
	createSignedThinking,
	extendsRequest,
	generateLog,
	getBlocks,
	getResults,
	isStub,
} from "../support/fake-pi.ts";
import { bindingClaude, claude, gatewayClaude, local } from "../support/models.ts";

const getStubFlags = (pi) => getResults(pi.request()).map(isStub);
const getResultIds = (pi) =>
	pi.store.getBranch().flatMap(({ id, message }) => (message?.role === "toolResult" ? id : []));

/** A read of a spec and two commands, all elided, on a warm cache. */
const createElidedSession = (config, options) =>
	createFakePi(config, options)
		.call("read", { path: "docs/My Spec.md" }, generateLog("spec"))
		.work(2)
		.chat(3)
		.pause(600)
		.user()
		.reply()
		.user();

describe("pin", () => {
	test.each([
		"docs/My Spec.md",
		'"./docs/My Spec.md"',
		"@docs/My Spec.md",
		"~/HOME/docs/My Spec.md",
		"CWD/docs/../docs/My Spec.md",
	])("%p brings the file back, says the price, and keeps it through later passes", async (path) => {
		const pi = createElidedSession();
		expect(await pi.command(`pin ${path.replace("CWD", pi.cwd).replace("HOME", relative(homedir(), pi.cwd))}`)).toMatch(
			/is kept in full: \+\d+ tokens per request, cache rewrite \$0\.\d+ \(estimated\)\.$/,
		);
		expect(getStubFlags(pi)).toEqual([false, true, true]);
		expect(getResults(pi.chat(9).restart().resume())[0]).toBe(generateLog("spec"));
	});

	test("keeps only the latest content, however it was read, until unpin", async () => {
		const pi = createElidedSession();
		await pi.command("pin docs/My Spec.md");
		pi.call("read", { path: join(pi.cwd, "docs/My Spec.md") }, generateLog("new")).call(
			"bash",
			{ command: "cat 'docs/My Spec.md'" },
			generateLog("cat"),
		);
		expect(getResults(pi.chat(3).resume()).map(isStub)).toEqual([true, true, true, false, false]);
		await pi.reply().command("unpin docs/My Spec.md");
		expect(countStubs(pi.request())).toBe(3);
		expect(countStubs(pi.reply().resume())).toBe(5);
	});

	test("brings back nothing from before the file's last whole read", async () => {
		const pi = createFakePi()
			.call("bash", { command: "sed -n 1,90p a.md" }, generateLog("old"))
			.call("read", { path: "a.md" }, generateLog("a"));
		pi.call("bash", { command: "sed -i s/a/b/ a.md && make" }, generateLog("make")).chat(3).resume();
		await pi.command("pin a.md");
		expect(getStubFlags(pi)).toEqual([true, false, true]);
		expect(await pi.command(`unpin ${getResultIds(pi)[1]}`)).toStartWith("a.md is unpinned");
	});

	test("takes a file that has not been read yet, and a directory, but no unknown name", async () => {
		const pi = createFakePi();
		writeFileSync(join(pi.cwd, "a.md"), "a");
		mkdirSync(join(pi.cwd, "docs"));
		expect(await pi.command("pin a.md")).toContain("once it is read");
		expect(await pi.command("pin docs")).toContain("once it is read");
		expect(await pi.command("pin b.md")).toContain("Expected an item id, a file or a directory");
		expect(await pi.command("unpin b.md")).toContain("is not pinned");
		expect(countStubs(pi.call("read", { path: "a.md" }, generateLog("a")).chat(4).resume())).toBe(0);
	});
});

test("drop elides one item at any age and against any protection, and it can be recalled", async () => {
	const pi = createFakePi().work(1).call("read", { path: "AGENTS.md" }, generateLog("rules")).reply();
	expect(await pi.command(`drop ${pi.resultId}`)).toMatch(
		/^read AGENTS.md is elided: −\d+ tokens per request, cache rewrite \$/,
	);
	expect(getStubFlags(pi.user())).toEqual([false, true]);
	expect(pi.recall(`context-diet:${pi.resultId}`).content[0].text).toBe(generateLog("rules"));
	expect(await pi.command(`drop ${pi.resultId}`)).toContain("already elided");
});

test("drop refuses what it cannot leave out, with the cause", async () => {
	const pi = createFakePi()
		.work(1, (name) => [createSignedThinking(name)])
		.call("write", { path: "a", content: generateLog("a") }, "No.", { isError: true });
	const [first, second] = pi.store.getBranch().filter(({ message }) => message?.role === "assistant");
	expect(await pi.command(`drop ${first.id}-0`)).toContain("reasoning blocks cannot be dropped");
	expect(await pi.command(`drop ${second.id}-0`)).toContain("has not succeeded");
	expect(await pi.command(`drop ${pi.resultId}`)).toContain("no longer than its stub");
	expect(await pi.command("drop \x1b[31mnone")).toContain('"none" was not found');
	await pi.command("off");
	expect(await pi.command(`drop ${getResultIds(pi)[0]}`)).toContain("cannot be dropped: the diet is off");
	expect(
		await pi
			.chat(1)
			.compact(1)
			.command(`restore ${getResultIds(pi)[0]}`),
	).toContain("a compaction has replaced it");
});

test("restore takes an id as it stands in a stub, and the item stays whole", async () => {
	const pi = createElidedSession({ mode: "always" });
	await pi.command(`restore context-diet:${getResultIds(pi)[1]}`);
	const restored = pi.request();
	expect(getResults(restored).map(isStub)).toEqual([true, false, true]);
	expect(extendsRequest(restored, pi.chat(9).request())).toBe(true);
	await pi.command(`unpin ${getResultIds(pi)[1]}`);
	expect(getStubFlags(pi)).toEqual([true, true, true]);
});

describe("undo", () => {
	test("takes back one pass at a time, and they stay back until now", async () => {
		const pi = createElidedSession().work(2).chat(3).pause(600).user().reply().user();
		expect(await pi.command("undo")).toMatch(/2 items will be kept: \+/);
		expect(getStubFlags(pi)).toEqual([true, true, true, false, false]);
		await pi.command("undo");
		expect(countStubs(pi.restart().resume())).toBe(0);
		expect(await pi.command("undo")).toContain("no pass to undo");
		expect(await pi.reply().command("now")).toContain("5 items");
		expect(countStubs(pi.user().request())).toBe(5);
	});

	test("gives an enormous result its bound back, not all of it", async () => {
		const pi = createFakePi().call("mcp", {}, generateLog("huge", 9000)).reply();
		const bounded = getResults(pi.sent);
		expect(countStubs(pi.chat(3).resume())).toBe(1);
		await pi.command("undo");
		expect(getResults(pi.request())).toEqual(bounded);
	});

	test("calls off a drop that is still waiting, and is itself called off by now", async () => {
		const pi = createElidedSession().work(1);
		await pi.command(`drop ${pi.resultId}`);
		expect(await pi.command("undo")).toStartWith("The last drop is cancelled");
		await pi.command("undo");
		expect(await pi.command("now")).toStartWith("The pending undo is cancelled");
		expect(getStubFlags(pi)).toEqual([true, true, true, false]);
	});

	test("holds until the window is full, and waits while its items do not fit", async () => {
		const createUndoneSession = async () => {
			const pi = createFakePi({ folds: false }).work(30).chat(3).pause(600).user().reply().user();
			await pi.command("undo");
			return pi;
		};
		const pi = (await createUndoneSession()).reply();
		expect(await pi.command()).toContain("Undo keeps 30 items in full");
		pi.model = { ...claude, contextWindow: 16_384 + 20_000 };
		expect(countStubs(pi.user().request())).toBe(30);
		expect(
			countStubs(Object.assign(await createUndoneSession(), { model: { ...claude, contextWindow: 15_000 } }).request()),
		).toBe(30);
	});

	test("takes back a drop", async () => {
		const pi = createFakePi().work(1).reply();
		await pi.command(`drop ${pi.resultId}`);
		await pi.user().reply().command("undo");
		expect(getStubFlags(pi.user())).toEqual([false]);
	});

	test("of dropped reasoning stops later drops, which would leave a gap", async () => {
		const addReasoningTurns = (pi) => pi.work(2, (name) => [createSignedThinking(name)]).reply();
		const pi = addReasoningTurns(createFakePi({ thinkingDrop: true, thinkingKeep: 0, keepTurns: 99 }));
		expect(getBlocks(pi.resume(), "thinking")).toEqual([]);
		await pi.reply().command("undo");
		expect(getBlocks(addReasoningTurns(pi.user()).resume(), "thinking")).toHaveLength(4);
	});

	test("calls off a pass that was asked for and has not run, and nothing else", async () => {
		const pi = createFakePi().work(6).reply().pause(600).user().work(6).reply();
		const before = pi.sent;
		await pi.command("now");
		expect(await pi.command("undo")).toContain("is cancelled");
		expect([extendsRequest(before, pi.restart().user().request()), pi.getPasses().length]).toEqual([true, 1]);
	});

	test("after now brings back the undo that this had called off", async () => {
		const pi = createFakePi().work(6).reply().pause(600).user().reply();
		for (const input of ["undo", "now", "undo"]) await pi.command(input);
		expect(countStubs(pi.user().request())).toBe(0);
	});

	test("leaves out reasoning that its model would now refuse", async () => {
		const pi = createFakePi({}, { model: gatewayClaude })
			.work(5, (name) => [createSignedThinking(name)])
			.reply()
			.pause(600)
			.user()
			.reply();
		await pi.user().command("undo");
		expect([countStubs(pi.request()), getBlocks(pi.sent, "thinking")]).toEqual([0, [createSignedThinking("job0")]]);
	});
});

test("what would not fit the window is refused, and nothing is journalled", async () => {
	const pi = createElidedSession();
	pi.model = { ...claude, contextWindow: 16_384 + 2200 };
	const entries = pi.store.getEntries().length;
	for (const input of ["undo", "pin docs/My Spec.md", `restore ${getResultIds(pi)[0]}`])
		expect(await pi.command(input)).toMatch(/nothing was changed: at \S+ tokens the request would not fit/);
	expect(pi.store.getEntries()).toHaveLength(entries);
});

test("where reasoning is bound, a change waits for the user's prompt", async () => {
	const pi = createFakePi({}, { model: bindingClaude }).work(2);
	expect(await pi.command(`drop ${getResultIds(pi)[0]}`)).toContain("Deferred until your next prompt");
	expect(countStubs(pi.work(1).request())).toBe(0);
	expect(countStubs(pi.reply().user().request())).toBe(1);
});

test("a change follows the branch: it is gone before it was asked for, and holds in a fork", async () => {
	const pi = createElidedSession();
	const before = pi.store.getLeafId();
	await pi.command("undo");
	const after = pi.reply().store.getLeafId();
	pi.store.branch(before);
	expect(countStubs(pi.request())).toBe(3);
	pi.store.createBranchedSession(after);
	expect(countStubs(pi.restart().resume())).toBe(0);
});

test("the estimated price of a change is within 10% of its actual cost", async () => {
	const pi = createElidedSession().work(20);
	const estimated = Number(/cache rewrite \$([\d.]+)/.exec(await pi.command(`drop ${getResultIds(pi)[3]}`))[1]);
	const paid = Number(/cache rewrite \$([\d.]+)/.exec(await pi.reply().command())[1]);
	expect(estimated / paid).toBeWithin(0.9, 1.1);
});

test("on a free model, the price of a change is in tokens", async () => {
	const free = createFakePi({}, { model: local }).work(5);
	expect(await free.command(`drop ${getResultIds(free)[0]}`)).toMatch(/cache rewrite \S+ tokens \(estimated\)\.$/);
});

test.each([
	[{ keepFiles: ["docs/**/*.md"] }, [false, false, true, true, true]],
	[{ keepFiles: ["*.md"] }, [false, false, false, true, true]],
	[{ keepFiles: ["./docs/"] }, [false, false, true, true, true]],
	[{ keepFiles: ["api"] }, [false, true, true, true, true]],
	[{ keepFiles: ["/docs/*.md"] }, [true, false, true, true, true]],
	[{ keepFiles: ["docs/api/[id]/*/*"] }, [false, true, true, true, true]],
	[{ neverElide: ["mcp__jira__*"] }, [true, true, true, false, true]],
])("%j keeps what it names", (config, expected) => {
	const pi = createFakePi(config);
	pi.call("read", { path: join(pi.cwd, "docs/api/[id]/.hidden/a.md") }, generateLog("a")).call(
		"bash",
		{ command: "sed -n 1,90p docs/b.md" },
		generateLog("b"),
	);
	pi.call("read", { path: "c.md" }, generateLog("c"))
		.call("mcp__jira__get", {}, generateLog("d"))
		.call("mcp__git__get", {}, generateLog("e"));
	expect(getResults(pi.chat(3).resume()).map(isStub)).toEqual(expected);
});
