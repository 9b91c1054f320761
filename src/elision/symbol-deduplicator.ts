import type { Edit } from "../session/journal-records.ts";
import { parseSymbols } from "../session/placeholders.ts";
import type { Transcript } from "../session/transcript.ts";
import type { ReadOnly } from "../utils/read-only.ts";

/** Assigns each symbol or repeated line that a request would otherwise lose to one edit of a pass. */
export class SymbolDeduplicator {
	private readonly dialogueWords: ReadonlySet<string>;
	private readonly listed = new Set<string>();
	/** These outlive the symbols of outputs, so a call lists its symbols even if an output does. */
	private readonly listedByCalls = new Set<string>();

	/** `keptEdits` are the edits that the pass does not change. */
	constructor(transcript: ReadOnly<Transcript>, keptEdits: Iterable<Edit>) {
		this.dialogueWords = transcript.dialogueWords.collect(transcript.messages, transcript.firstLiveIndex);
		for (const { text, callSymbols, outputSymbols, repeatedLines } of keptEdits) {
			for (const symbol of outputSymbols?.split(" ") ?? parseSymbols(text)) this.listed.add(getBaseName(symbol));
			for (const symbol of callSymbols?.split(" ") ?? []) this.listedByCalls.add(getBaseName(symbol));
			for (const line of repeatedLines?.split("\n") ?? []) this.listedByCalls.add(line);
		}
	}

	/** The `symbols` that are not listed yet and fit in `maxChars`. */
	selectSymbols(symbols: string[], maxChars: number, origin: "call" | "output"): string[] {
		const selected: string[] = [];
		const listed = origin === "call" ? this.listedByCalls : this.listed;
		let [remainingChars, directory] = [maxChars, ""];
		for (const symbol of symbols) {
			const name = getBaseName(symbol);
			if (listed.has(name) || this.listedByCalls.has(name) || this.dialogueWords.has(name)) continue;
			// A file is listed without its directory if the previous file has the same.
			const text = symbol === directory + name ? name : symbol;
			if (text.length >= remainingChars) continue;
			[remainingChars, directory] = [remainingChars - text.length - 1, symbol.slice(0, -name.length)];
			listed.add(name);
			selected.push(text);
		}
		return selected;
	}

	/** The `lines` that are not listed yet. */
	selectLines(lines: string[]): string[] {
		const selected = lines.filter((line) => !this.listedByCalls.has(line));
		for (const line of selected) this.listedByCalls.add(line);
		return selected;
	}
}

function getBaseName(symbol: string): string {
	return symbol.slice(symbol.lastIndexOf("/") + 1);
}
