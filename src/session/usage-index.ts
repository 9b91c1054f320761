// Tracks which recent text holds each line, and which lines the agent repeats in its calls.

import { sumBy } from "../utils/math.ts";
import { collectStrings } from "../utils/objects.ts";
import { getSignificantLines } from "./line-sampling.ts";
import {
	type ArgumentsPart,
	type Call,
	getEditChanges,
	getShownText,
	type IndexedMessage,
	type OutputPart,
} from "./message-parts.ts";

/** Older turns are not indexed, so memory and the time to resume do not grow with the session. */
export const INDEXED_TURNS = 300;
const MAX_INDEXED_CHARS = 60_000;
/** Lines that are too short or too long to be tracked can be needed too. This many of their characters count as one line. */
const CHARS_PER_UNTRACKED_LINE = 100;
/** A call uses a text if they share this many lines. One can be a coincidence, unless the call has no other. */
const MIN_USED_LINES = 2;
/** The agent cannot write a call without its source if they share this many lines, or a line that an edit replaces. */
const MIN_NEEDED_LINES = 3;

/** An output, the content of a write or an edit, or the arguments of another call. */
export interface IndexedText {
	/** For the arguments of another call, this is its result. */
	readonly part: OutputPart | ArgumentsPart;
	readonly isScript: boolean;
	/** The number of its lines that no later text repeats. */
	uniqueLineCount: number;
	/** The last turn in which a call used it, or zero. */
	lastUseTurn: number;
}

interface LineRecord {
	/** The latest text with this line. */
	source: IndexedText;
	/** The last two turns whose calls had this line. */
	lastCallTurn: number;
	previousCallTurn: number;
}

/** A cache that catches up with the transcript when it is queried, so a replay without planning never builds it. */
export class UsageIndex {
	private readonly messages: readonly IndexedMessage[];
	private readonly lines = new Map<string, LineRecord>();
	/** By part or, for a script, by its result's `call`. Oldest first. */
	private readonly texts = new Map<object, IndexedText & { lines: string[] }>();
	private indexedCount = 0;

	constructor(messages: readonly IndexedMessage[]) {
		this.messages = messages;
	}

	/** Undefined if `part` is older than `INDEXED_TURNS`, or is a call without a result. */
	getText(part: OutputPart | ArgumentsPart): Readonly<IndexedText> | undefined {
		this.update();
		return this.texts.get(part);
	}

	/** The arguments of the call that `result` answers, unless that is a write or an edit. */
	getScript(result: OutputPart): Readonly<IndexedText> | undefined {
		this.update();
		return result.call && this.texts.get(result.call);
	}

	getAllTexts(): Iterable<Readonly<IndexedText>> {
		this.update();
		return this.texts.values();
	}

	/** Whether the calls of two indexed turns have had `line`, which is a result of `getSignificantLines`. */
	isRepeated(line: string): boolean {
		this.update();
		return (this.lines.get(line)?.previousCallTurn ?? 0) > this.getExpiredTurn();
	}

	/** The texts without which the agent could not write `calls`. Repeated lines do not count, since logs keep them. */
	findSources(calls: Call[]): Readonly<IndexedText>[] {
		const replacedLines = new Set(calls.flatMap(getReplacedLines));
		const counts = new Map<IndexedText, number>();
		for (const line of new Set(calls.flatMap(getCallLines))) {
			const source = this.isRepeated(line) ? undefined : this.lines.get(line)?.source;
			if (source) counts.set(source, (counts.get(source) ?? 0) + (replacedLines.has(line) ? MIN_NEEDED_LINES : 1));
		}
		return [...counts].flatMap(([source, count]) => (count >= MIN_NEEDED_LINES ? source : []));
	}

	private getExpiredTurn(): number {
		return Math.max(0, (this.messages.at(-1)?.turn ?? 0) - INDEXED_TURNS);
	}

	private update(): void {
		const { messages, texts, lines } = this;
		if (this.indexedCount === messages.length) return;
		const expiredTurn = this.getExpiredTurn();
		for (const [key, text] of texts) {
			if (text.part.owner.turn >= expiredTurn) break;
			texts.delete(key);
			for (const line of text.lines) if (lines.get(line)?.source === text) lines.delete(line);
		}
		for (const { parts, turn } of messages.slice(this.indexedCount)) {
			const [result] = parts;
			if (turn >= expiredTurn && result?.kind === "output") this.addResult(result);
		}
		this.indexedCount = messages.length;
	}

	private addResult(result: OutputPart): void {
		const { call, owner } = result;
		if (call) {
			const callLines = getCallLines(result);
			this.recordUses(callLines, owner.turn);
			const { written } = call;
			this.addText(written ?? call, written ?? result, written ? extractLines(getShownText(written)) : callLines);
			for (const line of callLines) {
				const record = this.lines.get(line);
				if (!record || record.lastCallTurn === owner.turn) continue;
				[record.previousCallTurn, record.lastCallTurn] = [record.lastCallTurn, owner.turn];
			}
		}
		this.addText(result, result, extractLines(result.text));
	}

	private recordUses(callLines: string[], turn: number): void {
		for (const [source, shared] of Map.groupBy(callLines, (line) => this.lines.get(line)?.source)) {
			if (source && shared.length >= Math.min(MIN_USED_LINES, callLines.length)) source.lastUseTurn = turn;
		}
	}

	private addText(key: object, part: OutputPart | ArgumentsPart, lines: string[]): void {
		const isScript = key !== part;
		const untrackedChars = getTextChars({ part, isScript }) - sumBy(lines, ({ length }) => length);
		const uniqueLineCount = Math.max(0, Math.floor(untrackedChars / CHARS_PER_UNTRACKED_LINE));
		const source = { part, isScript, uniqueLineCount, lastUseTurn: 0, lines };
		this.texts.set(key, source);
		for (const line of lines) {
			const record = this.lines.get(line);
			source.uniqueLineCount++;
			if (record) {
				record.source.uniqueLineCount--;
				record.source = source;
			} else this.lines.set(line, { source, lastCallTurn: 0, previousCallTurn: 0 });
		}
	}
}

export function getTextChars({ part, isScript }: Pick<IndexedText, "part" | "isScript">): number {
	return isScript && part.kind === "output" ? (part.call?.chars ?? 0) : part.chars;
}

/** The distinct significant lines in the arguments of `call`, except its path. */
export function getCallLines({ input }: Call): string[] {
	return [...new Set(collectStrings({ ...input, path: null }).flatMap(extractLines))];
}

function getReplacedLines({ tool, input }: Call): string[] {
	const changes = tool === "edit" ? getEditChanges(input) : [];
	return changes.flatMap(({ oldText }) => extractLines(String(oldText ?? "")));
}

function extractLines(text: string): string[] {
	return getSignificantLines(text.slice(0, MAX_INDEXED_CHARS));
}
