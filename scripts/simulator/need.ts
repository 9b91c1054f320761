// Detects whether a recorded reply uses text that is in the full history but not in the request. It is a lower bound.
import type { AssistantMessage, ToolCall, ToolResultMessage } from "@earendil-works/pi-ai";
import { collectStrings } from "../../src/utils/objects.ts";
import { getBlocks, getTexts, getToolCalls, getVisibleContent, type VisibleContent } from "./messages.ts";
import { SubstringFilter } from "./substring-filter.ts";

const LINES = { minChars: 24, maxSamples: 40, minMissingToRefetch: 3 };
const NAMES = { minChars: 8, maxSamples: 200 };

/** The line prefixes of grep, `cat -n` and diffs. */
const LINE_PREFIX = /^(\S+[:-])?\s*\d+[:\t-]|^[+-]/;
const WORD = /[A-Za-z_][\w.-]{6,}\w/g;
const FILE_NAME = /\.(?:[cm]?[jt]sx?|go|py|md|json|ya?ml|rs|sh|c|h|cpp|toml|txt|html|css|java|sql)$/;
/** Matches identifiers and file names, which are unlikely to be ordinary words or guessed. */
const NAME = /[a-z][A-Z]|[A-Za-z][_.][A-Za-z]|\w-\w+-\w/;

export type Refetch = Pick<ToolCall, "name" | "arguments"> & Pick<ToolResultMessage, "content">;

/** The recorded agent's context: its replies and their results since its last compaction. */
export class RecordedHistory {
	private readonly calls: ToolCall[] = [];
	private readonly results: ToolResultMessage[] = [];
	private readonly seen: VisibleContent[] = [];
	private readonly seenFilter = new SubstringFilter();
	private readonly resultLines = new Map<ToolResultMessage, Set<string>>();

	addTurn(reply: AssistantMessage, results: ToolResultMessage[]): void {
		this.calls.push(...getToolCalls(reply));
		this.results.push(...results);
		const contents = [reply, ...results].map(getVisibleContent);
		this.seen.push(...contents);
		for (const text of contents.flatMap(({ texts }) => texts)) this.seenFilter.addText(text);
	}

	/** The call that the agent must repeat before it can give a reply: for a line that an edit replaces, or for several. */
	findRefetch(reply: AssistantMessage, request: VisibleContent[]): Refetch | undefined {
		const calls = getToolCalls(reply);
		const quoted = [...new Set(extractLines(collectStrings(calls.map((call) => call.arguments))))];
		const sample = quoted.filter((_, index) => index % Math.ceil(quoted.length / LINES.maxSamples) === 0);
		const missing = sample.filter((line) => this.isLost(line, request));
		const edits = calls.flatMap(({ name, arguments: input }) => (name === "edit" ? (input?.edits ?? [input]) : []));
		const replaced = new Set(extractLines(edits.map((edit) => String(Object(edit).oldText ?? ""))));
		const requested =
			missing.find((line) => replaced.has(line)) ?? (missing.length >= LINES.minMissingToRefetch && missing[0]);
		return requested ? this.findSource(requested) : undefined;
	}

	usesLostName(reply: AssistantMessage, request: VisibleContent[]): boolean {
		const words = collectStrings(getToolCalls(reply).map((call) => call.arguments)).flatMap(
			(text) => text.match(WORD) ?? [],
		);
		const names = words
			.flatMap((word) => (FILE_NAME.test(word) ? word : word.split(".")))
			.filter((word) => word.length >= NAMES.minChars && NAME.test(word));
		return [...new Set(names)].slice(0, NAMES.maxSamples).some((name) => this.isLost(name, request));
	}

	private isLost(text: string, request: VisibleContent[]): boolean {
		const containsText = (parts: VisibleContent[]): boolean =>
			parts.findLast(({ texts }) => texts.some((each) => each.includes(text))) !== undefined;
		// Most quoted lines are new. The filter rejects them without a scan of the history.
		return this.seenFilter.mayContain(text) && !containsText(request) && containsText(this.seen);
	}

	/** A line that no result showed came from the agent's own write or edit, so it reads that file back. */
	private findSource(line: string): Refetch | undefined {
		const result = this.results.findLast((each) =>
			this.resultLines.getOrInsertComputed(each, () => new Set(extractLines(getTexts(getBlocks(each))))).has(line),
		);
		const call = result && this.calls.findLast(({ id }) => id === result.toolCallId);
		if (call) return { name: call.name, arguments: call.arguments, content: result.content };
		const own = this.calls.findLast((each) => collectStrings(each.arguments).some((text) => text.includes(line)));
		const content = [{ type: "text" as const, text: collectStrings(own?.arguments).join("\n") }];
		return own && { name: "read", arguments: { path: String(own.arguments.path ?? "file") }, content };
	}
}

function extractLines(texts: string[]): string[] {
	return texts
		.flatMap((text) => text.split("\n"))
		.map((line) => line.replace(LINE_PREFIX, "").trim())
		.filter((line) => line.length >= LINES.minChars);
}
