import { expect, test } from "bun:test";
import { createFakePi, createTextBlock, generateLog, getBlocks } from "../support/fake-pi.ts";
import { gemini } from "../support/models.ts";

const REASONING_TOKENS = 2000;

/** Adds turns in Gemini's form: an unsigned summary, and the signature on the call. */
function addSignedTurns(pi, turnCount) {
	for (let turn = 0; turn < turnCount; turn++) {
		const id = `call-${pi.serial++}`;
		const call = { type: "toolCall", id, name: "bash", arguments: { command: `make ${id}` }, thoughtSignature: "c2ln" };
		const usage = { output: REASONING_TOKENS + 10, reasoning: REASONING_TOKENS };
		pi.reply([{ type: "thinking", thinking: "A summary." }, call], { usage });
		pi.append({
			role: "toolResult",
			toolCallId: id,
			toolName: "bash",
			content: [createTextBlock(generateLog(id))],
			isError: false,
		});
	}
	return pi;
}

test.each([
	["gemini-3.1-pro", 0],
	["gemini-3.5-flash", REASONING_TOKENS],
	["gemini-flash-latest", REASONING_TOKENS],
])(
	"the reasoning of %s counts for %d tokens, in its reply and its call but not in its thinking block",
	(id, tokens) => {
		const { session, profile } = addSignedTurns(
			createFakePi({}, { model: { ...gemini, id, name: id } }),
			1,
		).createContext();
		const [{ owner: indexed, chars }] = session.transcript.thinkingParts;
		expect(profile.calibrator.toTokens(indexed.chars)).toBeCloseTo(tokens, -2);
		expect(profile.calibrator.toTokens(indexed.results[0].call.chars)).toBeCloseTo(tokens, -2);
		expect(chars).toBe(0);
	},
);

test.each(["cold", "payback"])("a pass in %s mode drops no thinking block of Gemini's, and no signature", (mode) => {
	const pi = addSignedTurns(createFakePi({ mode, thinkingDrop: true }, { model: gemini }), 30).chat(2);
	const calls = getBlocks(pi.resume(), "toolCall");
	const kinds = new Set(pi.getPasses().flatMap(({ edits }) => edits.map(({ kind }) => kind)));
	expect([kinds.size > 0, kinds.has("drop")]).toEqual([true, false]);
	expect(calls.filter(({ thoughtSignature }) => !thoughtSignature)).toEqual([]);
});
