import { describe, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import contextDiet from "../../index.ts";
import { generateLog, isStub } from "../support/fake-pi.ts";
import { PASSWORD, redact } from "../support/other-extensions.ts";
import {
	createReads,
	DEFAULT_CONFIG,
	getRequestText,
	getStubs,
	getToolResults,
	isSummary,
	RealPi,
} from "../support/real-pi.ts";

const free = { cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }, promptCache: undefined };
const small = {
	window: 32_000,
	model: free,
	settings: { compaction: { reserveTokens: 16_000, keepRecentTokens: 4000 } },
};
const getPassReasons = (pi) => pi.getEntries("custom").flatMap(({ data }) => (data.type === "pass" ? data.reason : []));

test("with folds off, a pass replaces a compaction, and does not recur every few turns", async () => {
	const plain = await RealPi.open({ ...small, extensions: [] });
	await plain.run(createReads(30));
	const pi = await RealPi.open({ ...small, config: { mode: "payback", keepTurns: "auto", folds: false } });
	const last = await pi.run(createReads(30));
	expect([plain.getEntries("compaction").length, pi.getEntries("compaction").length]).toEqual([1, 0]);
	expect([getPassReasons(pi), pi.notices]).toEqual([["window"], []]);
	expect(getStubs(last).length).toBeGreaterThan(10);
	expect(pi.requests.filter((request) => request.tokens > 16_800)).toEqual([]);
	expect(pi.requests.filter((request) => getToolResults(request).slice(-4).some(isStub))).toEqual([]);
});

describe("a summary without a model", () => {
	const createRead = (path) => ({ calls: [["read", { path }]] });
	const createEdit = (n) => ({
		calls: [["edit", { path: "used.ts", edits: [{ oldText: `step${n} `, newText: `step${n + 1} ` }] }]],
	});

	test.each(["payback", "cold"])(
		"in mode %s calls no model, and keeps what was said and a recall path to the rest",
		async (mode) => {
			const pi = await RealPi.open({ ...small, config: { mode, keepTurns: "auto" } });
			writeFileSync(join(pi.scenario.cwd, "AGENTS.md"), generateLog("rule", 20));
			writeFileSync(join(pi.scenario.cwd, "used.ts"), `step0 \n${generateLog("code")}`);
			await pi.run([createRead("AGENTS.md"), ...createReads(3), { text: "Shall I delete it?" }], "Tidy up.");
			const work = Array.from({ length: 25 }, (_, n) => [createEdit(n), ...createReads(2)]);
			const last = getRequestText(await pi.run([createRead("used.ts"), ...work.flat()], "No, keep it."));
			expect([pi.getEntries("compaction").length > 1, pi.requests.some(isSummary), pi.scenario.replies]).toEqual([
				true,
				false,
				[],
			]);
			expect(last).toMatch(
				/User: Tidy up.*- read AGENTS.md .*Assistant: Shall I delete it.*User: No, keep it.*Files changed: used.ts/s,
			);
			const [, path] = /- read f\d.txt.* \[elided[^\]]*read (\S+)\]/.exec(last);
			expect(getToolResults(await pi.run([createRead(path)])).at(-1)).toMatch(/^f\d \w+ 0 of/);
			expect(await pi.command("compact")).toMatch(/(\d) compactions · \1 forced · \1 folded without a model/);
			const folds = JSON.parse(await pi.command("show --json")).passes.filter(({ kind }) => kind === "fold");
			expect(
				folds.map(({ reason, real, items: parts }) => [
					reason,
					real.tokens < -5000,
					real.rewritten > 0,
					parts.length > 10,
				]),
			).toEqual(pi.getEntries("compaction").map(() => ["full", true, true, true]));
			expect(getRequestText(await (await pi.restartWithoutExtensions()).run())).toContain("No, keep it.");
		},
	);

	test("after a run that ends past the threshold leaves enough tokens for a large prompt", async () => {
		const pi = await RealPi.open({ window: 131_000, model: free, config: DEFAULT_CONFIG });
		for (let file = 0; file < 10; file++)
			writeFileSync(join(pi.scenario.cwd, `f${file}.txt`), generateLog(`f${file}`, 1000));
		await pi.run([...createReads(13), ({ tokens }) => ({ text: "abc ".repeat(116_000 - tokens) })]);
		const prompt = "pasted ".repeat(12_600);
		const request = await pi.run([], prompt);
		expect([getRequestText(request).endsWith(prompt), pi.getEntries("compaction").length, pi.requests.length]).toEqual([
			true,
			1,
			15,
		]);
		expect(request.max_completion_tokens).toBe(8000);
	});

	test("shows nobody a size that is not real", async () => {
		const sizes = [];
		const recordSizes = (api) => {
			api.on(
				"turn_end",
				({ message }, ctx) => void sizes.push(message.usage.totalTokens, ctx.getContextUsage().tokens),
			);
			api.on("session_before_compact", ({ preparation }) => void sizes.push(preparation.tokensBefore));
		};
		const pi = await RealPi.open({
			window: 48_000,
			config: { mode: "always" },
			extensions: [contextDiet, recordSizes],
		});
		await pi.run(createReads(120));
		const stored = pi.getEntries("compaction").map(({ tokensBefore }) => tokensBefore);
		expect(stored.length).toBeGreaterThan(0);
		expect(Math.max(...sizes, ...stored)).toBeLessThan(Math.max(...pi.requests.map(({ tokens }) => tokens)) + 1500);
	});

	test("carries on the summary before it", async () => {
		const pi = await RealPi.open({ ...small, config: DEFAULT_CONFIG });
		await pi.run(createReads(12));
		await pi.session.compact();
		await pi.run(createReads(90));
		const { summary, fromHook } = pi.getEntries("compaction").at(-1);
		expect([fromHook, summary]).toEqual([true, expect.stringContaining("A summary.")]);
	});

	test("is not made of a prompt that another extension hides", async () => {
		const hidePrompt = (api) =>
			api.on("context", ({ messages }) => ({
				messages: messages.map((each) => (each.role === "user" ? redact(each) : each)),
			}));
		const pi = await RealPi.open({ ...small, config: DEFAULT_CONFIG, extensions: [contextDiet, hidePrompt] });
		await pi.run(createReads(90), `Use ${PASSWORD}.`);
		expect(pi.requests.filter((request) => !isSummary(request) && getRequestText(request).includes(PASSWORD))).toEqual(
			[],
		);
	});
});

