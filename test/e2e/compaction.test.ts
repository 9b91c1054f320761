import { describe, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import contextDiet from "../../index.ts";
import { generateLog } from "../support/fake-pi.ts";
import { addGatewayHeader, createToolExtension } from "../support/other-extensions.ts";
import { createReads, getRequestText, getStubs, getToolResults, isSummary, RealPi } from "../support/real-pi.ts";
import { waitUntil } from "../support/scratch.ts";

const GOAL = "Port the parser to the new grammar.";
const SETTLED_MS = 3500;
const small = { window: 40_000, settings: { compaction: { keepRecentTokens: 2000, reserveTokens: 4000 } } };
const createWrite = (path, content = "done") => ({ calls: [["write", { path, content }]] });
const fitsWindow = (request) => request.tokens + (isSummary(request) ? request.max_completion_tokens : 0) <= 40_000;

describe("pi's summary request", () => {
	const manual = { ...small, settings: { compaction: { ...small.settings.compaction, enabled: false } } };
	const appendPrompt = (pi, content, timestamp) => pi.store.appendMessage({ role: "user", content, timestamp });

	test.each([true, false])("for a history far over the window fits: %p", async (safeCompaction) => {
		const pi = await RealPi.open({ ...manual, config: { mode: "always", safeCompaction } });
		const turns = Array.from({ length: 60 }, (_, turn) => [
			createWrite(`big${turn}.ts`, generateLog("big", 300)),
			...createReads(1),
		]);
		await pi.run(turns.flat(), GOAL);
		await pi.session.sendCustomMessage({ customType: "other", content: "x".repeat(500_000), display: false });
		await pi.session.compact("Mind the grammar.").catch(() => undefined);
		expect(pi.requests.filter(isSummary).every(fitsWindow)).toBe(safeCompaction);
		expect(pi.getEntries("compaction")).toHaveLength(safeCompaction ? 1 : 0);
		expect(getRequestText(pi.requests.find(isSummary))).toContain("Mind the grammar.");
	});

	test("is plain pi's own where it fits, with its headers and its token reserve for the answer", async () => {
		const getSummaryRequest = async (extensions) => {
			const pi = await RealPi.open({ window: 272_000, model: { maxTokens: 128_000 }, extensions });
			for (let run = 0; run < 36; run++) await pi.run([], `Part ${run}. ${"word ".repeat(4000)}`);
			await pi.session.compact();
			const { messages, max_completion_tokens, headers } = pi.requests.find(isSummary);
			return { messages, max_completion_tokens, team: headers["x-team"], notices: pi.notices };
		};
		const plain = await getSummaryRequest([addGatewayHeader]);
		expect(await getSummaryRequest([contextDiet, addGatewayHeader])).toEqual(plain);
		expect([plain.team, plain.max_completion_tokens > 32_000]).toEqual(["blue", true]);
	});

	test.each([true, false])("holds all of 36 long prompts in a 200k window (usage: %p)", async (reportsUsage) => {
		const pi = await RealPi.open({ reportsUsage, settings: { compaction: { enabled: false, keepRecentTokens: 1 } } });
		for (let run = 0; run < 36; run++) await pi.run([], `Part ${run}. ${"word ".repeat(4000)}`);
		await pi.session.compact();
		expect(
			pi.requests
				.filter(isSummary)
				.map(getRequestText)
				.join()
				.match(/Part \d+\./g),
		).toHaveLength(36);
		expect(pi.notices).toEqual([]);
	});

	test.each(["word ".repeat(2000), "漢".repeat(2500)])(
		"announces the prompts that it cannot hold (%#)",
		async (words) => {
			const pi = await RealPi.open(manual);
			for (let run = 0; run < 30; run++) appendPrompt(pi, `Part ${run}. ${words}`, run);
			await pi.session.compact();
			expect(getRequestText(pi.requests.at(-1))).toMatch(/were left out here.*Part 25\./s);
			expect(pi.notices).toEqual([expect.stringMatching(/\d+ old messages had to be truncated or omitted/)]);
		},
	);

	test("is cut further after one that overflowed", async () => {
		const pi = await RealPi.open({ ...manual, model: { contextWindow: 54_000 } });
		for (let run = 0; run < 18; run++) appendPrompt(pi, "word ".repeat(2000), run);
		await expect(pi.session.compact()).rejects.toThrow("maximum context length");
		await pi.session.compact();
		expect(pi.getEntries("compaction")).toHaveLength(1);
	});

	test.each(["rate limit exceeded", "quota exceeded", "too many tokens per minute: rate limit"])(
		"is not cut after the error %j",
		async (error) => {
			const pi = await RealPi.open(manual);
			for (let run = 0; run < 12; run++) appendPrompt(pi, `Part ${run}. ${"word ".repeat(2000)}`, run);
			pi.scenario.summary = () => ({ status: 429, error });
			await expect(pi.session.compact()).rejects.toThrow(error);
			pi.scenario.summary = () => ({ text: "A summary." });
			await pi.session.compact();
			expect(pi.requests.at(-1).messages).toEqual(pi.requests[0].messages);
		},
	);

	test.each([
		[{ text: "## Go", finish: "length" }, "incomplete"],
		[{ status: 500 }, "overloaded"],
	])("with the answer %j changes nothing, and clients see pi's error", async (answer, cause) => {
		const pi = await RealPi.open(small);
		await pi.run(createReads(8));
		pi.scenario.summary = () => answer;
		await expect(pi.session.compact()).rejects.toThrow(cause);
		expect(pi.getEntries("compaction")).toEqual([]);
	});

	test("obeys pi's timeout", async () => {
		const retry = { enabled: false, provider: { maxRetries: 0, timeoutMs: 300 } };
		const pi = await RealPi.open({ ...small, settings: { ...small.settings, retry } });
		await pi.run(createReads(8));
		pi.scenario.summary = () => new Promise(() => {});
		await expect(pi.session.compact()).rejects.toThrow("timed out");
	});
});

describe("after a compaction", () => {
	test("what the summary lost is sent with it, and pi's entry is left alone", async () => {
		const pi = await RealPi.open(small);
		await pi.run(
			[createWrite("AGENTS.md", generateLog("rule")), { calls: [["read", { path: "AGENTS.md" }]] }, ...createReads(8)],
			GOAL,
		);
		await pi.session.compact();
		await pi.run([createWrite("second.ts"), ...createReads(8)], "Then the lexer.");
		await pi.session.compact();
		const request = getRequestText(await (await pi.restart()).run());
		expect(request).toMatch(
			new RegExp(`<modified-files>\nAGENTS.md\nsecond.ts\n.*User: ${GOAL}\nUser: Then the lexer.`, "s"),
		);
		expect(pi.getEntries("compaction").filter(({ summary, fromHook }) => fromHook || summary.includes(GOAL))).toEqual(
			[],
		);
		const recallPath = /AGENTS.md: read (\S+)/.exec(request)[1];
		expect(getToolResults(await pi.run([{ calls: [["read", { path: recallPath }]] }])).at(-1)).toBe(
			generateLog("rule"),
		);
		expect(await pi.command("compact")).toMatch(/2 compactions · 0 forced.*5 facts restored/s);
	});

	test.each([
		["No, keep it.", true],
		[`No, keep it. ${"Because. ".repeat(1000)}`, false],
	])("a request never returns without its withdrawal (%#)", async (withdrawal, returns) => {
		const pi = await RealPi.open(small);
		for (const prompt of ["Delete the old invoices folder.", withdrawal, "Tidy up."])
			await pi.run(createReads(4), prompt);
		await pi.session.compact();
		const request = getRequestText(await pi.run());
		expect([request.includes("Delete the old"), /Delete the old.*No, keep it/s.test(request)]).toEqual([
			returns,
			returns,
		]);
	});

	test("an empty summary is made up for, and named", async () => {
		const pi = await RealPi.open(small);
		await pi.run(createReads(8), GOAL);
		await pi.session.compact();
		await pi.run(createReads(2), "Then the lexer.");
		await pi.run(createReads(8), "And the docs.");
		pi.scenario.summary = () => ({ text: " " });
		await pi.session.compact();
		expect(getRequestText(await pi.run())).toMatch(/A summary.*Port the parser.*Then the lexer/s);
		expect(pi.notices).toEqual([expect.stringContaining("summary was empty")]);
	});
});

describe("a threshold compaction", () => {
	const wide = { window: 100_000, settings: { compaction: { keepRecentTokens: 2000, reserveTokens: 60_000 } } };
	const failures = [{ status: 500 }, { status: 500 }, { status: 500 }];

	test("is skipped, with one notice, when pi counts the whole history after spent retries", async () => {
		const pi = await RealPi.open({ ...wide, config: { mode: "always" } });
		await pi.run(createReads(80));
		for (let round = 0; round < 2; round++) await pi.run(failures);
		await pi.run();
		expect(pi.requests.filter(isSummary)).toEqual([]);
		expect(pi.notices.filter((notice) => notice.includes("skipped"))).toHaveLength(1);
	});

	test.each([
		["is skipped", () => {}, 0],
		["runs with a broken config", (pi) => writeFileSync(join(pi.scenario.agentDir, "context-diet.json"), "{,"), 1],
		["runs without read", (pi) => pi.session.setActiveToolsByName(["fetch"]), 1],
	])("for one huge result %s", async (_name, spoil, compactions) => {
		const pi = await RealPi.open({
			...wide,
			extensions: [contextDiet, createToolExtension("fetch", () => generateLog("huge", 8000))],
		});
		await pi.run(createReads(10));
		spoil(pi);
		await pi.run([{ calls: [["fetch", {}]] }]);
		expect(Math.min(1, pi.getEntries("compaction").length)).toBe(compactions);
	});

	test("runs when a virtual model routes to a smaller window", async () => {
		let id = "model";
		const registerRouter = (api) =>
			api.registerVirtualModel({
				provider: "router",
				id: "auto",
				name: "Auto",
				route: (_request, ctx) => ({ model: ctx.modelRegistry.find("scripted", id), thinkingLevel: "off" }),
			});
		const pi = await RealPi.open({
			config: { mode: "always", keepTurns: 30 },
			other: { contextWindow: 30_000 },
			settings: { compaction: { keepRecentTokens: 2000 } },
			extensions: [contextDiet, registerRouter],
		});
		await pi.session.setModel(pi.session.modelRuntime.getModel("router", "auto"));
		await pi.run(createReads(40));
		id = "other";
		expect((await pi.run()).tokens).toBeLessThan(30_000 - 16_384);
	});

	test("recovers from the overflow after the diet is turned off", async () => {
		const pi = await RealPi.open({ ...small, config: { mode: "always" } });
		for (let file = 0; file < 10; file++)
			writeFileSync(join(pi.scenario.cwd, `f${file}.txt`), generateLog(`f${file}`, 300));
		await pi.run(createReads(30));
		expect(await pi.command("off")).toContain("will not fit");
		expect(await pi.run()).toSatisfy(fitsWindow);
		expect(await pi.command("compact")).toContain("1 compaction · 1 forced");
	});
});

describe("the scheduler", () => {
	const idle = { ...small, config: { compact: true, compactAboveTokens: 8000 } };

	test("compacts a few seconds after a run, unless a new prompt comes first, and then cools down", async () => {
		const pi = await RealPi.open(idle);
		await pi.run(createReads(12));
		await pi.run([() => Bun.sleep(SETTLED_MS).then(() => ({ text: "Slow." }))]);
		expect(pi.getEntries("compaction")).toEqual([]);
		await waitUntil(() => pi.getEntries("compaction").length === 1);
		expect(pi.footers.join()).toContain("compacting…");
		expect(pi.notices).toEqual([
			expect.stringContaining("compacting, because the request exceeded your compaction threshold"),
		]);
		await pi.run(createReads(12));
		await Bun.sleep(SETTLED_MS);
		expect(pi.getEntries("compaction")).toHaveLength(1);
	});

	test("does not try again when the first did not help, and says so once", async () => {
		const pi = await RealPi.open(idle);
		pi.scenario.summary = () => ({ text: "long ".repeat(6000) });
		await pi.run(createReads(12));
		await pi.command("compact now");
		await waitUntil(() => pi.getEntries("compaction").length === 1);
		for (let run = 0; run < 8; run++) await pi.pause(6).run(createReads(1));
		await Bun.sleep(SETTLED_MS);
		expect(pi.getEntries("compaction")).toHaveLength(1);
		expect(pi.notices).toEqual([expect.stringContaining("not retried")]);
	});

	test("makes passes between the turns of a long run, which loses no call", async () => {
		const pi = await RealPi.open({ ...small, config: { compact: true, compactAbovePercent: 50 } });
		await pi.run(createReads(60), GOAL);
		const turns = pi.requests.filter((request) => !isSummary(request));
		expect(
			turns.slice(1).map((request) =>
				getToolResults(request)
					.at(-1)
					.replace(/v\d{3}/g, "line"),
			),
		).toEqual(createReads(60).map((_, turn) => generateLog(`f${turn % 10}`)));
		expect(Math.max(...turns.map(({ tokens }) => tokens))).toBeLessThan(20_500);
		expect(turns.some((request) => getRequestText(request).includes("<summary>"))).toBe(false);
		expect(pi.session.extensionRunner.hasHandlers("turn_end")).toBe(false);
	});

	test("leaves idle warming working afterwards", async () => {
		const forceWarming = (api) => api.on("cache_warming_decision", () => ({ action: "warm" }));
		const config = { compact: true, compactAbovePercent: 30 };
		const pi = await RealPi.open({ ...small, config, cacheSeconds: 11, extensions: [contextDiet, forceWarming] });
		await pi.run(createReads(18));
		await waitUntil(() => pi.getEntries("usage").length > 0);
		expect([getStubs(pi.requests.at(-1)).length > 0, pi.getEntries("usage")[0].kind]).toEqual([true, "cache_warm"]);
	});

	test("waits after a compaction that it started has failed", async () => {
		const pi = await RealPi.open({ ...idle, config: { ...idle.config, folds: false } });
		pi.scenario.summary = () => ({ status: 400 });
		await pi.run(createReads(12));
		await waitUntil(() => pi.requests.some(isSummary) && !pi.footers.at(-1).includes("compacting"));
		await pi.run();
		await Bun.sleep(SETTLED_MS);
		expect(pi.requests.filter(isSummary)).toHaveLength(1);
	});

	test("calls no model in mid-run, so a failing summariser does not hold the run up", async () => {
		const pi = await RealPi.open({ ...small, config: { compact: true, compactAbovePercent: 30 } });
		pi.scenario.summary = () => ({ status: 400 });
		expect(getToolResults(await pi.run(createReads(25))).at(-1)).toStartWith("f4 ");
		expect([getStubs(pi.requests.at(-1)).length > 0, pi.requests.some(isSummary)]).toEqual([true, false]);
	});
});

test.each([false, true])(
	"2,000 turns on a 40k window, with pauses, errors and a restart, keep the goal and the files (scheduler: %p)",
	async (compact) => {
		const pi = await RealPi.open({
			window: 40_000,
			config: { keepTurns: 20, compact },
			settings: compact ? { compaction: { reserveTokens: 4000 } } : {},
		});
		for (let run = 0; run < 40; run++) {
			const errors = Array.from({ length: run % 4 }, () => ({ status: 500 }));
			await pi.run(
				[createWrite(`src/part${run}.ts`, generateLog("code", 50)), ...createReads(49), ...errors],
				run === 0 ? GOAL : `Step ${run}.`,
			);
			pi.pause(run % 3 === 0 ? 30 : 1);
			if (run === 20) await pi.restart();
		}
		const last = getRequestText(await pi.run());
		expect(pi.requests.length).toBeGreaterThan(2000);
		expect(pi.requests.filter((request) => !fitsWindow(request)).length).toBe(0);
		for (const fact of [GOAL, "src/part39.ts", "src/part20.ts"]) expect(last).toContain(fact);
	},
	300_000,
);
