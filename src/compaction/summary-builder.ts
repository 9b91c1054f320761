// Builds a compaction's summary without a model: a record of the messages and tool calls before pi's cut point.

import { getOverheadTokens } from "../cache/cache-context.ts";
import { COLD_CACHE, getRequestCost } from "../cache/cost-model.ts";
import { getReadCost, getWriteCost } from "../cache/session-costs.ts";
import { TUNING } from "../config/tuning.ts";
import { describeCall } from "../elision/call-label.ts";
import { findDueCandidates, sumCandidateTokens } from "../elision/candidates.ts";
import { buildLine } from "../elision/line-builder.ts";
import { getLogBudgetChars } from "../elision/log-retention.ts";
import { getStaticProtection } from "../elision/protections.ts";
import { HIGH_PRESSURE } from "../elision/retention.ts";
import { SymbolDeduplicator } from "../elision/symbol-deduplicator.ts";
import { getWeights } from "../models/model-profiles.ts";
import { getContextWindow, type PlanningContext } from "../planning-context.ts";
import { getOriginalText } from "../recall/recall-targets.ts";
import { formatLogLine } from "../session/fold-log.ts";
import { getContentPart, type IndexedMessage, type OutputPart } from "../session/message-parts.ts";
import {
	DEFAULT_SUMMARY_TOKENS,
	estimateSummaryTokens,
	getCompactionThreshold,
	PI_CHARS_PER_TOKEN,
	SUMMARY_PROMPT_TOKENS,
} from "../session/pi-compaction.ts";
import { formatPlaceholder, parseSymbols, SEARCH_HINT } from "../session/placeholders.ts";
import { isAltered, mayQuote, mayRepeat } from "../session/visibility.ts";
import { formatCount, pluralize } from "../utils/format.ts";
import { sumBy } from "../utils/math.ts";
import { isContainer } from "../utils/objects.ts";
import { getText, measureText, quoteVerbatim, takeLastUnique } from "../utils/text.ts";
import { getChangedPaths } from "./summary-facts.ts";

const MAX_CHANGED_FILES = 60;
const PREFACE = `A record of the earlier conversation, oldest first. Messages are verbatim, and each tool call is one line.\n${SEARCH_HINT}`;
const RECALLABLE_TEXT =
	/\[elided [^\n]*?: read context-diet:([\w-]+)\].*(?:\n<output>[\s\S]*?<\/output>)?| \(whole call: context-diet:([\w-]+)\)/g;

/**
 * The summary of the messages before `firstKeptIndex`. Undefined if pi's model must summarise: the dialogue does not
 * fit or would cost more than a model's summary, or another extension may withhold some of it.
 */
export function buildSummary(context: PlanningContext, firstKeptIndex: number): string | undefined {
	const { transcript, journal } = context.session;
	const summarizedMessages = transcript.messages.slice(transcript.modelSummary.upTo, firstKeptIndex);
	if (!summarizedMessages.every((indexedMessage) => canSummarize(context, indexedMessage))) return undefined;
	const messages = summarizedMessages.filter(({ isWithheld }) => !isWithheld);
	const results = messages.flatMap(({ parts }) => parts.filter((part) => part.kind === "output"));
	const previousSummary = (transcript.modelSummary.summary + journal.summaryFacts.replace(SEARCH_HINT, "")).trimEnd();
	const headerLines = previousSummary
		? [PREFACE, quoteVerbatim("Summary of the messages before these", previousSummary)]
		: [PREFACE];
	const footerLines = listChangedFiles(context, results);

	const entries = new Map(
		messages.flatMap((indexedMessage) =>
			describeMessage(context, indexedMessage).map((text) => [indexedMessage, text] as const),
		),
	);
	for (const result of selectPlansAndAnswers(context, results)) entries.set(result.owner, quoteCall(result));
	const keptParts = transcript.messages.slice(firstKeptIndex).flatMap(({ parts }) => parts);
	const deduplicator = new SymbolDeduplicator(
		transcript,
		keptParts.flatMap((part) => journal.edits.get(part) ?? []),
	);
	// A redactor that matches by path or tool would not recognise a verbatim result in a summary.
	const allowsVerbatim = context.interceptors === "none";
	for (const result of results.filter((part) => !entries.has(part.owner) && isProtected(context, part))) {
		const line = buildLine(context, result, { deduplicator, maxSymbolChars: 0, allowsVerbatim });
		entries.set(result.owner, formatLine({ ...line, label: `${line.label} (read it again before relying on it)` }));
	}

	const renderSummary = (): string => [...headerLines, ...listEntries(messages, entries), ...footerLines].join("\n");
	const { maxTokens, maxLineTokens, isCheaperThanModel } = getSummaryBudget(context, firstKeptIndex);
	let tokens = countTokens(context, renderSummary());
	if (tokens > maxTokens || !isCheaperThanModel(tokens)) return undefined;
	const tokenLimit = Math.min(maxTokens, tokens + maxLineTokens);
	let maxSymbolChars = TUNING.symbols.maxLogShare * (tokenLimit - tokens) * context.profile.calibrator.charsPerToken;
	for (const result of results.filter(({ owner }) => !entries.has(owner)).reverse()) {
		const line = buildLine(context, result, { deduplicator, maxSymbolChars, allowsVerbatim });
		const text = formatLine(line);
		tokens += countTokens(context, `${text}\n`);
		if (tokens > tokenLimit || !isCheaperThanModel(tokens)) break;
		maxSymbolChars -= parseSymbols(line.text).join(" ").length;
		entries.set(result.owner, text);
	}
	return renderSummary();
}

