import { expect, test } from "bun:test";
import { createFakePi, createPlainThinking, generateLog } from "../support/fake-pi.ts";
import { claude, deepseek, gpt, unknown } from "../support/models.ts";

/** Runs `now` and the next request, and returns the answer with the expected and the actual rewrite. */
async function runPassNow(pi) {
	const answer = await pi.command("now");
	const { action, actual } = pi.chat(1).createContext().session.ledger.passes.accounts.at(-1);
	return { answer, expected: action.quote.rewritten, actual: actual.rewritten };
}

test.each([
	["is recorded for the first time", 12_000, true],
	["is shorter, and not recorded", 1500, false],
])("`now` states its price after a resume in which the system prompt %s", async (_title, systemTokens, isRecorded) => {
	const pi = Object.assign(createFakePi({}, { model: gpt }), { systemTokens: 12_000 });
	pi.work(12).reply();
	Object.assign(pi, { model: unknown, systemTokens }).pause(600).restart();
	if (isRecorded) pi.append({ role: "system", content: "Follow the rules. ".repeat(2650) });
	// An adapter sends the system prompt first, where `systemTokens` already counts it.
	const getHistory = pi.getHistory.bind(pi);
	pi.getHistory = () => getHistory().filter(({ role }) => role !== "system");
	const { answer, expected, actual } = await runPassNow(pi.chat(1).user(generateLog("notes", 200)).reply());
	expect(answer).toMatch(/cache rewrite \$0\.\d+/);
	expect(expected).toBeGreaterThan(0.6 * actual);
});

test("an edit near the end has a price on a route that sometimes misses by itself", async () => {
	const pi = createFakePi({}, { model: unknown }).user(generateLog("specification", 5000));
	for (let turn = 0; turn < 6; turn++) {
		if (turn === 3) pi.caches.clear();
		pi.work(1);
	}
	const { answer, expected, actual } = await runPassNow(pi.reply());
	expect(answer).toMatch(/cache rewrite \$0\.\d+/);
	expect(expected).toBeGreaterThan(0.6 * actual);
});

test("another model's reasoning, which pi does not send, is not counted in a request", () => {
	const getSentChars = (getBlocks) => {
		const pi = createFakePi({ keepTurns: 99 }, { model: deepseek });
		pi.work(20, getBlocks).reply();
		pi.model = claude;
		pi.store.appendModelChange(claude.provider, claude.id);
		return pi.user().createContext().session.journal.getSentChars();
	};
	expect(getSentChars(() => [createPlainThinking("Hmm. ".repeat(500))])).toBe(getSentChars(() => []));
});
