import { homedir } from "node:os";
import { basename, isAbsolute, join, relative, resolve, sep } from "node:path";
import { isWithin } from "../utils/glob.ts";
import { asWritable } from "../utils/read-only.ts";
import {
	type ArgumentsPart,
	getCalls,
	getCommand,
	getPath,
	type MessagePart,
	type OutputPart,
} from "./message-parts.ts";

const FILE_TOOLS = new Set(["read", "write", "edit"]);
/** Matches parentheses in a shell line, and commands that print files or change the directory, with their arguments. */
const PRINT_COMMAND =
	/[()]|(?<=^|[;&|\n(])\s*(cd|cat|head|tail|sed(?! +-\w*i)|nl|bat)\s((?:"[^"\n]*"|'[^'\n]*'|[^;&|\n<>()"']){1,1000})/g;
/** A command that only prints source. `tail` is excluded, since it usually reads a growing log. */
const PRINT_ONLY_COMMAND = /^\s*(?:cat|head|sed -n|nl|bat)\s(?!.*\.(?:log|out|txt)\b)[^;&|\n<>]*$/;
const DIFF = /^(?:@@ -\d|--- .*\n\+\+\+ )/m;
const WORD = /"([^"]+)"|'([^']+)'|\S+/g;
const PLAIN_RELATIVE_PATH = /^(?:\w[\w.-]*\/)*\w[\w.-]*$/;

/** A command that writes a file: by a redirection, with a tool or from an inline script. */
const WRITE_COMMAND =
	/[^\d&=>-]>>? *(?!\/dev\/)[\w"'./~]|\btee\b|\b(?:sed|perl) +-\w*i|\.write(?:_text|File\w*)?\(|\bwriteFile/;
const FILE_NAME = /(?<![\w.-])[\w.-]+\.[a-z]\w{0,4}\b/g;
/** A script names its target at the start. A longer prompt is usually pasted text. */
const MAX_SEARCHED_CHARS = { command: 500, prompt: 10_000 };

/** The notice that pi's read appends to a truncated file. */
const TRUNCATION_NOTICE = /(?:=\d+|exceeds).*\]$/;

/** A part that contains text of a file: a read's result, or the content of a write or an edit. */
type FileView = OutputPart | ArgumentsPart;

/** The files of a branch, by normalized path: relative to the project directory, or absolute if outside it. */
export class FileIndex {
	private readonly cwd: string;
	private readonly shownFiles = new Map<MessagePart, string[]>();
	/** By file, oldest first, starting at the last view of the whole file. */
	private readonly views = new Map<string, FileView[]>();
	private readonly globCaches = new WeakMap<readonly string[], { patterns: string[]; matches: Map<string, boolean> }>();
	private readonly lastChangeTurns = new Map<string, number>();
	/** By base name, since a prompt or a script can name a file from any directory. */
	private readonly lastMentionTurns = new Map<string, number>();

	constructor(cwd: string) {
		this.cwd = cwd;
	}

	/** Records a successful call on a file. A `view` of the whole file supersedes the earlier views. */
	addView(view: FileView, result: OutputPart): void {
		const path = getPath(view);
		if (!path) return;
		const views = this.views.getOrInsertComputed(this.normalizePath(path), () => []);
		const isNewVersion =
			showsWholeFile(view) && views.every((earlier) => view.kind === "arguments" || mayBeVersion(view, earlier));
		for (const earlier of isNewVersion ? views.splice(0) : []) asWritable(earlier).supersededBy ??= result;
		views.push(view);
	}

	/** Records a call that changes the file at `path`, or attempts to. */
	addChange(path: string, turn: number): void {
		this.lastChangeTurns.set(this.normalizePath(path), turn);
	}

	/** Records the files that a prompt names. */
	addMentions(text: string, turn: number): void {
		for (const name of text.slice(0, MAX_SEARCHED_CHARS.prompt).match(FILE_NAME) ?? [])
			this.lastMentionTurns.set(name, turn);
	}

	/** Records the files that a shell `command` may have written. */
	addCommand(command: string, turn: number): void {
		if (WRITE_COMMAND.test(command)) this.addMentions(command.slice(0, MAX_SEARCHED_CHARS.command), turn);
	}

	/** The last turn in which a file that `part` shows was changed, or named by a prompt or a writing command. */
	getLastUseTurn(part: MessagePart): number {
		let turn = this.getLastChangeTurn(part);
		for (const file of this.getShownFiles(part)) turn = Math.max(turn, this.lastMentionTurns.get(basename(file)) ?? 0);
		return turn;
	}

	/** The last turn in which the agent changed a file that `part` shows, or zero. */
	getLastChangeTurn(part: MessagePart): number {
		let turn = 0;
		for (const file of this.getShownFiles(part)) turn = Math.max(turn, this.lastChangeTurns.get(file) ?? 0);
		return turn;
	}

	/** Whether `part` precedes a view of the whole `file`. */
	isOutdated(part: MessagePart, file: string): boolean {
		const first = this.views.get(file)?.[0];
		return first !== undefined && showsWholeFile(first) && part.owner.index < first.owner.index;
	}

