import type { Call } from "../session/message-parts.ts";

/** The prefix of a blocked call's reason. It is stored in the transcript, so a resumed session can detect the block. */
export const BLOCKED_PREFIX = "Blocked by context-diet:";

/** Bracketed text that contains "elided". The quantifiers are bounded, so a scan is linear in the text's length. */
const BRACKETED_ELISION = /[[(<][^\n[\]()<>]{0,24}\belided\b[^\n[\]()>]{0,6200}[\])>]/gi;
const TEXT_SIZE = String.raw`~?\d[\d.,]* ?k? ?(?:(?:char|character|byte|token|line)s|[kM]B|(?<=\b1 )(?:char|byte|line))\b`;
/** What distinguishes a placeholder from prose: a recall path, or little more than a size. */
const PLACEHOLDER_WORDING = new RegExp(
	[
		"context-diet",
		String.raw`^\W*(?:\w+ )?elided\W{1,3}(?:a part of )?${TEXT_SIZE}`,
		String.raw`^\W*(?:\w+ )?${TEXT_SIZE}(?: of \w+)? elided`,
		String.raw`^\[\W*elided:? ~?\d[\d.,k]*(?![\d.,k]* ?[a-z\d])`,
	].join("|"),
	"i",
);
/** A line that consists only of `[elided]` and comment or diff punctuation. */
const BARE_PLACEHOLDER_LINE = /^[\s/#*;<!+-]*\[[\s.…]*elided[\s.…]*\][\s*/>-]*$/i;
const RECALL_ID = /context-diet:([\w-]+)/;

const WRITING_TOOL = /write|edit|patch|create|append|insert|replace|save|update|upload|push|put/i;
const CONTENT_KEY = /^(?:contents?|file_?text|new)/i;
/** The keys of arguments that identify or search for text, rather than supply it. */
const SEARCH_KEY = /^(?:old|search|find|pattern|regex|query)|path$/i;
const SEARCHING_COMMAND =
	/\b(?:[ef]?grep|rg|ag|ack|awk|findstr|Select-String|git (?:log|show))\b[^|;&]*$|\b(?:sed|perl)\b[^|;&]*['"]s?[/|#][^/|#]*$/;
const WRITING_COMMAND = />|\b(?:tee|sed|perl|Set-Content|Add-Content|Out-File)\b|write/i;
const HUNK_HEADER = /^(?:@@(?: |$)|\*\*\* (?:Begin Patch|Update File))/m;
const PATCH_COMMAND_OR_PATH = /(?:^|[\s|;&])(?:git apply|apply_?patch|patch)\s|\.(?:patch|diff)(?![\w.])/m;

/** Text that resembles a placeholder, and the text before and after it on its line. */
interface PlaceholderMatch {
	text: string;
	before: string;
	after: string;
	index: number;
}

export interface GuardLookups {
	/** Whether `id` is a recall id in this session. */
	isKnownId(id: string): boolean;
	/** Whether `text` already occurs in the call's target file, or in a tool result. */
	isExistingText(text: string): boolean;
}

/**
 * The reason to block `call`, if it would write text that resembles a placeholder to a file. A call may search for a
 * placeholder, remove one, keep an existing one, or quote a fictitious one in source or prose.
 */
export function guardCall(call: Call, { isKnownId, isExistingText }: GuardLookups): string | undefined {
	const fields = collectStringFields(call.input).filter(([, text]) => /elided/i.test(text));
	const searchTexts = fields.flatMap(([key, text]) => (SEARCH_KEY.test(key) ? text : []));
	const hasKnownId = (match: PlaceholderMatch): boolean => isKnownId(RECALL_ID.exec(match.text)?.[1] ?? "");
	const isCopied = (match: PlaceholderMatch): boolean => !isQuoted(match) || hasKnownId(match);
	const findAddedPlaceholders = (key: string, text: string): PlaceholderMatch[] =>
		findPlaceholders(text, isPatch(call, key, text)).filter(
			(match) =>
				!searchTexts.some((searchText) => searchText.includes(match.text)) &&
				(hasKnownId(match) || !isExistingText(match.text)),
		);
	const writesPlaceholder = ([key, text]: [string, string]): boolean => {
		if (key === "command" || key === "cmd")
			return commandWritesPlaceholder(text, findAddedPlaceholders(key, text), isCopied);
		if (SEARCH_KEY.test(key) || !(WRITING_TOOL.test(call.tool) || CONTENT_KEY.test(key))) return false;
		return findAddedPlaceholders(key, text).some(isCopied);
	};
	if (!fields.some(writesPlaceholder)) return undefined;
	return (
		`${BLOCKED_PREFIX} this call holds a note about elided text instead of real content, so nothing was run or changed. ` +
		"Such notes only shorten old messages. Send the call again with the full text. " +
		"To see the text that a note stands for, read the path that it names."
	);
}

/** A heredoc's body is checked like a file's content. In the command itself, quotes are only shell syntax. */
function commandWritesPlaceholder(
	command: string,
	addedMatches: PlaceholderMatch[],
	isCopied: (match: PlaceholderMatch) => boolean,
): boolean {
	const heredocStart = /<<-? ?['"\\]?\w+.*\n/.exec(command);
	return addedMatches.some((match) => {
		if (SEARCHING_COMMAND.test(match.before)) return false;
		const isInHeredoc = heredocStart !== null && match.index >= heredocStart.index + heredocStart[0].length;
		return isCopied(match) || (!isInHeredoc && WRITING_COMMAND.test(match.before + match.after));
	});
}

/**
 * Source code can have lines that resemble a hunk header, so the tool, key, command or path must also indicate a patch.
 */
function isPatch({ tool, input }: Call, key: string, text: string): boolean {
	const command = key === "command" || key === "cmd" ? text.slice(0, text.search(HUNK_HEADER)) : "";
	return (
		HUNK_HEADER.test(text) &&
		(/patch|diff/i.test(`${tool} ${key}`) || PATCH_COMMAND_OR_PATH.test(`${command}\n${input.path}`))
	);
}

/** The placeholder matches in `text`, except on a patch's removed lines and context lines. */
function findPlaceholders(text: string, isPatchText: boolean): PlaceholderMatch[] {
	return [...text.matchAll(BRACKETED_ELISION)]
		.map(({ 0: matchText, index }) => ({
			text: matchText,
			index,
			before: /.*$/.exec(text.slice(Math.max(0, index - 500), index))?.[0] ?? "",
			after: /.*/.exec(text.slice(index + matchText.length, index + matchText.length + 500))?.[0] ?? "",
		}))
		.filter(
			({ text: matchText, before, after }) =>
				PLACEHOLDER_WORDING.test(matchText) || BARE_PLACEHOLDER_LINE.test(before + matchText + after),
		)
		.filter(({ before }) => !(isPatchText && /^[- ]/.test(before)));
}

/** Whether the match is inside a string, a regular expression or backticks. */
function isQuoted({ text, before, after }: PlaceholderMatch): boolean {
	const isEnclosedBy = (quote: string): boolean =>
		before.split(quote).length % 2 === 0 && (text + after).includes(quote);
	return before.endsWith("\\") || ['"', "'", "`"].some(isEnclosedBy);
}

/** Every string in the JSON `value`, with the key of its nearest enclosing property. */
function collectStringFields(value: unknown, key = ""): [key: string, text: string][] {
	if (typeof value === "string") return [[key, value]];
	if (typeof value !== "object" || !value) return [];
	return Object.entries(value).flatMap(([childKey, child]) =>
		collectStringFields(child, Array.isArray(value) ? key : childKey),
	);
}
