// Extracts the lines that identify a text, independent of the tool that printed it.

/** A line shorter than `min` could occur in any file. The first `max` characters identify a longer one. */
const LINE_CHARS = { min: 20, max: 160 };
/** The prefixes that grep, `cat -n`, editors and diffs add to a line. */
const LINE_PREFIX = /^(?:\S+?[:-])??\s*\d+[:\t|│→-]|^[+>-]/;

/** The normalized lines of `text` that have at least `LINE_CHARS.min` characters. */
export function getSignificantLines(text: string): string[] {
	return text.split("\n").flatMap(normalizeLine);
}

/** Up to `count` significant lines, evenly spaced, at a cost that does not depend on the length of `text`. */
export function sampleLines(text: string, count: number): string[] {
	const lines: string[] = [];
	for (let start = 0; start < text.length && lines.length < count;) {
		const end = text.indexOf("\n", start) + 1 || text.length + 1;
		lines.push(...normalizeLine(text.slice(start, end - 1)));
		const nextOffset = Math.floor((lines.length * text.length) / count);
		start = nextOffset <= end ? end : text.indexOf("\n", nextOffset - 1) + 1 || text.length;
	}
	return lines;
}

function normalizeLine(line: string): string[] {
	if (line.length < LINE_CHARS.min) return [];
	const text = line
		.slice(0, 3 * LINE_CHARS.max)
		.replace(LINE_PREFIX, "")
		.trim();
	return text.length < LINE_CHARS.min ? [] : [text.slice(0, LINE_CHARS.max)];
}
