import { type PlanningContext, refusesPasses } from "../planning-context.ts";
import type { ChangeSet } from "../policy.ts";
import { isFinal } from "../session/edit-kinds.ts";
import type { MessagePart } from "../session/message-parts.ts";
import type { Overrides } from "../session/user-overrides.ts";
import { findInvalidReasoning } from "../thinking/thinking-policies.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import { createStubEdit } from "./output-policies.ts";

const COMPACTED_REFUSAL = "a compaction has replaced it";

/** The reason why the user cannot drop `part`, or undefined if they can. */
export function getDropRefusal(part: MessagePart, context: PlanningContext): string | undefined {
	const { journal } = context.session;
	if (!context.config.enabled) return "the diet is off";
	if (!context.session.transcript.isLive(part)) return COMPACTED_REFUSAL;
	if (refusesPasses(context)) return "this model rejected an edited request; /context-diet now retries";
	if (part.kind === "thinking") return "reasoning blocks cannot be dropped individually";
	if (journal.altered.has(part.id)) return "another extension modifies it, so it could not be recalled safely";
	if (part.kind === "arguments" && !part.succeeded) return "its call has not succeeded";
	if (isFinal(journal.edits.get(part)) && !journal.overrides.isProtected(part)) return "it is already elided";
	return createStubEdit(part).text.length < part.chars ? undefined : "it is no longer than its stub would be";
}

/** The reason why the user cannot restore `part`, or undefined if they can. */
export function getRestoreRefusal(part: MessagePart, context: PlanningContext): string | undefined {
	if (!context.session.transcript.isLive(part)) return COMPACTED_REFUSAL;
	const isSigned = part.kind === "thinking" && !part.isPlain;
	return isSigned && context.session.journal.edits.has(part)
		? "signed reasoning blocks cannot be restored individually"
		: undefined;
}

/** The changes that the user has requested and no pass has applied yet. */
export function getOverrideChanges(
	context: PlanningContext,
	overrides: ReadOnly<Overrides> = context.session.journal.overrides,
): ChangeSet {
	const { journal, transcript } = context.session;
	if (overrides.isEmpty() || !context.config.enabled) return new Map();
	const changes: ChangeSet = new Map(overrides.pendingReverts);
	for (const part of overrides.pinnedFiles.size > 0 ? journal.edits.keys() : overrides.pinnedParts) {
		if (journal.edits.has(part) && overrides.isPinned(part)) changes.set(part, undefined);
	}
	for (const part of refusesPasses(context) ? [] : overrides.dropped.keys()) {
		if (part.kind !== "thinking" && !isFinal(journal.edits.get(part))) changes.set(part, createStubEdit(part));
	}
	for (const [part, edit] of [...changes]) {
		// A restored result unfolds its turn, whose reply is then sent with its plain reasoning.
		const replyParts = !edit && part.kind === "output" ? (part.call?.owner.parts ?? []) : [];
		for (const replyPart of replyParts) {
			if (journal.edits.get(replyPart)?.kind === "foldedThinking") changes.set(replyPart, undefined);
		}
	}
	// Reasoning that its model would reject cannot be restored.
	for (const part of findInvalidReasoning(context)) changes.delete(part);
	for (const [part, edit] of changes) {
		if (!transcript.isLive(part) || journal.altered.has(part.id) || edit === journal.edits.get(part))
			changes.delete(part);
	}
	return changes;
}
