import { describe, expect, test } from "bun:test";
import {
	countStubs,
	createFakePi,
	createSignedThinking,
	extendsRequest,
	getResults,
	isStub,
} from "../support/fake-pi.ts";
import { bindingClaude, claude, deepseek, gpt, local, olderGpt, unknown } from "../support/models.ts";
import { afterTest } from "../support/scratch.ts";

const countPassesAfterPause = (pi, minutes) => {
	const before = pi.getPasses().length;
	pi.pause(minutes).user().reply();
	return pi.getPasses().length > before;
};
const noUsage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: { total: 0 } };

describe("a warm cache is left alone", () => {
	test("with 200k tokens of which 30k are stale", () => {
		const pi = createFakePi({ keepTurns: 20 }).work(40);
		pi.user("x".repeat(680_000)).chat(25);
		expect(pi.request()).toEqual(pi.getHistory());
	});

	test("as the clock advances", () => {
		const pi = createFakePi().work(6);
		const first = pi.resume();
		expect(extendsRequest(first, pi.work(1).pause(4).request())).toBe(true);
	});

	test("when the last reply is 20 minutes old and the last warm 2", () => {
		const pi = createFakePi().work(6).pause(18);
		pi.usage("cache_warm");
		expect(countPassesAfterPause(pi, 2)).toBe(false);
	});

	test("after a branch summary", () => {
		const pi = createFakePi().work(6);
		pi.store.branchWithSummary(pi.store.getLeafId(), "We tried another way.");
		expect(countPassesAfterPause(pi, 1)).toBe(false);
	});

	test("on a return to a model", () => {
		const pi = createFakePi().work(9);
		Object.assign(pi, { model: gpt }).work(4).model = claude;
		expect(countPassesAfterPause(pi, 1)).toBe(false);
	});

	test.each([0, 1_767_225_600])("when a provider stamps its replies with the time %d", (timestamp) => {
		const pi = createFakePi().work(6).reply();
		pi.store.getLeafEntry().message.timestamp = timestamp;
		expect(countPassesAfterPause(pi, 1)).toBe(false);
	});
});

describe("the TTL", () => {
	test.each([
		["declared by the model", claude, 5],
		["the default for the model's family", olderGpt, 30],
		["the default for the model's family", deepseek, 720],
		["the default for an unknown model", unknown, 60],
	])("is %s", async (source, model, minutes) => {
		const createSession = () => createFakePi({}, { model, cacheMinutes: minutes }).work(6);
		expect(await createSession().command("status all")).toContain(`TTL ${minutes} min, ${source}`);
		expect(countPassesAfterPause(createSession(), minutes - 1)).toBe(false);
		expect(countPassesAfterPause(createSession(), minutes + 1)).toBe(true);
	});

	test("is an hour with long retention", () => {
		process.env.PI_CACHE_RETENTION = "long";
		afterTest(() => delete process.env.PI_CACHE_RETENTION);
		expect(countPassesAfterPause(createFakePi().work(6), 50)).toBe(false);
	});

	test("is endless on a free local model, unless it is set", () => {
		expect(countPassesAfterPause(createFakePi({}, { model: local }).work(6), 10_000)).toBe(false);
		expect(countPassesAfterPause(createFakePi({ cacheTtlMinutes: 2 }, { model: local }).work(6), 3)).toBe(true);
	});

	test("is its family's for a hosted model behind a proxy on localhost, but not for one tuned on it", () => {
		const createProxiedSession = (id) => createFakePi({}, { model: { ...local, id, name: id } }).work(6);
		expect(
			["claude-opus-4-8", "gpt-5.4", "qwen3-claude-opus-distill"].map((id) =>
				countPassesAfterPause(createProxiedSession(id), 45),
			),
		).toEqual([true, true, false]);
	});

	test("still runs out after the clock was once far ahead", () => {
		const pi = createFakePi().work(1).pause(1e6).work(1).pause(-1e6).work(6);
		expect(countPassesAfterPause(pi, 10)).toBe(true);
	});

	test("shortens after a miss", async () => {
		const pi = createFakePi({}, { model: unknown, cacheMinutes: 5 }).work(6);
		expect(countPassesAfterPause(pi, 10)).toBe(false);
		expect(countPassesAfterPause(pi, 12)).toBe(true);
		expect(await pi.restart().command("status all")).toContain("learned from this session");
	});

	test("lengthens after a hit", () => {
		const pi = createFakePi({}, { cacheMinutes: 60 }).work(2).reply();
		expect(countPassesAfterPause(pi, 20)).toBe(false);
		expect(countPassesAfterPause(pi.work(6), 18)).toBe(false);
	});

	test("is a day on OpenAI with long retention", () => {
		process.env.PI_CACHE_RETENTION = "long";
		afterTest(() => delete process.env.PI_CACHE_RETENTION);
		expect(countPassesAfterPause(createFakePi({}, { model: olderGpt }).work(6), 600)).toBe(false);
	});

	test("is an hour once a one-hour write was billed, whichever object pi describes the model with", () => {
		const pi = createFakePi()
			.work(6)
			.reply(undefined, { usage: { cacheWrite1h: 1 } });
		pi.model = { ...claude };
		expect(countPassesAfterPause(pi.restart(), 50)).toBe(false);
	});

	test("is tested once when the system prompt outlives it, since a pass on Claude hides a hit", () => {
		const simulatePauses = (pi, reply) =>
			[1, 2, 3].map(() => {
				const before = pi.work(4).getPasses().length;
				return pi.pause(10).user().reply(undefined, reply).getPasses().length > before;
			});
		expect(simulatePauses(createFakePi({}, { cacheMinutes: 60 }))).toEqual([true, false, false]);
		expect(simulatePauses(createFakePi(), { usage: { cacheRead: 1500 } })).toEqual([true, false, true]);
	});

	test("is not cut from hours to minutes by one stray miss", () => {
		const pi = createFakePi({}, { model: deepseek, cacheMinutes: 5 }).work(6);
		expect([6, 6, 6].map((minutes) => countPassesAfterPause(pi, minutes))).toEqual([false, false, true]);
	});

	test("learns nothing from the pause before a return to an old branch", async () => {
		const pi = createFakePi({}, { model: olderGpt, cacheMinutes: 30 }).work(6);
		const leaf = pi.store.getLeafId();
		for (let step = 0; step < 9; step++) pi.pause(20).chat(1);
		pi.store.branch(leaf);
		expect(await pi.chat(1).command("status all")).toContain("TTL 30 min");
		expect(await pi.restart().command("status all")).toContain("TTL 30 min");
	});

	test("learns nothing from a miss after a short pause", () => {
		const pi = createFakePi({}, { model: unknown, cacheMinutes: 1 }).work(6);
		expect([2, 3, 4, 4].map((minutes) => countPassesAfterPause(pi, minutes))).toEqual([false, false, false, false]);
	});

	test("is not renewed by a request that the provider never took in", () => {
		const pi = createFakePi().work(6).pause(4);
		pi.reply([], { stopReason: "error", usage: noUsage });
		expect(countPassesAfterPause(pi, 2)).toBe(true);
	});
});