	/** Accepts `path` in any form that pi's tools accept. */
	normalizePath(path: string): string {
		if (PLAIN_RELATIVE_PATH.test(path)) return path;
		const absolutePath = resolve(
			this.cwd,
			path.replace(/^@/, "").replace(/^~(?=$|[/\\])/, () => homedir()),
		);
		const relativePath = relative(this.cwd, absolutePath);
		return (relativePath.split(sep)[0] === ".." || isAbsolute(relativePath) ? absolutePath : relativePath).replaceAll(
			sep,
			"/",
		);
	}

	/** Removes the project directory from the paths in `command`, and a leading `cd` to it. */
	stripProjectDirectory(command: string): string {
		const [cd = "", , directory] = /^cd (["']?)(.+?)\1\/? *(?:&&|;|$) */.exec(command) ?? [];
		const remainder = directory === this.cwd ? command.slice(cd.length) : command;
		return this.cwd.length > 1 ? remainder.replaceAll(`${this.cwd}/`, "") : remainder;
	}

	/** Whether `part` may show a file that matches `pattern`: a path, a directory or a glob. */
	showsFile(part: MessagePart, pattern: string): boolean {
		return this.getShownFiles(part).some((file) => this.isWithin(file, pattern));
	}

	/** As in a `.gitignore`, a glob without a slash matches a name in any directory, and a directory matches its files. */
	showsMatchingFile(part: MessagePart, globs: readonly string[]): boolean {
		if (globs.length === 0) return false;
		const { patterns, matches } = this.globCaches.getOrInsertComputed(globs, () => ({
			patterns: [...new Set(globs.flatMap((glob) => this.toPatterns(glob)))],
			matches: new Map(),
		}));
		const isMatch = (file: string): boolean => patterns.some((pattern) => isWithin(file, pattern));
		return this.getShownFiles(part).some((file) => matches.getOrInsertComputed(file, isMatch));
	}

	private toPatterns(glob: string): string[] {
		const hasSlash = glob.slice(0, -1).includes("/");
		return hasSlash ? [this.normalizePath(glob), this.normalizePath(`./${glob}`)] : [`**/${this.normalizePath(glob)}`];
	}

	/** `pattern` is absolute if it names a directory above the project, or has a wildcard at that level. */
	isWithin(file: string, pattern: string): boolean {
		const isAbsolutePattern = isAbsolute(pattern);
		return isWithin(
			isAbsolutePattern ? resolve(this.cwd, file).replaceAll(sep, "/") : file,
			pattern.replace(/\/$/, ""),
		);
	}

	/** The files whose text `part` may show: through a file tool, a script's call of one, or a command such as `cat`. */
	getShownFiles(part: MessagePart): string[] {
		return this.shownFiles.getOrInsertComputed(part, () =>
			extractShownPaths(part).map((path) => this.normalizePath(path)),
		);
	}
}

/** Whether `result` is a newer version of the file content that the same call printed in `earlier`. */
export function isNewerVersion(result: OutputPart, earlier: OutputPart): boolean {
	const printsFile = result.tool === "read" || PRINT_ONLY_COMMAND.test(getCommand(result) ?? "");
	return printsFile && mayBeVersion(result, earlier);
}

/** A read cache may return a short notice or a diff, which is not a version of the file. */
function mayBeVersion(result: OutputPart, earlier: FileView): boolean {
	const isDiff = (view: FileView): boolean => view.kind === "output" && DIFF.test(view.text.slice(0, 1000));
	return 2 * result.chars >= earlier.chars && (!isDiff(result) || isDiff(earlier));
}

/** Whether `view` is a write, or a read that neither its arguments nor pi's limits truncated. */
function showsWholeFile(view: FileView): boolean {
	if (view.kind === "arguments") return view.tool === "write";
	return !view.input.offset && !view.input.limit && !TRUNCATION_NOTICE.test(view.text.slice(-200));
}

function extractShownPaths(part: MessagePart): string[] {
	return (part.kind === "thinking" ? [] : getCalls(part)).flatMap(({ tool, input: { path, command } }) => {
		if (typeof command !== "string") return FILE_TOOLS.has(tool) && typeof path === "string" ? path : [];
		const directories = [""];
		return [...command.matchAll(PRINT_COMMAND)].flatMap(([token, name, words = ""]) => {
			const directory = directories.at(-1) ?? "";
			// A `cd` in a subshell applies only until the closing parenthesis.
			if (token === "(") directories.push(directory);
			if (token === ")" && directories.length > 1) directories.pop();
			const paths = [...words.matchAll(WORD)]
				.map(([word, doubleQuoted, singleQuoted]) => doubleQuoted ?? singleQuoted ?? word)
				.filter((word) => !/^-|^[\d,$]+p?$/.test(word))
				.map((word) => (directory && !/^[/~]/.test(word) ? join(directory, word) : word));
			if (name === "cd") directories[directories.length - 1] = paths[0] ?? "";
			return name === "cd" ? [] : paths;
		});
	});
}
