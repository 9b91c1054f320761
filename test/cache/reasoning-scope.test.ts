import { describe, expect, test } from "bun:test";
import { createPlainThinking, FakePi } from "../support/fake-pi.ts";
import { local } from "../support/models.ts";

const REASONING_CHARS = 3000;
const createReasoning = (name) => [
	createPlainThinking(`Thinking about ${name}. `.repeat(200).slice(0, REASONING_CHARS)),
];

/** A provider that counts and caches only the reasoning that a template with `scope` renders. */
class TemplatePi extends FakePi {
	answer(...args) {
		const lastUserIndex = this.sent.findLastIndex(({ role }) => role === "user");
		const end = { all: 0, run: lastUserIndex, none: this.sent.length }[this.scope];
		this.sent = this.sent.map((message, index) =>
			message.role === "assistant" && index < end
				? { ...message, content: message.content.filter(({ type }) => type !== "thinking") }
				: message,
		);
		return super.answer(...args);
	}

	runTasks(taskCount, turnCount = 5) {
		for (let task = 0; task < taskCount; task++) this.user().work(turnCount, createReasoning).reply();
		return this;
	}
}

function createPi(scope, id = "any-model", config = { enabled: false }) {
	const model = { ...local, id, name: id };
	return Object.assign(new TemplatePi({ model, config, cacheMinutes: 1e6 }), { scope });
}

describe.each(["all", "run", "none"])("a template with the reasoning scope %p", (scope) => {
	test.each(["any-model", "qwen3.5-27b"])("is learned from usage, when the model is named %s", (id) => {
		const { profile, session } = createPi(scope, id).runTasks(3).restart().createContext();
		const messageTokens = session.lastRequest.tokens.prompt - 1500;
		expect(profile.reasoning.scope).toBe(scope);
		expect(profile.calibrator.toTokens(session.lastRequest.sentChars) / messageTokens).toBeWithin(0.9, 1.1);
	});

	test("gets an estimate that usage confirms", async () => {
		const pi = createPi(scope, "any-model", { mode: "cold", keepTurns: 7 }).runTasks(1).user().reply();
		pi.configure({ mode: "cold", keepTurns: 100 }).runTasks(4).configure({ keepTurns: 8 });
		await pi.command("now");
		const { action, actual } = pi.user().reply().createContext().session.ledger.passes.accounts.at(-1);
		expect(action.quote.tokens / actual.tokens).toBeWithin(0.8, 1.2);
		expect(Math.abs(action.quote.rewritten - actual.rewritten)).toBeLessThan(0.2 * actual.rewritten + 200);
	});

	test("leaves the ledger within 5% of the tokens and prefill that plain pi has", () => {
		const [ours, baseline] = [{ keepTurns: 4, mode: "always" }, undefined].map(
			(config) => createPi(scope, "any-model", config).runTasks(8).createContext().session.ledger.account,
		);
		expect(ours.sentTokens).toBeLessThan(0.8 * baseline.sentTokens);
		expect(ours.plainTokens / baseline.sentTokens).toBeWithin(0.95, 1.05);
		expect((ours.weighed.bill + ours.weighed.saved) / baseline.weighed.bill).toBeWithin(0.95, 1.05);
	});
});

test("reasoning that the template omits is not edited by itself", () => {
	const pi = createPi("run", "qwen3.5-27b", { neverElide: ["bash"] }).runTasks(12);
	pi.configure({ neverElide: ["bash"], cacheTtlMinutes: 1 }).resume();
	expect(pi.getPasses()).toEqual([]);
});

test("folded reasoning that the template omits avoids no compaction", () => {
	const [ours, baseline] = [{ cacheTtlMinutes: 5 }, { enabled: false }].map((config) => {
		const pi = createPi("run", "any-model", config);
		pi.model.contextWindow = 65_536;
		for (let task = 0; task < 10; task++) pi.pause(10).runTasks(1);
		return pi.createContext().session;
	});
	expect(baseline.lastRequest.tokens.prompt).toBeLessThan(65_536 - 16_384);
	expect(ours.journal.getFoldedTurns().length).toBeGreaterThan(20);
	expect(ours.ledger.account.compactionsAvoided).toBe(0);
	expect(ours.ledger.account.plainTokens / baseline.ledger.account.sentTokens).toBeWithin(0.9, 1.1);
});
