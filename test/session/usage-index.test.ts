import { expect, test } from "bun:test";
import { INDEXED_TURNS } from "../../src/session/usage-index.ts";
import { createFakePi, generateLog } from "../support/fake-pi.ts";

const LINES = generateLog("source").split("\n").slice(10, 20);
const createSession = () => createFakePi({ enabled: false }).call("read", { path: "a.ts" }, LINES.join("\n"));
const getTranscript = (pi) => pi.createContext().session.transcript;
const getFirstText = ({ usage, parts }) => usage.getText(parts[0]);
const quoteLines = (count) => ({ tool: "bash", input: { command: LINES.slice(0, count).join("\n") } });

test("a later text takes over the lines that it repeats", () => {
	const pi = createSession();
	expect(getFirstText(getTranscript(pi)).uniqueLineCount).toBe(10);
	expect(
		getFirstText(getTranscript(pi.call("bash", { command: "head" }, LINES.slice(0, 4).join("\n")))).uniqueLineCount,
	).toBe(6);
});

test("a call needs a text for three of its lines, or for one that an edit replaces", () => {
	const { usage, parts } = getTranscript(createSession());
	const edit = { tool: "edit", input: { path: "a.ts", edits: [{ oldText: LINES[0], newText: "" }] } };
	const sources = [quoteLines(2), quoteLines(3), edit].map((call) => usage.findSources([call]).map(({ part }) => part));
	expect(sources).toEqual([[], [parts[0]], [parts[0]]]);
});

test("lines that two turns have typed are repeated, and no longer need their source", () => {
	const pi = createSession().call("bash", quoteLines(3).input, "ok");
	expect(getTranscript(pi).usage.isRepeated(LINES[0])).toBe(false);
	const { usage } = getTranscript(pi.call("bash", quoteLines(3).input, "ok"));
	expect([usage.isRepeated(LINES[0]), usage.findSources([quoteLines(3)])]).toEqual([true, []]);
});

test("forgets the texts and lines that are older than INDEXED_TURNS", () => {
	const pi = createSession();
	const transcript = getTranscript(pi);
	const reply = pi
		.reply()
		.store.getBranch()
		.findLast(({ message }) => message?.role === "assistant");
	for (let turn = 0; turn < INDEXED_TURNS; turn++) transcript.add({ ...reply, id: `reply${turn}` });
	expect(transcript.usage.findSources([quoteLines(3)])).toHaveLength(1);
	transcript.add({ ...reply, id: "last" });
	expect([getFirstText(transcript), transcript.usage.findSources([quoteLines(3)])]).toEqual([undefined, []]);
});

test("lines that are too short to be tracked count by their size", () => {
	const pi = createFakePi({ enabled: false }).call("read", { path: "a.csv" }, "1,2,3,4,5\n".repeat(100));
	expect(getFirstText(getTranscript(pi)).uniqueLineCount).toBe(10);
});