/**
 * Removes from `summary`, which this extension built, the recall paths, symbols and excerpts that the current provider
 * may not be sent.
 */
export function removeWithheldText(context: PlanningContext, summary: string): string {
	const { transcript } = context.session;
	return summary.replace(RECALLABLE_TEXT, (text, placeholderId?: string, callId?: string) => {
		const id = placeholderId ?? callId ?? "";
		const owner = transcript.findPart(id)?.owner ?? transcript.findMessage(id);
		if (!owner || mayQuote(context, { id, owner })) return text;
		return placeholderId ? "(no longer available)" : "";
	});
}

/**
 * Whether the provider may be sent `indexedMessage` in a summary. Other extensions' messages are never copied there.
 */
function canSummarize(context: PlanningContext, indexedMessage: IndexedMessage): boolean {
	// A withheld message with `chars` > 0 has a replacement, which only pi's summariser receives.
	if (indexedMessage.isWithheld) return indexedMessage.chars === 0;
	if (indexedMessage.message.role === "system" || isExtensionMessage(indexedMessage)) return true;
	return (
		mayQuote(context, { id: indexedMessage.id, owner: indexedMessage }) &&
		!indexedMessage.parts.some((part) => part.kind !== "thinking" && isAltered(context, part.id))
	);
}

function isExtensionMessage({ message }: IndexedMessage): boolean {
	return message.role === "custom" && message.customType !== "branch_summary";
}

/** The entry for a message of the dialogue, if it needs one. */
function describeMessage(context: PlanningContext, indexedMessage: IndexedMessage): string[] {
	const { id, message, chars } = indexedMessage;
	if (message.role === "assistant") {
		const text = getText((message.content ?? []).filter((block) => block.type === "text"));
		return text.trim() ? [quoteVerbatim("Assistant", text)] : [];
	}
	if (message.role !== "user" && message.role !== "custom") return [];
	if (isExtensionMessage(indexedMessage)) {
		const isRecallable = mayRepeat(context, indexedMessage) && !isAltered(context, id);
		return isRecallable
			? [`- message from an extension → ${formatPlaceholder(`${formatCount(chars)} chars`, id)}`]
			: [];
	}
	const content = message.content ?? "";
	const imageCount = typeof content === "string" ? 0 : content.filter(({ type }) => type === "image").length;
	const quoted = quoteVerbatim(message.role === "user" ? "User" : "Summary of another branch", getText(content));
	return [imageCount > 0 ? `${quoted}\n${formatPlaceholder(pluralize(imageCount, "image"), id)}` : quoted];
}

/** Every question with its answer, and the calls of each plan tool since its last complete list, inclusive. */
function selectPlansAndAnswers({ session: { transcript } }: PlanningContext, results: OutputPart[]): OutputPart[] {
	const completedTools = new Set<string>();
	return results.toReversed().filter((result) => {
		const part = getContentPart(result);
		const role = transcript.roles.getRole(part);
		if (role !== "plan") return role === "answer";
		// A plan file can be read again, so it is quoted only as the agent wrote it.
		if (transcript.files.getShownFiles(part).length > 0 && part.kind === "output") return false;
		if (completedTools.has(result.tool) || result.isError) return false;
		const isWholeList = Object.values(result.input).some((value) => Array.isArray(value) && value.some(isContainer));
		if (isWholeList && !result.input.merge && part === result) completedTools.add(result.tool);
		return true;
	});
}

function quoteCall(result: OutputPart): string {
	const part = getContentPart(result);
	if (part.kind === "arguments") return quoteVerbatim(`- ${result.tool} ${result.input.path}`, getOriginalText(part));
	return quoteVerbatim(`- ${result.tool} ${JSON.stringify(result.input)} → result`, result.text);
}

/** Whether `result` would never be elided, so that its line is kept regardless of its age. */
function isProtected(context: PlanningContext, result: OutputPart): boolean {
	const { transcript, journal } = context.session;
	const part = getContentPart(result);
	const protection = getStaticProtection(part, context, "fold");
	if (part.supersededBy) return false;
	if (protection === "keepFiles" || journal.overrides.isPinned(part)) return true;
	const role = transcript.roles.getRole(part);
	return role === "instructions" || (role === "plan" && transcript.files.getShownFiles(part).length > 0);
}

