// Gives the edits of a pass their final text: symbols, excerpts and log lines.

import { TUNING } from "../config/tuning.ts";
import type { PlanningContext } from "../planning-context.ts";
import { type ChangeSet, estimateLabelChars, estimatePreviewChars } from "../policy.ts";
import { getLineChars, isFinal } from "../session/edit-kinds.ts";
import type { Edit } from "../session/journal-records.ts";
import { type ArgumentsPart, getPath, type MessagePart, type OutputPart } from "../session/message-parts.ts";
import { addSymbols, omitImitatedPlaceholders } from "../session/placeholders.ts";
import { getCallLines } from "../session/usage-index.ts";
import { mayQuote } from "../session/visibility.ts";
import { collectStrings } from "../utils/objects.ts";
import { layOutFolds } from "./fold-layout.ts";
import { buildLine } from "./line-builder.ts";
import { getLogBudgetChars, getLogLifetimes, trimLogLines } from "./log-retention.ts";
import { describeCount, getChangeExcerpt, getStubExcerpt, isEmptySearch } from "./outcome.ts";
import { createRetention } from "./retention.ts";
import { buildStubText } from "./stub-text.ts";
import { SymbolDeduplicator } from "./symbol-deduplicator.ts";
import { extractCallSymbols, extractSymbols } from "./symbols.ts";

/** A pass builds at most this many budgets of log text, so that its time does not grow with the backlog. */
const MAX_BUILT_BUDGETS = 4;

/** `changes` with their final text, and with no more new lines than a log's budget holds. */
export function finalizeEdits(
	context: PlanningContext,
	changes: ChangeSet,
	overrides = context.session.journal.overrides,
): ChangeSet {
	const finalized: ChangeSet = new Map(changes);
	const newEdits = [...changes].filter(([part, edit]) => isFinal(edit) && overrides.pendingReverts.get(part) !== edit);
	if (newEdits.length === 0) return finalized;
	const isBare = (edit: Edit | undefined): edit is Edit => Boolean(edit?.text) && edit?.label === undefined;
	const addText = context.estimatesText ? addEstimatedText : createTextBuilder(context, changes);
	const budgetChars = getLogBudgetChars(context);
	const lines = new Map<MessagePart, Edit>();
	let builtChars = 0;

	// Newest first, since a symbol is most useful beside the latest version of its file.
	for (const [part, edit] of newEdits.sort(([a], [b]) => b.owner.index - a.owner.index)) {
		if (part.kind === "thinking" || !isBare(edit)) continue;
		const isLine = edit.kind === "line";
		const final = isLine && builtChars > MAX_BUILT_BUDGETS * budgetChars ? { ...edit, text: "" } : addText(part, edit);
		finalized.set(part, final);
		if (!isLine) continue;
		builtChars += getLineChars(final);
		lines.set(part, final);
	}
	const lifetimes = getLogLifetimes(context, createRetention(context));
	for (const [part, line] of trimLogLines(lines, context, lifetimes, budgetChars))
		finalized.set(part, line.buildEdit());
	return newEdits.some(([, edit]) => edit?.kind === "line") ? layOutFolds(context, finalized) : finalized;
}

/** Returns a function that adds symbols and excerpts to the edits of `changes`, each symbol once in the request. */
function createTextBuilder(
	context: PlanningContext,
	changes: ChangeSet,
): (part: OutputPart | ArgumentsPart, edit: Edit) => Edit {
	const { journal, transcript } = context.session;
	const keptEdits: Edit[] = [];
	journal.edits.forEach((stored, part) => {
		const edit = changes.has(part) ? changes.get(part) : stored;
		if (edit?.hasExcerpt && transcript.isLive(part)) keptEdits.push(edit);
	});
	const deduplicator = new SymbolDeduplicator(transcript, keptEdits);
	const maxSymbolChars = TUNING.symbols.maxLogShare * getLogBudgetChars(context);
	return (part, edit) => {
		if (edit.kind !== "line" || part.kind !== "output") return addStubPreview(context, part, edit, deduplicator);
		const line = buildLine(context, part, { deduplicator, maxSymbolChars, allowsVerbatim: true });
		const repeatedLines = line.hasExcerpt && selectRepeatedLines(context, part, line.label, deduplicator);
		return { ...edit, ...line, ...(repeatedLines && { repeatedLines }) };
	};
}

/** Pads `edit` to the typical size of its final text. */
function addEstimatedText(part: OutputPart | ArgumentsPart, edit: Edit): Edit {
	const text = edit.text + " ".repeat(estimatePreviewChars(part.chars));
	if (edit.kind !== "line" || part.kind !== "output") return { ...edit, text };
	const label = " ".repeat(estimateLabelChars(part));
	return { ...edit, label, text, callSymbols: " ".repeat(TUNING.symbols.estimatedCallChars) };
}

/** The part of a long script or write that is likely to be used again: its lines that another call had too. */
function selectRepeatedLines(
	{ session: { transcript } }: PlanningContext,
	result: OutputPart,
	label: string,
	deduplicator: SymbolDeduplicator,
): string {
	const lines = getCallLines(result).filter((line) => transcript.usage.isRepeated(line) && !label.includes(line));
	if (lines.length === 0) return "";
	// The index shortens long lines and strips prefixes, and the model must not mistake those for the original.
	const originalLines = new Set(
		collectStrings(result.input).flatMap((text) => text.split("\n").map((line) => line.trim())),
	);
	const exactLines = lines.filter((line) => originalLines.has(line) && omitImitatedPlaceholders(line) === line);
	return deduplicator.selectLines(exactLines.slice(0, TUNING.log.maxRepeatedLines)).join("\n");
}

function addStubPreview(
	context: PlanningContext,
	part: OutputPart | ArgumentsPart,
	edit: Edit,
	deduplicator: SymbolDeduplicator,
): Edit {
	if (part.supersededBy || !mayQuote(context, part)) return edit;
	const isOutput = part.kind === "output";
	const lines = isOutput ? getStubExcerpt(part, context.config) : [];
	const excerpt = lines.map((line) => `\n${line}`).join("");
	const { files } = context.session.transcript;
	const symbols = isOutput ? (isEmptySearch(part) ? [] : extractSymbols(part, files)) : extractCallSymbols(part, files);
	const maxChars = Math.min(TUNING.symbols.maxChars, TUNING.symbols.maxShare * part.chars);
	const change = isOutput ? undefined : getChangeExcerpt(part);
	const visibleText = `${getPath(part) ?? ""}\n${change ?? excerpt}`;
	const placeholder = buildStubText(part, describeCount(part));
	const listed = deduplicator.selectSymbols(
		symbols.filter((symbol) => !visibleText.includes(symbol)),
		maxChars,
		"output",
	);
	const text = addSymbols(placeholder, listed) + (change ? ` ${change}` : excerpt);
	return text.length < part.chars && text !== edit.text ? { ...edit, text, hasExcerpt: true } : edit;
}
