// Selects the turns that are old enough to fold, and creates their edits.

import { TUNING } from "../config/tuning.ts";
import { isFoldingEnabled, type PlanningContext } from "../planning-context.ts";
import type { Candidate, CandidateQuery, PartRule, Policy, Retention } from "../policy.ts";
import { estimateLabelChars, estimatePreviewChars, NEVER_DUE } from "../policy.ts";
import { getEditedChars, isFinal, type KnownEdit } from "../session/edit-kinds.ts";
import type { ThinkingPart } from "../session/message-parts.ts";
import { getTurnParts, type IndexedMessage, isBound, type MessagePart } from "../session/message-parts.ts";
import { mayRepeat } from "../session/visibility.ts";
import { createDropEdit, isDroppable, isRecentReasoning } from "../thinking/thinking-policies.ts";
import { sumBy } from "../utils/math.ts";
import { getAnchorChars, groupAdjacentTurns, selectAnchor } from "./fold-layout.ts";
import { buildPlaceholder } from "./line-builder.ts";
import { findLogCandidates } from "./log-retention.ts";
import { getDynamicProtection, getStaticProtection, isWorthKeeping } from "./protections.ts";
import { getFoldOverdueTurns, getRemainingTextTurns, getRemainingTurns } from "./retention.ts";

/** Folds the turns whose parts are all stale, and shrinks the logs as they age. */
export const FOLD_POLICY: Policy = {
	findCandidates: (context, query) =>
		isFoldingEnabled(context)
			? [...findLogCandidates(context, query.retention), ...findFoldableTurns(context, query)]
			: [],
	findPendingIndex(context, fromIndex) {
		if (!isFoldingEnabled(context)) return undefined;
		const { journal } = context.session;
		const isKept = (part: MessagePart): boolean => journal.overrides.isProtected(part) || isProtected(part, context);
		const isPending = (reply: IndexedMessage): boolean =>
			reply.index >= fromIndex && mayFold(reply, context) && !getTurnParts(reply).some(isKept);
		return journal.getUnfoldedReplies().find(isPending)?.index;
	},
};

/**
 * Drops the signed reasoning of a finished run before its turn is folded, which a part in use can delay for a long
 * time. Bound reasoning needs no rule, since any edit before it invalidates it.
 */
export const FINISHED_REASONING_RULE: PartRule<ThinkingPart> = {
	appliesTo: (part, context): part is ThinkingPart =>
		isFoldingEnabled(context) && isDroppable(part, context) && !isBound(part),
	getOverdueTurns(part, context, retention) {
		const isFinished = part.owner.index < context.session.transcript.runStartIndex && !isRecentReasoning(part, context);
		return isFinished ? getFoldOverdueTurns(part.owner, context, retention) : -1;
	},
	createEdit: createDropEdit,
};

function findFoldableTurns(context: PlanningContext, { selected, retention }: CandidateQuery): Candidate[] {
	const { journal } = context.session;
	const candidatesByReply = new Map<IndexedMessage, Candidate>();
	for (const reply of journal.getUnfoldedReplies()) {
		const ageOverdueTurns = getFoldOverdueTurns(reply, context, retention);
		if (ageOverdueTurns < 0) break;
		// A log moves the calls into a result, which an extension that redacts calls would not inspect.
		if (!mayRepeat(context, reply) || !mayFold(reply, context)) continue;
		const overdueTurns = Math.min(ageOverdueTurns, getTurnOverdueTurns(reply, context, retention));
		if (overdueTurns < 0) continue;
		const edits = createFoldEdits(reply, context);
		const [firstEdit, ...linkedEdits] = edits;
		if (!firstEdit) continue;
		// A pass invalidates bound reasoning in any case.
		const savedChars = sumBy(edits, ([part, edit]) =>
			isBound(part)
				? 0
				: part.chars -
					journal.getSavedChars(part) -
					(selected.get(part)?.savedChars ?? 0) -
					estimateFoldedChars(part, edit),
		);
		const [part, edit] = firstEdit;
		candidatesByReply.set(reply, {
			part,
			edit,
			linkedEdits: new Map(linkedEdits),
			fromIndex: reply.index,
			savedChars: Math.max(0, savedChars),
			overdueTurns,
		});
	}
	for (const stretch of groupAdjacentTurns([...candidatesByReply.keys()].filter(({ results }) => results.length > 0))) {
		const anchor = selectAnchor(stretch);
		const candidate = anchor && candidatesByReply.get(anchor);
		if (candidate) candidate.savedChars = Math.max(0, candidate.savedChars - getAnchorChars(anchor));
	}
	return [...candidatesByReply.values()];
}

