import { wrapTextWithAnsi } from "../../pi-host.ts";
import { showControlChars, sliceStart } from "../../utils/text.ts";

/** Long lines are wrapped in chunks, so that a page of a 50 MB result renders as fast as any other. */
const CHUNK_CHARS = 4000;

/** Wraps a text into screen lines lazily, up to the last requested page. */
export class Pager {
	private readonly text: string;
	private wrapped = { width: 0, endOffset: 0, lines: [] as string[] };

	constructor(text: string) {
		this.text = text;
	}

	/** Returns `height` lines starting at line `from`, or the last page if fewer remain. */
	getPage(from: number, height: number, width: number): { lines: string[]; from: number } {
		const lines = this.wrapLines(from + height, width);
		const start = Math.max(0, Math.min(from, lines.length - height));
		return { lines: lines.slice(start, start + height), from: start };
	}

	/** Returns at most `count` lines starting at line `from`. */
	getLines(from: number, count: number, width: number): string[] {
		return this.wrapLines(from + count, width).slice(from, from + count);
	}

	/** Returns the lines wrapped so far: at least `minCount`, unless the text has fewer. */
	private wrapLines(minCount: number, width: number): string[] {
		if (this.wrapped.width !== width) this.wrapped = { width, endOffset: 0, lines: [] };
		const { wrapped, text } = this;
		while (wrapped.lines.length < minCount && wrapped.endOffset < text.length) {
			const chunk = sliceStart(text.slice(wrapped.endOffset, wrapped.endOffset + CHUNK_CHARS + 1), CHUNK_CHARS);
			const [line = ""] = /^[^\n]*\n?/.exec(chunk) ?? [];
			wrapped.lines.push(...wrapTextWithAnsi(showControlChars(line.replace(/\r?\n$/, "")), width));
			wrapped.endOffset += line.length;
		}
		return wrapped.lines;
	}
}