describe("a cold start comes at once with", () => {
	const changeLevel = (pi) => pi.store.appendThinkingLevelChange("high");
	test.each([
		["model change", (pi) => Object.assign(pi, { model: gpt })],
		["compaction", (pi) => pi.compact(10)],
		["thinking level", changeLevel],
	])("a %s", (reason, change) => {
		const pi = createFakePi();
		pi.store.appendThinkingLevelChange("low");
		change(pi.work(reason === "model change" ? 20 : 6));
		pi.work(3);
		expect(pi.getPasses().map((pass) => pass.reason)).toEqual([reason]);
	});

	test.each([
		[{}, false, true],
		[{ compat: { supportsMidConvoEffort: true } }, false, false],
		[{ compat: { supportsMidConvoEffort: true } }, true, true],
		[{ compat: { supportsMidConvoEffort: true }, api: "openai-codex-responses" }, true, false],
	])("a change of level on OpenAI with %j and sign-in %p: %p", (overrides, isSignedIn, isCold) => {
		const pi = Object.assign(createFakePi({}, { model: { ...gpt, ...overrides } }), { isSignedIn }).restart();
		pi.store.appendThinkingLevelChange("low");
		changeLevel(pi.work(6));
		expect(countPassesAfterPause(pi, 0)).toBe(isCold);
	});

	test("no change of level that the model's cache survives", () => {
		const pi = createFakePi({}, { model: bindingClaude });
		pi.store.appendThinkingLevelChange("low");
		changeLevel(pi.work(6));
		expect(countPassesAfterPause(pi, 0)).toBe(false);
	});
});

describe("a provider that discards reasoning at a prompt", () => {
	const createReasoning = (name) => [createSignedThinking(name)];

	test("has a pass over the last run only", () => {
		const pi = createFakePi({}, { model: olderGpt }).work(3).reply().user().work(5, createReasoning).reply();
		const stubs = getResults(pi.user().request()).map(isStub);
		expect(stubs).toEqual([false, false, false, true, true, true, false, false]);
	});

	test("has none once a run has been seen to stay cached", () => {
		const pi = createFakePi({ keepTurns: 12 }, { model: olderGpt }).work(10, createReasoning).reply();
		expect(countPassesAfterPause(pi.user().work(20, createReasoning).reply(), 0)).toBe(false);
	});
});

test("a priced model that never hits is named once and gets its passes in batches", async () => {
	const pi = createFakePi({}, { model: unknown, cacheMinutes: 0 }).work(10);
	expect(countStubs(pi.sent)).toBe(0);
	pi.work(15).restart().work(15);
	expect(pi.getPasses().map(({ reason }) => reason)).toEqual(["uncached", "uncached", "uncached"]);
	expect(pi.notices).toEqual([expect.stringContaining("no cache hit in 10 requests")]);
	expect(await pi.command("status all")).toContain("not detected");
});

test("a local server that reports no hits is not taken for uncached", () => {
	expect(createFakePi({}, { model: local, cacheMinutes: 0 }).work(30).getPasses()).toEqual([]);
});

test("a virtual model is judged by the model that last answered", () => {
	const pi = createFakePi().work(6);
	pi.model = { ...local, id: "auto", api: "pi-virtual" };
	expect(countStubs(pi.request())).toBe(0);
	expect(countStubs(pi.resume())).toBe(3);
});
