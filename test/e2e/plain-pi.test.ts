// The same scripted work with and without the extension. Whatever plain pi finishes, we finish.
import { describe, expect, test } from "bun:test";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import contextDiet from "../../index.ts";
import { createTextBlock, generateLog } from "../support/fake-pi.ts";
import {
	addGatewayHeader,
	arrangeExtensions,
	createToolExtension,
	ORDERS,
	REDACTORS,
	registerSummarizer,
	restrictReads,
} from "../support/other-extensions.ts";
import { createReads, DEFAULT_CONFIG, getRequestText, getStubs, hasPrefix, RealPi } from "../support/real-pi.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const createWrite = (turn, content = generateLog("code", 150)) => ({
	calls: [["write", { path: `src/${turn}.ts`, content }]],
});
const generateTurns = (count, make) => Array.from({ length: count }, (_, turn) => make(turn));
const tiny = { window: 8192, settings: { compaction: { reserveTokens: 2048, keepRecentTokens: 1024 } } };
const small = { window: 32_000, settings: { compaction: { reserveTokens: 6000, keepRecentTokens: 4000 } } };

/** Simulates runs of replies with a pause before each, and says how the session ended. */
async function runScenario(options, runs) {
	const pi = await RealPi.open({ config: DEFAULT_CONFIG, ...options });
	pi.scenario.refuses = options.refuses;
	for (const [index, replies] of runs.entries()) await pi.pause(index % 2 ? 1 : 30).run(replies, `Task ${index}.`);
	return pi;
}

const isFinished = (pi) =>
	pi.scenario.replies.length === 0 && pi.getEntries("message").at(-1).message.stopReason === "stop";

describe("whatever plain pi finishes, we finish", () => {
	const extensionsByName = { ...REDACTORS, summariser: registerSummarizer, restrictReads };
	const createRuns = () => generateTurns(6, (run) => [createWrite(run), ...createReads(14)]);

	test.each(Object.keys(extensionsByName).flatMap((name) => ORDERS.map((order) => [name, order])))(
		"beside %s loaded %s us, in a small window, behind a gateway that needs a header",
		async (name, order) => {
			const options = { ...small, refuses: ({ headers }) => headers["x-team"] !== "blue" };
			const others = [extensionsByName[name], addGatewayHeader];
			const plain = await runScenario({ ...options, extensions: others }, createRuns());
			const ours = await runScenario({ ...options, extensions: arrangeExtensions(order, ...others) }, createRuns());
			expect([isFinished(plain), isFinished(ours)]).toEqual([true, true]);
			expect(ours.getEntries("compaction").length).toBeLessThanOrEqual(plain.getEntries("compaction").length);
			expect(ours.requests.some((request) => getRequestText(request).includes("[elided "))).toBe(true);
		},
	);

	const screenshot = createToolExtension("screenshot", ({ n }) => [
		createTextBlock(generateLog(`page ${n}`, 400)),
		{ type: "image", data: PIXEL, mimeType: "image/png" },
	]);
	const countImages = ({ messages }) => JSON.stringify(messages).split('"image_url":{').length - 1;
	test.each([
		["an 8k window", tiny, () => generateTurns(8, () => createReads(2))],
		["a provider that reports no usage", { ...small, reportsUsage: false }, createRuns],
		[
			"text in Chinese",
			small,
			() => generateTurns(8, (run) => generateTurns(3, (n) => createWrite(`${run}-${n}`, "漢字\n".repeat(500)))),
		],
		[
			"a model that takes 20 images",
			{
				window: 100_000,
				model: { input: ["text", "image"], inputLimits: { images: { maxPerRequest: 20 } } },
				settings: { compaction: { reserveTokens: 45_000 }, images: { autoResize: false } },
				refuses: (request) => countImages(request) > 20,
				others: [screenshot],
			},
			() =>
				generateTurns(14, (run) => [
					{ calls: [["screenshot", { n: run }]] },
					{ calls: [["screenshot", { n: -run }]] },
					...generateTurns(3, (n) => createWrite(`${run}-${n}`)),
				]),
		],
	])("with %s", async (_name, { others = [], ...options }, runs) => {
		const plain = await runScenario({ ...options, extensions: others }, runs());
		const ours = await runScenario(
			{ ...options, config: { keepTurns: 3 }, extensions: [contextDiet, ...others] },
			runs(),
		);
		expect([isFinished(plain), isFinished(ours)]).toEqual([true, true]);
		expect(ours.getEntries("message").filter(({ message }) => message.stopReason === "error")).toEqual([]);
	});
});

