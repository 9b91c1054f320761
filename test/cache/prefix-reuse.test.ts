import { expect, test } from "bun:test";
import { createPlainThinking, extendsRequest, FakePi } from "../support/fake-pi.ts";
import { local, unknown } from "../support/models.ts";

/** A provider that, while `isRecurrent`, reads its cache only for a request that extends the last one. */
class RecurrentPi extends FakePi {
	isRecurrent = true;
	systemTokens = 6000;

	answer(...args) {
		const lastUserIndex = this.sent.findLastIndex(({ role }) => role === "user");
		const omitReasoning = (message) => ({
			...message,
			content: message.content.filter(({ type }) => type !== "thinking"),
		});
		this.sent = this.sent.map((each, index) =>
			each.role === "assistant" && index < lastUserIndex ? omitReasoning(each) : each,
		);
		if (this.isRecurrent && !extendsRequest(this.previous ?? [], this.sent)) this.caches.clear();
		this.previous = this.sent;
		return super.answer(...args);
	}

	/** Returns the estimated share of what the pass really rewrote. */
	async runPass() {
		await this.user().work(5).reply().command("now");
		const { action, actual } = this.chat(1).createContext().session.ledger.passes.accounts.at(-1);
		return action.quote.rewritten / actual.rewritten;
	}
}

const createPi = (model, config) => new RecurrentPi({ model, config: { mode: "cold", keepTurns: 2, ...config } });

test.each([
	["a local server", 1, local],
	["a hosted route", 2, unknown],
])("on %s, a pass is estimated as a whole prefill after %d lost the whole cache", async (_route, missCount, model) => {
	const pi = createPi(model);
	for (let pass = 0; pass < missCount; pass++) expect(await pi.runPass()).toBeLessThan(0.5);
	expect(await pi.restart().runPass()).toBeWithin(0.9, 1.1);
});

test("one pass that keeps its prefix resets that estimate", async () => {
	const pi = createPi(local);
	await pi.runPass();
	pi.isRecurrent = false;
	expect(await pi.runPass()).toBeGreaterThan(2);
	expect(await pi.runPass()).toBeWithin(0.8, 1.2);
});

test("where each prompt loses the whole cache, a pass at a prompt is free in the estimate and in the ledger", () => {
	const [ours, baseline] = [{ keepTurns: 8 }, { enabled: false }].map((config) => {
		const pi = createPi(local, config);
		for (let task = 0; task < 6; task++)
			pi.user()
				.work(5, (name) => [createPlainThinking(`About ${name}. `.repeat(200))])
				.reply();
		return pi.createContext().session.ledger;
	});
	const { action, actual } = ours.passes.accounts.at(-1);
	expect([action.quote.rewritten, actual.rewritten]).toEqual([0, 0]);
	const { bill, saved } = ours.account.weighed;
	expect(saved).toBeGreaterThan(0);
	expect((bill + saved) / baseline.account.weighed.bill).toBeWithin(0.95, 1.05);
});
