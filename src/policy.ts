// The interface between the planner and the rules that choose what to edit.
import { TUNING } from "./config/tuning.ts";
import type { PlanningContext } from "./planning-context.ts";
import { getEditedChars, isFinal, isTrim, type KnownEdit } from "./session/edit-kinds.ts";
import type { Edit } from "./session/journal-records.ts";
import type { MessagePart, OutputPart } from "./session/message-parts.ts";

/** An edit that a pass could make now. */
export interface Candidate {
	part: MessagePart;
	edit: KnownEdit;
	/** The edits that must be made together with this one, as for the other parts of a folded turn. */
	linkedEdits?: ReadonlyMap<MessagePart, KnownEdit>;
	/** The index of the first message that the edit changes. */
	fromIndex: number;
	savedChars: number;
	/** The number of requests since the edit became due. */
	overdueTurns: number;
	/** See `PartRule.isContiguous`. */
	isContiguous?: true | undefined;
}

/** The edit that each part is to have. Undefined restores the part. */
export type ChangeSet = Map<MessagePart, Edit | undefined>;

/** The prices by which one planning call decides how long text is kept. See `elision/retention.ts`. */
export interface Retention {
	/** Set when tokens must be freed. It multiplies the price of keeping text. */
	readonly pressure: number | undefined;
	/** The idle turns after which a text of `chars` is no longer worth the `savedChars` that its removal saves. */
	getTextTurns(needRate: number, chars: number, savedChars: number): number;
	/** The same for a content of a log, which is never fetched again. */
	getLogTurns(needRate: number, chars: number): number;
}

export interface CandidateQuery {
	retention: Retention;
	/** The candidates of the policies that precede this one, by part. */
	selected: ReadonlyMap<MessagePart, Candidate>;
}

/** One reason to edit a request. A policy is stateless and only selects edits; `session/edit-kinds.ts` applies them. */
export interface Policy {
	findCandidates(context: PlanningContext, query: CandidateQuery): Candidate[];
	/** The index of the first message at or after `from` that the policy is likely to edit in a later pass. */
	findPendingIndex(context: PlanningContext, from: number, retention: Retention): number | undefined;
}

/** A policy that evaluates each part independently. */
export interface PartRule<Part extends MessagePart> {
	/** Whether the rule may ever edit `part`, under the current settings and model. */
	appliesTo(part: MessagePart, context: PlanningContext): part is Part;
	/** The number of requests since the edit became due: negative if not yet due, `NEVER_DUE` if `part` is protected. */
	getOverdueTurns(part: Part, context: PlanningContext, retention: Retention): number;
	createEdit(part: Part, context: PlanningContext): KnownEdit;
	/** Set if a part may be edited only together with all older parts of this rule, however little they save. */
	isContiguous?: true;
}

export const NEVER_DUE = Number.NEGATIVE_INFINITY;

/** A policy that applies `rule` to each part that has no final edit. It respects pins and other extensions' changes. */
export function createPartPolicy<Part extends MessagePart>(rule: PartRule<Part>): Policy {
	return {
		findCandidates(context, { retention, selected }) {
			const { journal } = context.session;
			const { overrides } = journal;
			const hasOverrides = !overrides.isEmpty();
			const candidates: Candidate[] = [];
			for (const part of journal.getOpenParts()) {
				if (!rule.appliesTo(part, context)) continue;
				const isHeld =
					hasOverrides && (retention.pressure === undefined ? overrides.isProtected(part) : overrides.isPinned(part));
				if (isHeld && rule.isContiguous) break;
				if (isHeld || selected.has(part)) continue;
				const overdueTurns = rule.getOverdueTurns(part, context, retention);
				const candidate = overdueTurns >= 0 && createCandidate(rule, part, context, overdueTurns);
				if (candidate) candidates.push(candidate);
			}
			return candidates;
		},
		findPendingIndex(context, from, retention) {
			const { journal } = context.session;
			const hasPendingEdit = (part: MessagePart): boolean =>
				part.owner.index >= from &&
				rule.appliesTo(part, context) &&
				!journal.overrides.isProtected(part) &&
				rule.getOverdueTurns(part, context, retention) !== NEVER_DUE &&
				createCandidate(rule, part, context, 0) !== undefined;
			return journal.getOpenParts().find(hasPendingEdit)?.owner.index;
		},
	};
}

/** Undefined if the edit would save nothing, or would trim a part again. */
export function createCandidate<Part extends MessagePart>(
	rule: PartRule<Part>,
	part: Part,
	context: PlanningContext,
	overdueTurns: number,
): Candidate | undefined {
	const { journal } = context.session;
	const edit = rule.createEdit(part, context);
	if (isTrim(edit) && journal.edits.has(part)) return undefined;
	const removedChars = part.chars - journal.getSavedChars(part) - getEditedChars(part, edit);
	const savedChars =
		removedChars - (isFinal(edit) && part.kind !== "thinking" ? estimatePreviewChars(removedChars) : 0);
	const { isContiguous } = rule;
	if (savedChars <= 0 && !isContiguous) return undefined;
	return { part, edit, fromIndex: part.owner.index, savedChars, overdueTurns, isContiguous };
}

/** The approximate length of the symbols and the excerpt for a part of `chars`. The exact text is built only for a pass. */
export function estimatePreviewChars(chars: number): number {
	return Math.min(TUNING.symbols.estimatedMaxChars, Math.round(TUNING.symbols.estimatedShare * chars));
}

/** The approximate length of the call in the log line of `result`. */
export function estimateLabelChars(result: OutputPart): number {
	return Math.min(TUNING.symbols.estimatedLabelChars, result.call?.chars ?? 0);
}
