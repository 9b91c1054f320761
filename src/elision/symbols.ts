// Extracts the symbols that a programmer would search for in a part: the files that it lists, the identifiers that its
// source declares, and then those that its code references or its prose mentions. Declarations are recognised by their
// syntax, which is similar in most languages.

import { basename } from "node:path/posix";
import { stripVTControlCharacters } from "node:util";
import type { FileIndex } from "../session/file-index.ts";
import { type ArgumentsPart, getCommand, getShownText, type OutputPart } from "../session/message-parts.ts";
import { collectStrings } from "../utils/objects.ts";

const MAX_SCANNED_CHARS = 60_000;
const MAX_LINE_CHARS = 1000;
/** The maximum indentation of a member, in columns. A declaration that is indented further is local to a function. */
const MAX_MEMBER_INDENT = 4;

const IDENTIFIER = String.raw`[\p{L}_$][\p{L}\p{N}_$]*`;
/** Up to 5 modifiers and an identifier, or a Go receiver and an identifier, before a token that opens a definition. */
const DECLARATION = new RegExp(
	String.raw`^(?:[#\w][\w<>,.:*&?[\]]*(?:\([^()"']*\))? [*&]*){0,5}?(?:\([^()"']*\) )?(${IDENTIFIER})[?!]?(?:[(<]| ?(?:[{:]|=(?!=))| (?:extends|implements|struct|interface|<) |;?$)`,
	"u",
);
const MACRO = /^#\s*define\s+(\w+)/;
/** Lines that resemble a declaration, but only reference identifiers. */
const STATEMENT =
	/^(?:import|from|use|using|package|return|if|else|elif|for|while|switch|case|default|try|catch|except|finally|with|throw|raise|await|yield|new|assert|print|echo|end|break|continue|pass|constructor)\b/;
const PLAIN_WORD = /^(?:[A-Z]?[a-z]+|[A-Z]+)\d*$/;
/** A function or a type, after the keyword that defines it. */
const DEFINITION = new RegExp(
	String.raw`^(?:(?:export|default|pub|public|private|static|abstract|async|final|data|sealed|typedef) )*(?:function\*?|def|func|fn|fun|class|interface|struct|enum|trait|type|module) +(?:\([^()]*\) )?(${IDENTIFIER})(?=[(<:;[]| ?[{=(]| (?:extends|implements|struct|interface)\b|$)`,
	"u",
);
const RESERVED_WORD =
	/^(?:bool|boolean|byte|char|double|float\d*|u?int\d*|long|short|rune|string|str|number|object|void|any|error|err|null|nil|none|true|false|undefined|this|self|super|new|function|func|class|struct|interface|enum|type|async|const|let|var|static|match|select|loop|defer|sizeof|typeof|the|and|for|not|that|with)$/;
