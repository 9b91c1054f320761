// Extracts a call's outcome: a count, or the lines of its output that report success or failure.
import type { Config } from "../config/config-schema.ts";
import { type ArgumentsPart, getCommand, getEditChanges, type OutputPart } from "../session/message-parts.ts";
import { omitImitatedPlaceholders } from "../session/placeholders.ts";
import { pluralize } from "../utils/format.ts";
import { countLines, sliceStart, toPrintable } from "../utils/text.ts";
import { truncateAtWord } from "./call-label.ts";

const MAX_LINE_CHARS = 160;
const MAX_CHANGE_CHARS = 80;
/** Only the end of an output is scanned, so that the time to build an excerpt does not grow with the output's size. */
const MAX_SCANNED_CHARS = 64_000;

const ERROR_LINE =
	/\b(?:error|Error|ERROR|FAIL(?:ED)?|failed|fatal|panic|Traceback)\b|(?:Error|Exception):|^\s*(?:\(fail\)|not ok\b|[✗✖×] )/;
const NO_ERRORS = /\b(?:0|no) (?:\w+ )?(?:errors?|fail\w*)\b|\b(?:errors?|fail\w*)\W{1,3}0\b/i;
/** A line that reports a passing test, whose title may hold any word. */
const PASSING_TEST = /^\s*(?:\(pass\)|ok \d|[✓✔√] |PASS\b|--- PASS)|\bPASSED\b|\.\.\. ok$/;
const FAILURE_COUNT = /\b[1-9]\d* (?:\w+ )?(?:fail(?:ed|ing|ures?)?|errors?)\b|^\W*fail(?:ed|ures)?\W{1,3}[1-9]/i;
const SUCCESS_COUNT = /\b\d+ (?:\w+ )?pass(?:ed|ing)?\b|^\W*pass(?:ed)?\W{1,3}\d/i;
/** What pi appends to a command's output. */
const PI_TRAILER = /^(?:Command exited with code (\d+)|\[Showing lines .*\])$/;
const EXIT_CODE = /Command exited with code (\d+)\s*$/;

const LEADING_CD = String.raw`^\s*(?:cd [^&;|\n]+(?:&&|;|\n)\s*)?`;
const SINGLE_PIPELINE = String.raw`\b(?!(?:"[^"]*"|'[^']*'|[^"'])*?(?:&&|;|\n\s*\S|\.log\b))`;
/** Commands that only list, search or print source. Their last line says nothing about the outcome. */
const VIEWING_COMMAND = new RegExp(
	`${LEADING_CD}(?:cat|sed|nl|head|grep|rg|ls|find|fd|tree|git (?:diff|show|log|grep))${SINGLE_PIPELINE}`,
);
const SEARCH_COMMAND = new RegExp(`${LEADING_CD}(?:grep|rg|git grep)${SINGLE_PIPELINE}`);
const LISTING_COMMAND = new RegExp(`${LEADING_CD}(?:ls|find|fd)${SINGLE_PIPELINE}`);
const CONTEXT_FLAG = /\s-\w*[ABC] ?\d|\s--(?:\w+-)?context/;
const NUMBERED_MATCH = /^(?:[^\s:]+:)?\d+:/;
const NO_MATCHES = /^\s*(?:No (?:matches|files|results)\b.*|\(no output\))?\s*(?:Command exited with code 1)?\s*$/i;

/** Whether `result` is that of a search or a listing that found nothing. */
export function isEmptySearch(result: OutputPart): boolean {
	return getCountedNoun(result) !== undefined && result.text.length <= MAX_LINE_CHARS && NO_MATCHES.test(result.text);
}

/** The count that describes `part`, such as `14 matches` or `+3 -1 lines`, if it has one. */
export function describeCount(part: OutputPart | ArgumentsPart): string | undefined {
	if (part.kind === "arguments") {
		if (typeof part.input.content === "string") return pluralize(countLines(part.input.content.trimEnd()), "line");
		const { added, removed } = diffEdit(part);
		return `+${added.length} -${removed.length} lines`;
	}
	const noun = part.isError || isEmptySearch(part) ? undefined : getCountedNoun(part);
	if (!noun) return undefined;
	const lines = part.text.split("\n").filter((line) => line.trim() && !/^(?:\[.*\]|--|total \d+)$/.test(line));
	const hasContext = Boolean(part.input.context) || CONTEXT_FLAG.test(getCommand(part) ?? "");
	const matchCount = hasContext ? lines.filter((line) => NUMBERED_MATCH.test(line)).length : lines.length;
	if (matchCount === 0) return pluralize(lines.length, "line");
	return `${matchCount} ${noun[matchCount === 1 ? 0 : 1]}`;
}