test("/compact reads the log and the stubs, and not the output that the agent had stopped seeing", async () => {
	const pi = await RealPi.open({ config: DEFAULT_CONFIG, settings: { compaction: { keepRecentTokens: 1000 } } });
	await pi.run(createReads(40), "Port the parser.");
	await pi.pause().run();
	await pi.session.compact();
	const input = pi.requests.filter(isSummary).map(getRequestText).join();
	expect([/Port the parser.*- read f0.txt/s.test(input), input.includes("f0 line 5")]).toEqual([true, false]);
});

test("after a long discussion, passes do not put off a compaction that makes requests far smaller", async () => {
	const measureBill = async (extensions) => {
		const pi = await RealPi.open({ config: DEFAULT_CONFIG, extensions });
		for (let run = 0; run < 28; run++) await pi.run([], `Part ${run}. ${"word ".repeat(4000)}`);
		const createCommand = (n) => ({ calls: [["bash", { command: `seq -f 'job${n} line %g of the output' 250` }]] });
		await pi.run(Array.from({ length: 80 }, (_, n) => createCommand(n)));
		return pi.bill;
	};
	expect(await measureBill([contextDiet])).toBeLessThan(1.001 * (await measureBill([])));
});

test("pi compacts as usual where a pass would free too little", async () => {
	const pi = await RealPi.open({ ...small, config: DEFAULT_CONFIG, extensions: [contextDiet] });
	await pi.run(createReads(1));
	for (let run = 0; run < 8; run++) await pi.run([], "word ".repeat(2000));
	expect(pi.requests.some(isSummary)).toBe(true);
	expect(getPassReasons(pi)).not.toContain("window");
});

test("where each turn fills much of the window, passes do not cost more than pi's compactions", async () => {
	const measureBill = async (extensions) => {
		const settings = { compaction: { reserveTokens: 8000, keepRecentTokens: 8000 } };
		const pi = await RealPi.open({
			window: 32_000,
			model: { maxTokens: 2000 },
			settings,
			config: DEFAULT_CONFIG,
			extensions,
		});
		pi.scenario.summary = () => ({ text: generateLog("summary", 200) });
		for (let file = 0; file < 10; file++)
			writeFileSync(join(pi.scenario.cwd, `f${file}.txt`), generateLog(`f${file}`, 620));
		await pi.run(createReads(45));
		return pi.bill;
	};
	expect(await measureBill([contextDiet])).toBeLessThan(1.02 * (await measureBill([])));
});

test("there is no pass while pi, though past its threshold, has nothing to compact", async () => {
	const pi = await RealPi.open({ window: 32_000, model: free, config: DEFAULT_CONFIG });
	const last = await pi.run(createReads(24));
	expect([last.tokens > 32_000 - 16_384, getPassReasons(pi), pi.getEntries("compaction")]).toEqual([true, [], []]);
});
