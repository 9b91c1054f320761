import { expect, test } from "bun:test";
import { convertToLlm, serializeConversation } from "@earendil-works/pi-coding-agent";
import * as fc from "fast-check";
import { fitSummaryInput } from "../../src/compaction/summary-input.ts";
import { createFakePi, createTextBlock, generateLog } from "../support/fake-pi.ts";
import { claude } from "../support/models.ts";

const serializeInput = (messages) => serializeConversation(convertToLlm(messages));
const createUserMessage = (content) => ({ role: "user", content });
const createReply = (value) => ({ role: "assistant", content: [createTextBlock(value)] });
const createResult = (value) => ({ role: "toolResult", content: [createTextBlock(value)] });
const createWriteCall = (content) => ({
	role: "assistant",
	content: [{ type: "toolCall", name: "write", arguments: { path: "a.ts", content } }],
});

function fitInput(messagesToSummarize, contextWindow, previousSummary) {
	const { profile } = createFakePi({}, { model: { ...claude, contextWindow } }).createContext();
	const fitting = {
		profile,
		contextWindow,
		serialize: (message) => serializeInput([message]),
		instructions: "",
		safetyFactor: 1,
	};
	const { history } = fitSummaryInput({ messagesToSummarize, turnPrefixMessages: [], previousSummary }, fitting);
	return { ...history, text: serializeInput(history.messages) };
}

test("what fits is left as it is", () => {
	const messages = [createUserMessage("Go."), createWriteCall(generateLog("w")), createResult(generateLog("r"))];
	expect(fitInput(messages, 3000).messages).toBe(messages);
});

test("output and long arguments go first, whole and oldest first", () => {
	const fitted = fitInput(
		[
			createUserMessage("Go."),
			createWriteCall(generateLog("first")),
			createResult(generateLog("second", 50)),
			createWriteCall(generateLog("third")),
		],
		3000,
	);
	expect(fitted.text).toMatch(/Go\..*path="a.ts", content="\[left out to fit\]".*second line 49.*third line 99/s);
	expect(fitted.truncatedCount).toBe(0);
});

test("then the agent's messages, and the user's last, behind a placeholder", () => {
	const turns = Array.from({ length: 60 }, (_, turn) => [
		createUserMessage(`request ${turn}.`),
		createReply(generateLog(`r${turn}`, 20)),
	]).flat();
	const fitted = fitInput(turns, 4000);
	expect(fitted.text.match(/request \d+\./g)).toHaveLength(60);
	expect(fitted.text).toMatch(/were left out here.*r59 line 19/s);
	expect(fitted.truncatedCount).toBe(121 - fitted.messages.length);
	expect(fitInput(turns, 1100).text).toMatch(/^\[User\]: \[Earlier messages.*request 58\.\n\n\[User\]: request 59\.$/s);
});

test("a message that could never fit keeps its start and its end", () => {
	const fitted = fitInput([createUserMessage("First."), createUserMessage(generateLog("long", 3000))], 10_000);
	expect(fitted.text).toMatch(/First\..*long line 0 .*left out to fit.*long line 2999/s);
	expect(fitted.truncatedCount).toBe(1);
});

test("where the previous summary leaves no tokens available, pi gets its own input", () => {
	const messages = [createUserMessage(generateLog("a"))];
	expect(fitInput(messages, 8000, "x".repeat(40_000)).messages).toBe(messages);
});

test("any history fits any window, well-formed, and is not itself changed", () => {
	const words = fc.integer({ min: 1, max: 9000 }).map((length) => "a😀".repeat(length));
	const kinds = [
		createUserMessage,
		createResult,
		createWriteCall,
		createReply,
		(content) => ({ role: "custom", content }),
		(output) => ({ role: "bashExecution", command: "ls", output }),
		(summary) => ({ role: "branchSummary", summary }),
	];
	const message = fc.tuple(fc.constantFrom(...kinds), words).map(([make, value]) => make(value));
	const windows = fc.integer({ min: 2000, max: 60_000 });
	const property = fc.property(fc.array(message, { maxLength: 30 }), windows, (messages, window) => {
		const before = JSON.stringify(messages);
		const fitted = fitInput(messages, window).text;
		return Buffer.byteLength(fitted) / 4 < window && fitted.isWellFormed() && JSON.stringify(messages) === before;
	});
	fc.assert(property, { seed: 2027, numRuns: 100 });
});