/** A multi-line result is fenced, so that it cannot be mistaken for a message. */
function formatLine(line: { label: string; text: string }): string {
	return line.text.includes("\n") ? quoteVerbatim(`- ${line.label} → result`, line.text) : formatLogLine(line);
}

/** The `entries` in message order, with a count in place of each sequence of calls that have no entry. */
function listEntries(messages: IndexedMessage[], entries: ReadonlyMap<IndexedMessage, string>): string[] {
	const lines: string[] = [];
	let omittedCount = 0;
	const flushOmitted = (): void => {
		if (omittedCount > 0) lines.push(`- (${pluralize(omittedCount, "call")} not listed)`);
		omittedCount = 0;
	};
	for (const indexedMessage of messages) {
		const entry = entries.get(indexedMessage);
		if (entry === undefined) omittedCount += sumBy(indexedMessage.parts, ({ kind }) => Number(kind === "output"));
		else {
			flushOmitted();
			lines.push(entry);
		}
	}
	flushOmitted();
	return lines;
}

function listChangedFiles({ session: { transcript } }: PlanningContext, results: OutputPart[]): string[] {
	const paths = results.flatMap((result) => (result.isError ? [] : getChangedPaths(result)));
	const labels = paths.map((path) => describeCall({ tool: "", input: { path } }, transcript.files).text);
	const listedLabels = takeLastUnique(labels, MAX_CHANGED_FILES);
	const totalCount = new Set(labels).size;
	const omittedSuffix = totalCount > listedLabels.length ? ` and ${totalCount - listedLabels.length} earlier ones` : "";
	return totalCount > 0 ? [`Files changed: ${listedLabels.join(", ")}${omittedSuffix}`] : [];
}

/** The larger of two token estimates: by the session's characters per token, and by the Unicode scripts in `text`. */
function countTokens({ profile: { calibrator } }: PlanningContext, text: string): number {
	return Math.max(calibrator.toTokens(text.length), calibrator.toTokensByScript(measureText(text)));
}

interface SummaryBudget {
	maxTokens: number;
	maxLineTokens: number;
	/** Whether a summary of `tokens` costs no more than a model's, per turn until the next compaction. */
	isCheaperThanModel(tokens: number): boolean;
}

function getSummaryBudget(context: PlanningContext, firstKeptIndex: number): SummaryBudget {
	const { session, profile, piCompaction } = context;
	const { journal, transcript } = session;
	const { calibrator } = profile;
	const summarizedChars = journal.getSentChars(firstKeptIndex);
	// The compaction invalidates the cache, so a pass over the messages that it keeps is free.
	const keptCandidates = findDueCandidates(context, HIGH_PRESSURE).filter(
		({ fromIndex }) => fromIndex >= firstKeptIndex,
	);
	const keptTokens =
		calibrator.toTokens(journal.getSentChars() - summarizedChars) - sumCandidateTokens(keptCandidates, context);
	const contextWindow = getContextWindow(context);
	const maxRequestTokens = Math.min(getCompactionThreshold(profile.model.contextWindow, piCompaction), contextWindow);
	const freeTokens = Math.max(0, maxRequestTokens - getOverheadTokens(context) - keptTokens);
	// pi cannot compact again until `keepRecentTokens` of history follow the summary, so that much must always fit.
	const piKeptTokens = calibrator.toTokens(PI_CHARS_PER_TOKEN * piCompaction.keepRecentTokens);
	const fittingTokens = Math.min(
		TUNING.summary.maxFreeShare * freeTokens,
		(contextWindow - getOverheadTokens(context) - piKeptTokens) / 2,
	);

	const tokensPerTurn = calibrator.toTokens(transcript.getOffset(transcript.messages.length)) / (transcript.turn || 1);
	const getCostPerTurn = (summaryTokens: number, callCost: number): number => {
		const turnCount = Math.max(1, Math.min(transcript.turn, (freeTokens - summaryTokens) / tokensPerTurn));
		return (
			(callCost + getWriteCost(context, summaryTokens + keptTokens)) / turnCount + getReadCost(context, summaryTokens)
		);
	};
	const prompt = SUMMARY_PROMPT_TOKENS + calibrator.toTokens(summarizedChars);
	const modelSummaryTokens = estimateSummaryTokens(transcript, transcript.firstLiveIndex, firstKeptIndex);
	const modelCostPerTurn = getCostPerTurn(
		modelSummaryTokens,
		getRequestCost(getWeights(profile), COLD_CACHE, { prompt, output: modelSummaryTokens }),
	);
	return {
		maxTokens: Math.min(TUNING.summary.maxTokens, Math.max(DEFAULT_SUMMARY_TOKENS, fittingTokens)),
		maxLineTokens: Math.min(
			calibrator.toTokens(getLogBudgetChars(context)),
			Math.max(TUNING.summary.minLineTokens, TUNING.summary.linesFreeShare * freeTokens),
		),
		isCheaperThanModel: (tokens) => getCostPerTurn(tokens, 0) <= modelCostPerTurn,
	};
}