/** The prefix that a search, `cat -n` or a diff adds to a line. */
const LINE_PREFIX = /^(?:[\w./@-]+[:-])??\s*\d+[:\t-]|^[+](?!\+)/;
/** The extensions are listed, since a property access such as `part.owner` has the shape of a file name. */
const FILE_PATH =
	/(?<![\p{L}\p{N}_./@-])[\p{L}\p{N}_./@-]*[\p{L}\p{N}_]\.(?:[cm]?[jt]sx?|py|go|rs|rb|java|kt|swift|php|cs|[ch](?:pp)?|cc|lua|exs?|dart|zig|sh|ps1|sql|proto|html|s?css|vue|svelte|mdx?|rst|txt|jsonl?|ya?ml|toml|xml|ini|csv|lock|log|png|svg|pdf)(?![\w(]|\.\w)/gu;
const WORD = /(?<![\w$\\])[A-Za-z_$][\w$]*(?:-[\w$]+)*/g;
/** Camel case, snake case, or three hyphenated words. Two would match too many phrases. */
const COMPOUND_WORD = /[a-z\d][A-Z]|[A-Za-z\d]_[A-Za-z]|-\w+-/;
/** A package, a flag or a style. Outside a code span, it could be any phrase. */
const HYPHENATED_NAME = /(?<!\w-?)[A-Za-z]\w*(?:-[A-Za-z]\w*)+/g;
/** A value that follows its key, as in source code, an environment, a header or a query. */
const ASSIGNED_VALUE = /(?<=[=:] ?)(?:"[^"\n]*"?|'[^'\n]*'?)|(?<=\w=)[^\s"'`]+/g;
/** The value of a key that names a credential. */
const SECRET_VALUE =
	/((?:secret|passw(?:or)?d|token|key|credential|authorization)\w{0,20}["']?\s?[=:]) ?(?:Bearer |Basic )?(?:"[^"\n]*|'[^'\n]*|\S+)/gi;

const NON_SOURCE_PATH =
	/\.(?:mdx?|txt|rst|json[lc]?|ya?ml|toml|ini|cfg|conf|properties|csv|tsv|lock|log|xml|svg|pem|key)$|(?:^|\/)\.[^/]*$|\.env\b/i;
const SECRET_PATH = /\.(?:pem|key)$|\.env\b|(?:^|\/)\.(?:netrc|npmrc|pgpass)$/i;
const SOURCE_SEARCH_COMMAND = /\b(?:[ef]?grep|rg|ag|git (?:diff|show))\b/;
/** A long mix of letters and digits, such as a key or a hash. */
const RANDOM_TOKEN = /(?=[A-Za-z\d]{16})(?:[A-Za-z]*\d){4}/;

/** The unique symbols in `part`, most informative first. They include no assigned value and no secret. */
export function extractSymbols(part: OutputPart | ArgumentsPart, files: Pick<FileIndex, "getShownFiles">): string[] {
	const shownFiles = files.getShownFiles(part);
	if (shownFiles.length > 0 && shownFiles.every((file) => SECRET_PATH.test(file))) return [];
	const lines = splitLines(stripVTControlCharacters(getShownText(part).slice(0, MAX_SCANNED_CHARS)));
	const isSource = shownFiles.some((file) => !NON_SOURCE_PATH.test(file));
	const declared = isSource || isSearch(part) ? extractDeclaredSymbols(lines, isSource) : [];
	const text = lines.join("\n").replace(SECRET_VALUE, "$1").replace(ASSIGNED_VALUE, "");
	const codeSpans = isSource ? "" : (text.match(/`[^`=\n]*`/g) ?? []).join("\n");
	const [paths, words] = [extractFilePaths(text), extractCompoundWords(text)];
	const others = [...extractCompoundWords(codeSpans), ...(codeSpans.match(HYPHENATED_NAME) ?? []), ...words];
	// A listing or a search is about its files, whereas a file only refers to others.
	return selectListable(
		shownFiles.length === 0 ? [...paths, ...declared, ...others] : [...declared, ...others, ...paths],
	);
}

/** The symbols in the arguments of the call behind `part`. What a write or an edit declares comes first. */
export function extractCallSymbols(
	part: OutputPart | ArgumentsPart,
	files: Pick<FileIndex, "getShownFiles">,
): string[] {
	const written = part.kind === "output" ? part.call?.written : part;
	const declared = written ? extractSymbols(written, files) : [];
	if (written && files.getShownFiles(written).some((file) => SECRET_PATH.test(file))) return [];
	// Values count here, since an agent reuses the paths and identifiers that it has quoted.
	const text = splitLines(collectStrings(part.input).join("\n").slice(0, MAX_SCANNED_CHARS))
		.join("\n")
		.replace(SECRET_VALUE, "$1");
	return selectListable([...declared, ...extractFilePaths(text), ...extractCompoundWords(text)]);
}

/** Whether `part` is the output of a search or a diff, which shows lines of source files. */
export function isSearch(part: OutputPart | ArgumentsPart): boolean {
	return part.tool === "grep" || SOURCE_SEARCH_COMMAND.test(getCommand(part) ?? "");
}

function splitLines(text: string): string[] {
	return text.split("\n").map(truncateLine);
}

function truncateLine(line: string): string {
	return (line.length > MAX_LINE_CHARS ? line.slice(0, MAX_LINE_CHARS).replace(/\S*$/, "") : line).trimEnd();
}

function selectListable(symbols: string[]): string[] {
	return [...new Set(symbols)].filter(
		(symbol) => symbol.length > 2 && symbol.length <= 80 && !RANDOM_TOKEN.test(symbol),
	);
}

/** Top-level symbols, and then members. Unless `isSource` is set, only lines with a keyword are considered. */
function extractDeclaredSymbols(lines: string[], isSource: boolean): string[] {
	const [topLevelSymbols, memberSymbols]: [string[], string[]] = [[], []];
	for (const prefixedLine of lines) {
		const line = prefixedLine.replace(LINE_PREFIX, "");
		const code = line.trimStart().replace(/^pub\(\w+\)/, "pub");
		const indent = line.slice(0, line.search(/\S|$/)).replaceAll("\t", "    ").length;
		if (indent > MAX_MEMBER_INDENT || STATEMENT.test(code)) continue;
		const definition = MACRO.exec(code) ?? DEFINITION.exec(code);
		const match = definition ?? DECLARATION.exec(code);
		const name = match?.[1];
		if (!match || !name) continue;
		const hasKeyword = !code.startsWith(name) || code.startsWith(`${name} ${name}`);
		const isAssignment = indent === 0 && /^\S+ ?(?::[^=]+)?=/.test(code);
		const opensBody = /[{:]$/.test(code) && code[name.length] === "(" && !/["'`]/.test(code);
		if (!hasKeyword && !(isSource && (isAssignment || opensBody))) continue;
		// A single plain word is as likely to be a type, a variable or prose, so it requires the syntax of a definition.
		const isFunction = isSource && match[0].endsWith(`${name}(`) && /[{:]$/.test(code);
		const isDefined = definition !== null || isFunction || (isSource && /^[A-Z]{3}/.test(name));
		if (!PLAIN_WORD.test(name) || (isDefined && !RESERVED_WORD.test(name)))
			(indent === 0 ? topLevelSymbols : memberSymbols).push(name);
	}
	return [...topLevelSymbols, ...memberSymbols];
}

/** Single words are omitted, since the model can guess them. */
function extractCompoundWords(text: string): string[] {
	return (text.match(WORD) ?? []).filter((word) => COMPOUND_WORD.test(word));
}

/** A path from the root or of a URL is reduced to its file name. */
function extractFilePaths(text: string): string[] {
	return (text.match(FILE_PATH) ?? []).map((path) => (path.startsWith("/") ? basename(path) : path));
}
