// Formats a tool call's name and arguments as a one-line label.
import type { FileIndex } from "../session/file-index.ts";
import { type Call, WRITING_TOOLS } from "../session/message-parts.ts";
import { omitImitatedPlaceholders } from "../session/placeholders.ts";
import { sliceStart, toPrintable } from "../utils/text.ts";

const MAX_LABEL_CHARS = 140;
const MAX_SCRIPT_CHARS = 20_000;
const LINE_SEPARATOR = " ⏎ ";
/** Lines that prepare a script: comments, shell options, imports, banners and terminators. */
const BOILERPLATE_LINE =
	/^(?:#|\/\/|set [-+][a-z]|import\s|from \S+ import\s|(?:const|let|var) .*\brequire\(|echo(?: ["']?[-=#*]{2,}[^;&|]*)?$|[A-Z]{2,10}$|[^\p{L}\p{N}]*$)/u;
const SHELL_OPTIONS = /^set [-+][a-z][\w +-]*(?:;|&&)\s*/;
/** The keys of search query arguments. The query comes first in a label, without its key. */
const QUERY_KEYS = ["pattern", "query"];

export interface CallLabel {
	text: string;
	/** Whether more than boilerplate is missing from `text`. */
	isTruncated: boolean;
}

export function describeCall(
	{ tool, input }: Call,
	files: Pick<FileIndex, "normalizePath" | "stripProjectDirectory">,
): CallLabel {
	const script = input.command ?? input.code;
	const argumentText =
		typeof script === "string" ? summarizeScript(script, files) : describeArguments(tool, input, files);
	const line = toPrintable(
		sliceStart(`${tool} ${argumentText}`, 4 * MAX_LABEL_CHARS).replaceAll("\n", LINE_SEPARATOR),
	).trim();
	const text = omitImitatedPlaceholders(line);
	if (text.length <= MAX_LABEL_CHARS) return { text, isTruncated: false };
	return { text: truncateAtWord(text, MAX_LABEL_CHARS), isTruncated: true };
}

/**
 * Truncates `text` to `maxChars` and appends an ellipsis. It cuts at a word boundary, unless that would lose more than
 * half of `maxChars`.
 */
export function truncateAtWord(text: string, maxChars: number): string {
	if (text.length <= maxChars) return text;
	const wordEnd = text.lastIndexOf(" ", maxChars);
	return `${sliceStart(text, wordEnd > maxChars / 2 ? wordEnd : maxChars)} …`;
}

function summarizeScript(script: string, files: Pick<FileIndex, "stripProjectDirectory">): string {
	const lines = sliceStart(script, MAX_SCRIPT_CHARS)
		.replace(/\s*\\\r?\n\s*/g, " ")
		.split("\n")
		.map((line) => files.stripProjectDirectory(line.trim().replace(SHELL_OPTIONS, "")));
	const significantLines = lines.filter((line) => !BOILERPLATE_LINE.test(line));
	return (significantLines.length > 0 ? significantLines : lines.filter(Boolean)).join(LINE_SEPARATOR);
}

function describeArguments(
	tool: string,
	input: Call["input"],
	files: Pick<FileIndex, "normalizePath" | "stripProjectDirectory">,
): string {
	const path = typeof input.path === "string" ? files.normalizePath(input.path) || "." : undefined;
	if (path && WRITING_TOOLS.has(tool)) return path;
	const range = tool === "read" && path ? describeRange(input) : "";
	const queryKey = QUERY_KEYS.find((key) => typeof input[key] === "string");
	const shownKeys = [queryKey, path && "path", ...(range ? ["offset", "limit"] : [])];
	const options = Object.entries(input)
		.filter(([key, value]) => !shownKeys.includes(key) && value !== undefined && value !== null)
		.map(
			([key, value]) =>
				`${key}=${typeof value === "string" ? files.stripProjectDirectory(value) : JSON.stringify(value)}`,
		);
	// Short values first, so that a long one does not hide them.
	options.sort((a, b) => Number(a.length > MAX_LABEL_CHARS / 2) - Number(b.length > MAX_LABEL_CHARS / 2));
	return [queryKey && `"${input[queryKey]}"`, path && path + range, ...options].filter(Boolean).join(" ");
}

/** Formats a read's `offset` and `limit` as `:100-179`, `:100-` or an empty string. */
function describeRange({ offset, limit }: Call["input"]): string {
	const [firstLine, lineCount] = [Number(offset) || 1, Number(limit)];
	if (lineCount > 0) return `:${firstLine}-${firstLine + lineCount - 1}`;
	return firstLine > 1 ? `:${firstLine}-` : "";
}