describe("plain pi can take a session over", () => {
	test.each([
		["reads with pauses", {}, () => generateTurns(15, () => createReads(12))],
		["one long run", { config: { mode: "always", keepTurns: 3 } }, () => [createReads(170)]],
		["large writes", { config: { mode: "always", keepTurns: 3 } }, () => [generateTurns(70, createWrite)]],
		[
			"writes in Chinese",
			{ config: { mode: "always", keepTurns: 3 } },
			() => [generateTurns(70, (n) => createWrite(n, `${"漢字".repeat(15)}\n`.repeat(30)))],
		],
	])("after %s", async (_name, options, runs) => {
		const pi = await runScenario({ ...small, window: 48_000, ...options }, runs());
		expect(pi.getEntries("compaction").length).toBeGreaterThan(0);
		await (await pi.restartWithoutExtensions()).run();
		expect(isFinished(pi)).toBe(true);
		expect(
			SessionManager.open(pi.store.getSessionFile())
				.getEntries()
				.filter(({ message }) => message?.usage?.totalTokens === 48_000),
		).toEqual([]);
	});

	test("and where auto-compaction is off, the user is told once in time", async () => {
		const settings = { compaction: { ...small.settings.compaction, enabled: false } };
		const pi = await runScenario({ ...small, settings, config: { mode: "always" } }, [createReads(90)]);
		expect(pi.notices.filter((notice) => notice.includes("Run /compact"))).toHaveLength(1);
		expect(pi.getEntries("compaction")).toEqual([]);
	});
});

describe("the cache", () => {
	const cold = { config: { mode: "cold" } };

	test("of a model stays warm while another is in use, and the saving shown is the real one", async () => {
		const alternateModels = async (extensions) => {
			const pi = await RealPi.open({ config: { mode: "cold", keepTurns: 20 }, extensions });
			await pi.run(createReads(26));
			for (const id of ["other", "model", "other", "model"]) {
				await pi.session.setModel({ ...pi.session.model, id });
				await pi.run(createReads(2));
			}
			return pi;
		};
		const [plain, ours] = [await alternateModels([]), await alternateModels([contextDiet])];
		expect(ours.bill).toBeCloseTo(plain.bill, 2);
		expect(await ours.command()).toStartWith("Saved nothing yet.");
	});

	test("is left alone after a branch summary", async () => {
		const pi = await RealPi.open(cold);
		const before = await pi.run(createReads(8));
		const leaf = pi.store.getLeafId();
		await pi.run(createReads(2));
		await pi.session.navigateTree(leaf, { summarize: true });
		expect(hasPrefix(await pi.run(), before)).toBe(true);
	});

	const getLastPrompt = (pi) => pi.getEntries("message").findLast(({ message }) => message.role === "user");
	const forkSession = async (pi, leaf) => {
		const file = SessionManager.open(pi.store.getSessionFile()).createBranchedSession(leaf);
		await pi.close();
		await pi.start(file);
	};

	test.each([
		["/tree", (pi) => pi.session.navigateTree(getLastPrompt(pi).id)],
		["/fork", (pi) => forkSession(pi, getLastPrompt(pi).parentId)],
	])("that a pass wrote is reused when %s corrects its prompt", async (_name, goBack) => {
		const pi = await RealPi.open(cold);
		await pi.run(createReads(8));
		await pi.pause().run([], "Wrong.");
		await goBack(pi.pause(1));
		const corrected = await pi.run([], "Right.");
		expect(corrected.cached).toBeGreaterThan(corrected.tokens - 50);
	});

	test.each([
		["cold in a fork of a day-old session", 0, 6],
		["warm in a fork of a session that has been busy since", 4, 0],
	])("is %s", async (_name, runsSince, stubs) => {
		const pi = await RealPi.open(cold);
		await pi.run(createReads(8));
		const leaf = pi.store.getLeafId();
		for (let run = 0; run < runsSince; run++) await pi.pause(4).run();
		await forkSession(pi.pause(runsSince ? 1 : 24 * 60), leaf);
		expect(getStubs(await pi.run())).toHaveLength(stubs);
	});
});