/**
 * A failed call's arguments cannot get a placeholder, which the model would mistake for the attempted content. They can
 * be folded, since the log line states the failure.
 */
function isProtected(part: MessagePart, context: PlanningContext): boolean {
	const protection = part.kind !== "thinking" && getDynamicProtection(part, context);
	return !!protection && protection !== "not written";
}

function estimateFoldedChars(part: MessagePart, edit: KnownEdit): number {
	const labelChars = part.kind === "output" ? estimateLabelChars(part) : 0;
	return getEditedChars(part, edit) + labelChars + (part.kind === "thinking" ? 0 : estimatePreviewChars(part.chars));
}

/** For how many requests every text of the turn of `reply` has been stale. Negative if one of them must stay. */
function getTurnOverdueTurns(reply: IndexedMessage, context: PlanningContext, retention: Retention): number {
	const { session, config } = context;
	const { journal, transcript } = session;
	const parts = getTurnParts(reply);
	if (parts.some((part) => mustStayUnfolded(part, context, retention))) return NEVER_DUE;
	// A text that keeps its turn unfolded also keeps the turn's reasoning and splits a log, which adds to its price.
	const extraChars =
		TUNING.log.splitChars +
		sumBy(reply.parts, (part) =>
			part.kind === "thinking" && !isBound(part) && !journal.edits.has(part) ? part.chars : 0,
		);
	let remainingTurns = Number.NEGATIVE_INFINITY;
	for (const part of parts) {
		if (part.kind === "thinking" || journal.overrides.dropped.has(part)) continue;
		const script = part.kind === "output" && config.keepTurns === "auto" && transcript.usage.getScript(part);
		if (script)
			remainingTurns = Math.max(remainingTurns, getRemainingTextTurns(script, context, retention, extraChars));
		if (part.supersededBy || isFinal(journal.edits.get(part))) continue;
		remainingTurns = Math.max(remainingTurns, getRemainingTurns(part, context, retention, extraChars));
	}
	return -remainingTurns;
}

function mustStayUnfolded(part: MessagePart, context: PlanningContext, { pressure }: Retention): boolean {
	const { journal, transcript } = context.session;
	if (journal.overrides.isProtected(part) || journal.altered.has(part.id)) return true;
	// Under pressure, reasoning is removed with its turn, as it would be in a compaction.
	if (part.kind === "thinking")
		return pressure === undefined ? isRecentReasoning(part, context) : part.owner === transcript.lastSignedReply;
	return !journal.overrides.dropped.has(part) && (isProtected(part, context) || isWorthKeeping(part, context));
}

/** Moves calls and results into the log. Signed reasoning that is billed again is dropped even if `reply` is kept. */
function createFoldEdits(reply: IndexedMessage, context: PlanningContext): [MessagePart, KnownEdit][] {
	const { edits } = context.session.journal;
	return getTurnParts(reply).flatMap((part): [MessagePart, KnownEdit][] => {
		const { id } = part;
		if (part.kind === "output") return [[part, { kind: "line", id, text: buildPlaceholder(part) }]];
		if (part.kind === "arguments") return [[part, { kind: "folded", id, text: "" }]];
		if (edits.get(part)?.text === "") return [];
		if (part.isPlain) return reply.results.length > 0 ? [[part, { kind: "foldedThinking", id, text: "" }]] : [];
		return part.author.rules.billsOldReasoning ? [[part, createDropEdit(part)]] : [];
	});
}

/**
 * Whether the turn of `reply` can ever be folded: every call has a result, and no setting protects any of its parts.
 */
function mayFold(reply: IndexedMessage, context: PlanningContext): boolean {
	const { message, results, index } = reply;
	// The last reply may still be waiting for results.
	if (message.role !== "assistant" || index >= context.session.transcript.lastReplyIndex) return false;
	const callCount = sumBy(message.content ?? [], ({ type }) => Number(type === "toolCall"));
	const isKept = (part: MessagePart): boolean =>
		part.owner.isWithheld || (part.kind !== "thinking" && getStaticProtection(part, context, "fold") !== undefined);
	return (
		callCount === results.length &&
		!getTurnParts(reply).some(isKept) &&
		(results.length > 0 || createFoldEdits(reply, context).length > 0)
	);
}
