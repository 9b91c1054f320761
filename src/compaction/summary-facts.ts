import { parseSkillBlock } from "../pi-host.ts";
import type { PlanningContext } from "../planning-context.ts";
import { isLog } from "../session/fold-log.ts";
import { getPromptText } from "../session/message-integrity.ts";
import {
	getCalls,
	getCommand,
	getPath,
	type IndexedMessage,
	type OutputPart,
	WRITING_TOOLS,
} from "../session/message-parts.ts";
import { RECALL_SCHEME, SEARCH_HINT } from "../session/placeholders.ts";
import { isDelivered } from "../session/visibility.ts";
import { collectStrings } from "../utils/objects.ts";
import { quoteVerbatim, takeLastUnique, toSingleLine } from "../utils/text.ts";
import type { SummaryInput } from "./summary-input.ts";

const MAX_CHANGED_FILES = 30;
const MAX_RECALL_HINTS = 8;
const MAX_LINE_CHARS = 300;
const MAX_TOTAL_PROMPT_CHARS = 2500;
const MAX_LATEST_PROMPT_CHARS = 8000;
/** The maximum share of the context window for the user's prompts. */
const MAX_PROMPT_WINDOW_SHARE = 0.04;
const PREFACE = "From the summarised messages, oldest first. All other messages are later, and take precedence.";
const SEARCH_HINT_SUFFIX = `\n\n${SEARCH_HINT}`;
const EMPTY_SUMMARY = /^\s*(?:<(?:read|modified)-files>|---\n|$)/;

export interface Facts {
	/** The text to send after the summary. If `canRead` was set, it ends with `SEARCH_HINT`. */
	text: string;
	count: number;
}

/**
 * The facts that `summary` lacks: the user's last prompts, changed files, and recall hints for instructions. All of
 * their text has been sent to the provider before: in `input`, the summariser's input after other extensions' changes,
 * or in `earlierFacts`, from the previous compaction. None comes from content that those extensions altered.
 */
export function findMissingFacts(
	context: PlanningContext,
	summary: string,
	input: SummaryInput,
	{ earlierFacts, canRead }: { earlierFacts: string; canRead: boolean },
): Facts {
	const { transcript, journal } = context.session;
	const sentInput = {
		...input,
		previousSummary: (input.previousSummary ?? "") + earlierFacts.replace(SEARCH_HINT_SUFFIX, ""),
	};
	const messages = transcript.messages.slice(0, transcript.firstLiveIndex);
	const sentTexts = new Set(collectStrings([sentInput.messagesToSummarize, sentInput.turnPrefixMessages]));
	const logs = [sentInput.previousSummary, ...[...sentTexts].filter(isLog)].join("\n");
	const wasSent = (text: unknown): text is string =>
		typeof text === "string" && (sentTexts.has(text) || containsPhrase(logs, text));
	const results = messages
		.flatMap((indexedMessage) => (indexedMessage.isWithheld ? [] : indexedMessage.parts))
		.filter((part): part is OutputPart => part.kind === "output" && !part.isError && !journal.altered.has(part.id));

	const prompts = selectRecentPrompts(context, messages, sentInput);
	const firstMissingIndex = prompts.findIndex((prompt) => !containsPhrase(summary, prompt));
	const sections = {
		"earlier-summary": isEmptySummary(summary) && sentInput.previousSummary ? [sentInput.previousSummary] : [],
		"user-messages": (firstMissingIndex === -1 ? [] : prompts.slice(firstMissingIndex)).map((text) =>
			quoteVerbatim("User", text),
		),
		"files-changed": takeLastUnique(results.flatMap(getChangedPaths), MAX_CHANGED_FILES)
			.filter((path) => wasSent(path) && !containsPhrase(summary, path))
			.map(formatFactLine),
	};
	const lists = Object.entries(sections).map(([tag, facts]) => ({ tag, facts }));
	lists.push({ tag: "read-again-if-needed", facts: listRecallHints(context, messages, results, wasSent) });
	const nonEmptyLists = lists.filter(({ facts }) => facts.length > 0);
	const body = nonEmptyLists.map(({ tag, facts }) => `<${tag}>\n${facts.join("\n")}\n</${tag}>`).join("\n");
	return {
		text: (body && `\n\n${PREFACE}\n${body}`) + (canRead ? SEARCH_HINT_SUFFIX : ""),
		count: nonEmptyLists.flatMap(({ facts }) => facts).length,
	};
}

