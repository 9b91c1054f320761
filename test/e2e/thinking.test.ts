import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { generateLog } from "../support/fake-pi.ts";
import { createReads, hasPrefix, isDigest, RealPi } from "../support/real-pi.ts";
import { waitUntil } from "../support/scratch.ts";

const thinking = generateLog("pondering");
const config = { thinking: true, thinkingKeep: 2, keepTurns: 50 };
const model = { reasoning: true, cost: { input: 1, output: 2, cacheRead: 0.01, cacheWrite: 0 } };
const getReasoning = (request) => request.messages.flatMap((message) => message.reasoning_content || []);
const getDigests = (pi) => pi.getEntries("custom").filter(({ data }) => data.type === "digest");
const waitForever = () => new Promise(() => {});

test("digests are made over the warm prefix, wait for a pause, and outlive a restart", async () => {
	const pi = await RealPi.open({ config, model });
	// A slow read would let the digests finish in mid-run, over an earlier request than the last.
	const [{ digest }, ended] = [pi.scenario, Promise.withResolvers()];
	pi.scenario.digest = (request) => ended.promise.then(() => digest(request));
	const before = await pi.run(createReads(5, { thinking }));
	ended.resolve();
	await waitUntil(() => getDigests(pi).length === 3);
	const call = pi.requests.findLast(isDigest);
	expect([hasPrefix(call, before), call.cached >= before.tokens, call.reasoning_effort]).toEqual([
		true,
		true,
		before.reasoning_effort,
	]);
	expect(pi.session.getSessionStats().cost).toBeGreaterThan(
		pi.getEntries("message").reduce((cost, { message }) => cost + (message.usage?.cost.total ?? 0), 0),
	);
	expect(await pi.command("thinking")).toMatch(/0 applied · 3 waiting.*Net +−\$.*reduce context usage/s);
	expect(hasPrefix(await pi.run(), before)).toBe(true);

	const passed = await pi.pause().run();
	expect(getReasoning(passed)).toEqual(["In short.", "In short.", "In short.", thinking, thinking]);
	expect(pi.footers.at(-1)).toMatch(/· reasoning −[\d.]+k of [\d.]+k tokens, [\d.]+k spent · /);
	const calls = pi.requests.filter(isDigest).length;
	expect(hasPrefix(await (await pi.restart()).run(), passed)).toBe(true);
	expect(pi.requests.filter(isDigest)).toHaveLength(calls);

	const [raw, sent] = (await pi.command("thinking dump")).split("\n").map((path) => readFileSync(path, "utf8"));
	expect(sent.match(/^## .*/gm)).toEqual(raw.match(/^## .*/gm));
	expect([raw, sent].map((dump) => dump.split(thinking).length - 1)).toEqual([5, 2]);
});

test("a call runs while a tool does, with a spinner, and a refused digest is not asked for again", async () => {
	const pi = await RealPi.open({ config: { ...config, thinkingKeep: 0 }, model });
	pi.scenario.digest = () => ({ text: "No tags." });
	await pi.run([...createReads(1, { thinking }), { calls: [["bash", { command: "sleep 1" }]] }]);
	await pi.run();
	expect(pi.requests.map(isDigest)).toEqual([false, false, true, false, false]);
	expect(pi.footers.some((footer) => footer.endsWith("⠋"))).toBe(true);
	expect(await pi.command("thinking")).toContain("1 refused");
});

test.each([
	["a new prompt", (pi) => pi.run()],
	["a model change", (pi) => pi.session.setModel({ ...pi.session.model, id: "other" })],
	["a change of thinking level", (pi) => pi.session.setThinkingLevel("high")],
	["a compaction", (pi) => pi.session.compact()],
	["a branch change", (pi) => pi.session.navigateTree(pi.getEntries("message").at(-2).id)],
	["a shutdown", (pi) => pi.restart()],
])("%s ends the call in flight", async (_name, interrupt) => {
	const pi = await RealPi.open({ config, model, settings: { compaction: { keepRecentTokens: 100 } } });
	pi.scenario.digest = waitForever;
	await pi.run([...createReads(2, { thinking }), { thinking, text: "Done." }]);
	await waitUntil(() => pi.requests.some(isDigest));
	await interrupt(pi);
	await waitUntil(() => pi.requests.find(isDigest).wasAborted);
	expect(getDigests(pi)).toEqual([]);
});

test("repeated failures stop the calls, with one notice", async () => {
	const pi = await RealPi.open({ config, model });
	pi.scenario.digest = () => ({ status: 400 });
	await pi.run([...createReads(2, { thinking }), { thinking, text: "Done." }]);
	for (let run = 0; run < 6; run++) {
		await waitUntil(
			() => pi.requests.filter(isDigest).length > Math.min(run, 2) && pi.footers.at(-1).includes("tokens · cache"),
		);
		await pi.run();
	}
	expect(pi.requests.filter(isDigest)).toHaveLength(3);
	expect(pi.notices).toEqual([expect.stringContaining("digests are disabled")]);
});

test("a provider that hides old reasoning is sent the block itself", async () => {
	const pi = await RealPi.open({ config, model });
	pi.scenario.digest = ({ messages }) => ({
		text: messages.length > 1 ? "Not visible." : "<digest>In short.</digest>",
	});
	await pi.run([...createReads(3, { thinking }), { thinking, text: "Done." }]);
	await waitUntil(() => getDigests(pi).length === 2);
	expect(getDigests(pi).map(({ data }) => data.text)).toEqual(["In short.", "In short."]);
});

test("no call runs beside a compaction between turns", async () => {
	const pi = await RealPi.open({
		config: { ...config, thinkingKeep: 0, folds: false },
		model,
		window: 40_000,
		settings: { compaction: { keepRecentTokens: 100, reserveTokens: 36_000 } },
	});
	pi.scenario.digest = waitForever;
	pi.scenario.summary = () =>
		waitUntil(() => pi.requests.find(isDigest).wasAborted).then(() => ({ text: "A summary." }));
	await pi.run([
		...createReads(1, { thinking }),
		{
			calls: [
				["bash", { command: "sleep 0.3; seq 1500" }],
				["bash", { command: "seq 2000" }],
			],
		},
	]);
	expect(pi.getEntries("compaction").length).toBeGreaterThan(0);
});