/** The first line that an edit added or, if it added none, removed, with its sign. */
export function getChangeExcerpt(part: ArgumentsPart): string | undefined {
	if (part.tool !== "edit") return undefined;
	const { added, removed } = diffEdit(part);
	const [addition, removal] = [added, removed].map((lines) => lines.map(cleanLine).find(Boolean));
	const line = addition ? `+ ${addition}` : removal && `- ${removal}`;
	return line && truncateAtWord(line, MAX_CHANGE_CHARS);
}

/** `failed`, with the exit code if the output states one. */
export function describeFailure({ text }: OutputPart): string {
	const exitCode = EXIT_CODE.exec(text.slice(-100))?.[1];
	return exitCode ? `failed, exit ${exitCode}` : "failed";
}

/**
 * The first `stubErrorLines` error lines of a command's output, then its last `stubTailLines` lines. Lines above
 * `MAX_LINE_CHARS` are skipped.
 */
export function getStubExcerpt(result: OutputPart, config: Pick<Config, "stubTailLines" | "stubErrorLines">): string[] {
	const lines = getReportLines(result).filter(({ length }) => length <= MAX_LINE_CHARS);
	const tailStartIndex = lines.length - Math.min(lines.length, config.stubTailLines);
	const errorLines = new Set(lines.slice(0, tailStartIndex).filter(isErrorLine));
	return [...[...errorLines].slice(0, config.stubErrorLines), ...lines.slice(tailStartIndex)];
}

/** The first error line of a command's output, if there was an error, and the line that states its result. */
export function getLogExcerpt(result: OutputPart): string[] {
	const lines = getReportLines(result).filter((line) => !PI_TRAILER.test(line));
	const failureCountLine = lines.findLast((line) => FAILURE_COUNT.test(line) && !PASSING_TEST.test(line));
	const successCountLine =
		failureCountLine || result.isError ? undefined : lines.findLast((line) => SUCCESS_COUNT.test(line));
	const errorLine = successCountLine ? undefined : lines.find(isErrorLine);
	const summaryLine = failureCountLine ?? successCountLine ?? (errorLine && result.isError ? undefined : lines.at(-1));
	const excerpt = [...new Set([errorLine, summaryLine])].filter((line) => line !== undefined);
	return excerpt.map((line) => truncateAtWord(line, MAX_LINE_CHARS));
}

/** The singular and plural of what a search or a listing returns. */
function getCountedNoun(result: OutputPart): [singular: string, plural: string] | undefined {
	const command = sliceStart(getCommand(result) ?? "", 1000);
	if (result.tool === "grep" || SEARCH_COMMAND.test(command)) return ["match", "matches"];
	const isListing = result.tool === "find" || result.tool === "ls" || LISTING_COMMAND.test(command);
	return isListing ? ["entry", "entries"] : undefined;
}

/** The lines with a word or a number, if `result` is a failure or a command's report. A file or a listing has none. */
function getReportLines(result: OutputPart): string[] {
	const command = getCommand(result);
	const isReport = command === undefined ? result.tool === "bash" : !VIEWING_COMMAND.test(sliceStart(command, 1000));
	return isReport || result.isError
		? result.text.slice(-MAX_SCANNED_CHARS).split("\n").map(cleanLine).filter(Boolean)
		: [];
}

/** Removes indentation and terminal escapes from `line`. Returns an empty string if it has no letter or digit. */
function cleanLine(line: string): string {
	const text = toPrintable(sliceStart(line.slice(line.trimEnd().lastIndexOf("\r") + 1), 4 * MAX_LINE_CHARS)).trim();
	return /[\p{L}\p{N}]/u.test(text) ? omitImitatedPlaceholders(text) : "";
}

function isErrorLine(line: string): boolean {
	return ERROR_LINE.test(line) && !PASSING_TEST.test(line) && (!NO_ERRORS.test(line) || FAILURE_COUNT.test(line));
}

/** The lines that an edit call adds and removes, without the context that both of its sides repeat. */
function diffEdit({ input }: ArgumentsPart): { added: string[]; removed: string[] } {
	const changes = getEditChanges(input).map(({ oldText, newText }) => {
		const [oldLines = [], newLines = []] = [oldText, newText].map((text) => (text ? String(text).split("\n") : []));
		const [oldLineSet, newLineSet] = [new Set(oldLines), new Set(newLines)];
		return {
			added: newLines.filter((line) => !oldLineSet.has(line)),
			removed: oldLines.filter((line) => !newLineSet.has(line)),
		};
	});
	return { added: changes.flatMap(({ added }) => added), removed: changes.flatMap(({ removed }) => removed) };
}
