import type { ThemeColor } from "@earendil-works/pi-coding-agent";

/** An 80-column terminal, less the margins that pi puts around a message. */
export const DEFAULT_WIDTH = 78;
const LABEL_WIDTH = 12;

/** Colours text with pi's theme, or leaves it plain where there is no terminal. */
export type Colorize = (color: ThemeColor, text: string) => string;

export const colorizePlain: Colorize = (_color, text) => text;

/** Labelled lines. A value that exceeds `width` wraps with a hanging indent, at a ` · ` if it has one. */
export function formatRows(
	entries: ([label: string, value: string] | false | undefined)[],
	width = DEFAULT_WIDTH,
): string {
	const wrapValue = (value: string): string[] =>
		wrapText(value, width - LABEL_WIDTH, " · ").flatMap((line) => wrapText(line, width - LABEL_WIDTH));
	return entries
		.filter((entry) => !!entry)
		.map(([label, value]) => label.padEnd(LABEL_WIDTH) + wrapValue(value).join(`\n${" ".repeat(LABEL_WIDTH)}`))
		.join("\n");
}

export function wrapText(text: string, width: number = DEFAULT_WIDTH, separator = " "): string[] {
	const lines: string[] = [];
	for (const word of text.split(separator)) {
		const extendedLine = `${lines.at(-1)}${separator}${word}`;
		if (lines.length > 0 && extendedLine.length <= width) lines[lines.length - 1] = extendedLine;
		else lines.push(word);
	}
	return lines;
}
