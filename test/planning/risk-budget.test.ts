// The same work with and without the diet, on routes that do and do not behave as their family's rules say.

import { expect, test } from "bun:test";
import { getPrefixTokens, getRequestTokens } from "../../src/cache/cache-context.ts";
import { createFakePi, createSignedThinking, generateLog } from "../support/fake-pi.ts";
import { claude, deepseek, gpt, local, unknown } from "../support/models.ts";

const DEFAULTS = { mode: "payback", keepTurns: "auto" };
const overridePrices = (model, input, cacheRead) => ({
	...model,
	cost: { input, output: 5 * input, cacheRead, cacheWrite: 0 },
});

/** Runs `turns` turns in both sessions, and returns the maximum of `ours.bill / plain.bill - 1`. */
function measureMaxLoss(ours, plain, turns, play) {
	let maxLoss = 0;
	for (let turn = 0; turn < turns; turn++) {
		for (const pi of [ours, plain]) play(pi.pause(0), turn);
		maxLoss = Math.max(maxLoss, ours.bill / plain.bill - 1);
	}
	return maxLoss;
}

test.each([
	[overridePrices(unknown, 3, 0.3), 40, 130],
	[overridePrices(unknown, 3, 0.3), 400, 130],
	[overridePrices(unknown, 3, 0.1), 150, 180],
	[claude, 150, 130],
])(
	"a run of reads and searches on a warm cache is never 10%% more expensive, and the footer says when it is (%#)",
	(model, lines, turnCount) => {
		const [ours, plain] = [DEFAULTS, { enabled: false }].map((config) => createFakePi(config, { model }));
		const footers = [];
		const maxLoss = measureMaxLoss(ours, plain, turnCount, (pi, turn) => {
			if (turn % 2) pi.call("read", { path: `f${turn}` }, generateLog(`f${turn}`, lines));
			else pi.call("bash", { command: `rg word${turn}` }, generateLog(`hit${turn}`, lines));
			footers.push(ours.footer);
		});
		expect(ours.getPasses().length).toBeGreaterThan(0);
		expect(maxLoss).toBeLessThan(0.1);
		expect(footers.some((footer) => footer.includes("saved −"))).toBe(maxLoss > 0.01);
	},
);

test("on a route that takes our breakpoints and ignores them, at most two passes cost more than their estimate", () => {
	const [ours, plain] = [DEFAULTS, { enabled: false }].map((config) => createFakePi(config).user("x".repeat(500_000)));
	ours.api.appendEntry("context-diet", { v: 3, type: "room", model: `anthropic/${claude.id}`, hasRoom: true });
	ours.lookback = 20;
	let shortfalls = 0;
	const maxLoss = measureMaxLoss(ours, plain, 170, (pi, turn) => {
		const passes = pi.getPasses().length;
		pi.call("bash", { command: `make ${turn}` }, generateLog(`job${turn}`, 300));
		const { usage } = pi.store.getBranch().at(-2).message;
		if (pi.getPasses().length > passes && usage.cacheWrite > 20_000 + 2 * pi.getPasses().at(-1).quote.rewritten)
			shortfalls++;
	});
	expect([shortfalls <= 2, ours.getPasses().length > 2, maxLoss < 0.1]).toEqual([true, true, true]);
});

test("once two passes have shrunk the prompt far less than estimated, the ledger claims only what was measured", () => {
	// The fake provider bills a signed block by its few words, not by the usage that it came with.
	const pi = createFakePi({ thinkingDrop: true, thinkingKeep: 0 }, { model: gpt });
	const measureClaimedTokens = () => {
		for (let run = 0; run < 10; run++) pi.user().reply([createSignedThinking(run)], { usage: { reasoning: 1000 } });
		const { ledger, lastRequest } = pi.pause(600).user().reply().chat(1).createContext().session;
		return ledger.baselineTokens.prompt - lastRequest.tokens.prompt;
	};
	expect([measureClaimedTokens() > 9000, measureClaimedTokens() < 4000]).toEqual([true, true]);
});

test("on a host whose TTL is unknown and whose misses are expensive, a first pause goes without a pass", () => {
	const countPassesAfterPauses = (cacheMinutes) => {
		const pi = createFakePi({}, { model: { ...deepseek, provider: "gateway" }, cacheMinutes });
		return [1, 2].map(() => pi.work(8).pause(120).user().reply().getPasses().length);
	};
	expect([countPassesAfterPauses(600), countPassesAfterPauses(30)]).toEqual([
		[0, 0],
		[0, 1],
	]);
});

test.each([
	["a subscription", claude, "at list prices"],
	["a local model", local, "by estimate"],
])("a loss on %s shows as a loss, although fewer tokens were sent", async (_name, model, basis) => {
	const pi = Object.assign(createFakePi({ mode: "always", keepTurns: 20 }, { model }), {
		isSignedIn: model === claude,
	});
	const status = JSON.parse(await pi.restart().work(30).command("status --json"));
	expect([status.keptOutTokens > 0, status.unbilledSavedPct < -10]).toEqual([true, true]);
	expect([status.summary[0], pi.footer]).toEqual([
		expect.stringMatching(`^Cost \\S+% more than without the diet so far, ${basis}`),
		expect.stringContaining("saved −"),
	]);
});

test.each([true, false])("the overhead follows tools that come and go (recorded by pi: %p)", (isRecorded) => {
	const pi = createFakePi().work(5);
	const tools = [{ name: "big", description: "word ".repeat(24_000), parameters: {} }];
	const measureRequestSize = (systemTokens, change) => {
		if (isRecorded) pi.append({ role: "system", content: "", ...change });
		const forecast = getRequestTokens(pi.createContext());
		Object.assign(pi, { systemTokens, caches: new Map() }).work(2);
		const real = pi.createContext().session.lastRequest.tokens.prompt;
		expect(Math.abs(getPrefixTokens(pi.createContext()) - real)).toBeLessThan(1500);
		if (isRecorded) expect(Math.abs(forecast - real)).toBeLessThan(4500);
	};
	measureRequestSize(31_500, { toolsAdded: tools });
	measureRequestSize(1500, { toolsRemoved: tools });
});
