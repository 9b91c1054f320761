// Small synthetic sessions, with both bills calculated by hand. Text is four characters a token, and the model's dollars
// for a million tokens are 0.5 read, 6.25 written, 5 uncached and 25 of output.
import { expect, test } from "bun:test";
import { calculateCost } from "@earendil-works/pi-ai";
import { createTextBlock, FakePi } from "../support/fake-pi.ts";
import { claude } from "../support/models.ts";

const MILLIONTH = 1e-6;
const generateTokens = (amount) => "four".repeat(amount);

class ManualUsagePi extends FakePi {
	/** A request of `read` and `written` tokens, answered in 100. With `output`, the answer is a call that returns so many. */
	ask(read, written, output, input = { command: `job${this.serial++}` }) {
		const { api, provider, id: model } = this.model;
		const usage = { input: 0, output: 100, cacheRead: read, cacheWrite: written, cost: {} };
		calculateCost(this.model, usage);
		const [name, id] = [input.command ? "bash" : "read", `call-${this.serial}`];
		const content = [
			createTextBlock(generateTokens(output ? 98 : 100)),
			...(output ? [{ type: "toolCall", id, name, arguments: input }] : []),
		];
		this.append({ role: "assistant", content, api, provider, model, usage, stopReason: output ? "toolUse" : "stop" });
		if (output)
			this.resultId = this.append({
				role: "toolResult",
				toolCallId: id,
				toolName: name,
				content: [createTextBlock(generateTokens(output))],
			});
		return this;
	}

	record(record) {
		this.api.appendEntry("context-diet", { v: 2, ...record });
		return this;
	}

	/** Puts a stub of 10 tokens in place of the first result. */
	pass(reason) {
		return this.record({ type: "pass", reason, edits: [{ kind: "stub", id: this.firstId, text: generateTokens(10) }] });
	}

	warm(read) {
		return this.usage("cache_warm", read, (0.5 * read + 25) * MILLIONTH);
	}

	async saved() {
		return JSON.parse(await this.command("status --json")).saved / MILLIONTH;
	}
}

/** 2,000 tokens of system prompt, a call, its result of 100,000 and an answer. The next request is 102,200 when whole. */
function createOpeningSession(model = claude) {
	const pi = new ManualUsagePi({ model }).user("").ask(0, 2000, 100_000);
	pi.firstId = pi.resultId;
	return pi.ask(2000, 100_100);
}

test("a pass at a cold start saves the write, and then each read", async () => {
	const pi = createOpeningSession().pause(600).user("").pass("pause").ask(0, 2210).user("").ask(2210, 100);
	expect(await pi.saved()).toBeCloseTo(99_990 * 6.25 + 99_990 * 0.5, -1);
});

test("a pass on a warm cache pays for its rewrite", async () => {
	const pi = createOpeningSession().user("").pass("now").ask(2000, 210);
	expect(await pi.saved()).toBeCloseTo(102_100 * 0.5 + 100 * 6.25 - (2000 * 0.5 + 210 * 6.25), -1);
});

test("a re-fetch costs its request and its tokens", async () => {
	const pi = createOpeningSession().pause(600).user("").pass("pause");
	pi.ask(0, 2210, 100_000, { path: `context-diet:${pi.firstId}` }).ask(2210, 100_100);
	const plain = 102_200 * 6.25 + 100 * 25;
	const ours = 2210 * 6.25 + 2210 * 0.5 + 100_100 * 6.25 + 200 * 25;
	expect(Math.abs((await pi.saved()) - (plain - ours))).toBeLessThan(0.002 * ours);
});

test("a warm that only we make is a cost, and the miss that it prevents a saving", async () => {
	const pi = createOpeningSession().pause(4.5).record({ type: "warm", only: "ours" }).warm(102_100);
	expect(await pi.saved()).toBeCloseTo(-(102_100 * 0.5 + 25), -1);
	pi.pause(3).user("").ask(102_100, 100);
	expect(await pi.saved()).toBeCloseTo(102_100 * (6.25 - 0.5) - (102_100 * 0.5 + 25), -1);
});

test("a warm that only plain pi makes is a saving, and the miss that follows a cost", async () => {
	const pi = createOpeningSession()
		.pause(4.5)
		.record({ type: "warm", only: "plain" })
		.pause(3)
		.user("")
		.ask(0, 102_200);
	expect(await pi.saved()).toBeCloseTo(102_100 * 0.5 + 25 - 102_100 * (6.25 - 0.5), -1);
});

test("a warm that both make is spared the stale tokens", async () => {
	const pi = createOpeningSession().pause(600).user("").pass("pause").ask(0, 2210).pause(4.5).warm(2210);
	expect(await pi.saved()).toBeCloseTo(99_990 * 6.25 + 99_990 * 0.5, -1);
});

test("past the user's threshold plain pi pays for a summary and a rewrite, and then sends less", async () => {
	const limits = {
		provider: claude.provider,
		model: claude.id,
		window: 120_000,
		enabled: true,
		reserveTokens: 17_850,
		keepRecentTokens: 50,
	};
	const pi = createOpeningSession()
		.user("")
		.record({ type: "limits", ...limits })
		.pass("window")
		.ask(2000, 210);
	// The summariser gets its own 600 tokens, the call and the result's first 500, and writes 1,500.
	const summary = 1230 * 5 + 1500 * 25;
	const plain = summary + 2000 * 0.5 + 1500 * 6.25;
	expect(Math.abs((await pi.saved()) - (plain - (2000 * 0.5 + 210 * 6.25)))).toBeLessThan(0.03 * plain);
	expect(JSON.parse(await pi.command("status --json")).compactionsAvoided).toBe(1);
});

test("after one of plain pi's own, a compaction is ours alone only if a limit forced it", async () => {
	const measureBillChange = async (forced) => {
		const pi = createOpeningSession({ ...claude, contextWindow: 110_000 })
			.user("")
			.pass("window")
			.ask(2000, 210);
		const before = await pi.saved();
		pi.store.appendCompaction("A summary.", pi.store.getLeafId(), 0, undefined, false, { cost: { total: 0.05 } });
		return (await pi.record({ type: "compacted", forced, facts: "", restored: 0 }).saved()) - before;
	};
	expect(await measureBillChange(true)).toBeCloseTo(-50_000, -1);
	expect(await measureBillChange(false)).toBeGreaterThan(-45_000);
});