export function isEmptySummary(summary: string): boolean {
	return EMPTY_SUMMARY.test(summary);
}

/** The user's last prompts, complete and consecutive, so that none is repeated without its later correction. */
function selectRecentPrompts(
	{ session, profile }: PlanningContext,
	messages: IndexedMessage[],
	sentInput: SummaryInput,
): string[] {
	const inputPrompts = [...sentInput.messagesToSummarize, ...sentInput.turnPrefixMessages].filter(
		({ role }) => role === "user",
	);
	const maxWindowChars =
		MAX_PROMPT_WINDOW_SHARE *
		(profile.model.contextWindow || Number.POSITIVE_INFINITY) *
		profile.calibrator.charsPerToken;
	const prompts: string[] = [];
	let totalChars = 0;
	for (const { id, message } of messages.filter((indexedMessage) => indexedMessage.message.role === "user").reverse()) {
		const originalText = getPromptText(message) ?? "";
		const inputPrompt = inputPrompts.at(-1)?.timestamp === message.timestamp ? inputPrompts.pop() : undefined;
		const text = inputPrompt
			? getPromptText(inputPrompt)
			: containsPhrase(sentInput.previousSummary ?? "", originalText)
				? originalText
				: undefined;
		if (text === undefined || (text === originalText && session.journal.altered.has(id))) break;
		totalChars += text.length;
		if (totalChars > Math.min(maxWindowChars, prompts.length === 0 ? MAX_LATEST_PROMPT_CHARS : MAX_TOTAL_PROMPT_CHARS))
			break;
		if (text.trim()) prompts.unshift(text);
	}
	return prompts;
}

export function getChangedPaths(result: OutputPart): string[] {
	const { message } = result.owner;
	const nestedCalls = (message.role === "toolResult" && message.nestedCalls?.calls) || [];
	return getCalls(result)
		.filter(({ tool }, index) => WRITING_TOOLS.has(tool) && (index === 0 || nestedCalls[index - 1]?.status === "ok"))
		.flatMap(({ input }) => (typeof input.path === "string" ? input.path : []));
}

/** Where to read the instructions, plans and pinned output that the summary has replaced. */
function listRecallHints(
	context: PlanningContext,
	messages: IndexedMessage[],
	results: OutputPart[],
	wasSent: (text: unknown) => text is string,
): string[] {
	const { session } = context;
	const skillPaths = messages.flatMap(({ id, message }) => {
		const text = getPromptText(message);
		return (!session.journal.altered.has(id) && wasSent(text) && parseSkillBlock(text)?.location) || [];
	});
	const lines = new Map(skillPaths.map((path) => [path, formatFactLine(path)]));
	for (const result of results) {
		const role = session.journal.overrides.isPinned(result)
			? "pinned output"
			: session.transcript.roles.getRole(result);
		if (!role || role === "answer" || role === "recall" || WRITING_TOOLS.has(result.tool)) continue;
		const pathOrCommand = getPath(result) ?? getCommand(result);
		const canShowSource = wasSent(pathOrCommand) && pathOrCommand.length <= MAX_LINE_CHARS;
		const label = canShowSource ? pathOrCommand : `${role} from ${result.tool}`;
		const recallSuffix = isDelivered(context, result.owner) ? `: read ${RECALL_SCHEME}${result.id}` : "";
		lines.delete(pathOrCommand ?? label);
		if (canShowSource || recallSuffix) lines.set(pathOrCommand ?? label, formatFactLine(label) + recallSuffix);
	}
	return [...lines.values()].slice(-MAX_RECALL_HINTS);
}

/** Whether `text` contains `phrase` at word boundaries. For example, `data.ts` does not contain `a.ts`. */
function containsPhrase(text: string, phrase: string): boolean {
	const fragments = text.split(phrase);
	return fragments
		.slice(1)
		.some((nextFragment, index) => !/^\w/.test(nextFragment) && !/[\w-]/.test(fragments[index]?.at(-1) ?? ""));
}

function formatFactLine(text: string): string {
	return toSingleLine(text, MAX_LINE_CHARS);
}
