import { Buffer } from "node:buffer";
import { stripVTControlCharacters } from "node:util";
import type { ImageContent, TextContent } from "@earendil-works/pi-ai";

export type Content = (TextContent | ImageContent)[];

export interface TextSize {
	chars: number;
	/** The UTF-8 byte length minus `chars`. Other scripts take more tokens than ASCII. */
	extraBytes: number;
}

/** Control characters other than tab and newline, and bidirectional formatting characters. */
const UNPRINTABLE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** The assumed maximum length of a PEM block or an access token. */
const MAX_SECRET_CHARS = 8000;

const PRINTABLE_ASCII_LINE = /^[!-~]+(?: [!-~]+)*$/;

export function getText(content: string | Content): string {
	if (typeof content === "string") return content;
	if (content.length === 1 && content[0]?.type === "text") return content[0].text;
	return getTextBlocks(content).join("\n");
}

export function getTextBlocks(content: string | Content): string[] {
	return typeof content === "string"
		? [content]
		: content.flatMap((block) => (block.type === "text" ? block.text : []));
}

export function measureText(text: string): TextSize {
	return { chars: text.length, extraBytes: Buffer.byteLength(text) - text.length };
}

/** The first `chars` characters, less one where the cut would split a surrogate pair. */
export function sliceStart(text: string, chars: number): string {
	return text.slice(0, splitsSurrogatePair(text, chars) ? chars - 1 : chars);
}

/** The last `chars` characters, less one where the cut would split a surrogate pair. */
export function sliceEnd(text: string, chars: number): string {
	const start = Math.max(0, text.length - chars);
	return text.slice(splitsSurrogatePair(text, start) ? start + 1 : start);
}

/**
 * The head and tail of `text`, at most `chars` characters together. If possible, it cuts between lines or words and
 * outside any PEM block, so that a redactor still recognises the remainder.
 */
export function splitHeadAndTail(text: string, chars: number): [head: string, tail: string] {
	const halfChars = Math.max(0, Math.floor(chars / 2));
	const [start, end] = [sliceStart(text, halfChars), sliceEnd(text, halfChars)];
	const lastBreak =
		[start.lastIndexOf("\n"), start.lastIndexOf(" ")].find((index) => index > halfChars / 2) ?? halfChars;
	const firstBreak = [end.indexOf("\n"), end.indexOf(" ")].find((index) => index !== -1 && index < halfChars / 2) ?? -1;
	const [first, last] = [start.slice(0, lastBreak), end.slice(firstBreak + 1)];
	const [beginIndex, endIndex] = [first.lastIndexOf("-----BEGIN"), last.indexOf("-----END")];
	return [
		beginIndex > first.lastIndexOf("-----END") ? first.slice(0, beginIndex) : first,
		endIndex !== -1 && !last.slice(0, endIndex).includes("-----BEGIN") ? last.slice(endIndex) : last,
	];
}

/** Widens `[from, to)` so that it splits no word and no PEM block, and includes the following whitespace character. */
export function widenToBreaks(text: string, from: number, to: number): [from: number, to: number] {
	const [before, after] = [
		text.slice(Math.max(0, from - MAX_SECRET_CHARS), from),
		text.slice(to, to + MAX_SECRET_CHARS),
	];
	const beginIndex = before.lastIndexOf("-----BEGIN");
	const wordStart = Math.max(before.lastIndexOf(" "), before.lastIndexOf("\n")) + 1;
	const start = beginIndex > before.lastIndexOf("-----END") ? beginIndex : wordStart;
	const [suffix = ""] = /^(?:(?!-----BEGIN).)*?-----END[^\n]*\n?|^\S*\s?/s.exec(after) ?? [];
	const alignToCodePoint = (index: number): number => (splitsSurrogatePair(text, index) ? index + 1 : index);
	return [alignToCodePoint(from - before.length + start), alignToCodePoint(to + suffix.length)];
}

export function truncateText(text: string, chars: number): string {
	return text.length <= chars ? text : `${sliceStart(text, chars - 1)}…`;
}

/** Removes terminal escape sequences and `UNPRINTABLE` characters, and replaces lone surrogates. */
export function toPrintable(text: string): string {
	return stripVTControlCharacters(text).replace(UNPRINTABLE, "").toWellFormed();
}

/** One printable line of at most `chars` characters, at a cost that does not depend on the input's length. */
export function toSingleLine(text: string, chars: number): string {
	const start = sliceStart(text, 4 * chars).trim();
	return truncateText(PRINTABLE_ASCII_LINE.test(start) ? start : toPrintable(start).replace(/\s+/g, " ").trim(), chars);
}

/**
 * Replaces each control character with a visible symbol, such as ␛, so that a terminal interprets none. Newlines are
 * kept.
 */
export function showControlChars(text: string): string {
	const toControlSymbol = (char: string): string => {
		const code = char.charCodeAt(0);
		return code < 0x20 ? String.fromCharCode(0x2400 + code) : escapeChar(char);
	};
	return text.replaceAll("\r\n", "\n").replaceAll("\t", "    ").replace(UNPRINTABLE, toControlSymbol).toWellFormed();
}

/** A character as a JSON escape, such as `\u202e`. */
export function escapeChar(char: string): string {
	return `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

export function countLines(text: string): number {
	let lineCount = 1;
	for (let index = text.indexOf("\n"); index !== -1; index = text.indexOf("\n", index + 1)) lineCount++;
	return lineCount;
}

export function getErrorMessage(error: unknown): string {
	return toSingleLine(error instanceof Error ? error.message : String(error), 300);
}

function splitsSurrogatePair(text: string, index: number): boolean {
	return (text.codePointAt(index - 1) ?? 0) > 0xffff;
}

/** The last `maxCount` distinct `texts`, ordered by last occurrence. */
export function takeLastUnique(texts: string[], maxCount: number): string[] {
	return [...new Set(texts.toReversed())].slice(0, maxCount).reverse();
}

/** `label: text`, with `text` unchanged. Text of several lines is put in a fence that nothing in it can close. */
export function quoteVerbatim(label: string, text: string): string {
	if (!/[\r\n]/.test(text)) return `${label}: ${text}`;
	const longestRun = (text.match(/`{3,}/g) ?? []).reduce((max, run) => Math.max(max, run.length), 2);
	const fence = "`".repeat(longestRun + 1);
	return `${label}:\n${fence}\n${text}\n${fence}`;
}
