// Changes that the next request requires, regardless of their cost.

import { isDeepStrictEqual } from "node:util";
import type { PlanningContext } from "../planning-context.ts";
import type { ChangeSet } from "../policy.ts";
import type { Edit } from "../session/journal-records.ts";
import { getContentPart, type MessagePart } from "../session/message-parts.ts";
import { mayQuote, mayRepeat } from "../session/visibility.ts";
import { findInvalidReasoning } from "../thinking/thinking-policies.ts";
import { buildPlaceholder } from "./line-builder.ts";
import { createStubEdit } from "./output-policies.ts";

/**
 * Replacements for the edits that may not be sent as stored: those of an earlier format, and those with text that
 * another extension may withhold from the current provider.
 */
export function getRequiredChanges(context: PlanningContext): ChangeSet {
	const { journal, transcript } = context.session;
	const changes: ChangeSet = new Map();
	if (!journal.hasOutdatedEdits && context.interceptors !== "downstream") return changes;
	journal.edits.forEach((edit, part) => {
		if (transcript.isLive(part) && !isSendable(context, part, edit))
			changes.set(part, getReplacement(context, part, edit));
	});
	for (const part of [...changes.keys()]) {
		const reply = part.kind === "output" ? part.call?.owner : undefined;
		if (!reply || mayRepeat(context, reply)) continue;
		// The turn is unfolded, so its reply is sent again.
		for (const replyPart of reply.parts) {
			if (journal.edits.get(replyPart)?.kind === "foldedThinking") changes.set(replyPart, undefined);
		}
	}
	return changes;
}

/** The changes that remove every edit which the current route has not yet accepted in a request. */
export function getRollbackChanges(context: PlanningContext): ChangeSet {
	const { journal, transcript, acceptedPassCounts } = context.session;
	const changes: ChangeSet = new Map();
	for (const previousEdits of journal.previousEdits.slice(acceptedPassCounts.get(context.profile) ?? 0).toReversed()) {
		for (const [part, edit] of previousEdits)
			changes.set(part, edit && isSendable(context, part, edit) ? edit : undefined);
	}
	// Reasoning that its model would reject cannot be restored.
	for (const part of changes.size > 0 ? findInvalidReasoning(context) : []) changes.delete(part);
	for (const [part, edit] of changes) {
		const currentEdit = journal.edits.get(part);
		if (!currentEdit || !transcript.isLive(part) || isDeepStrictEqual(edit, currentEdit)) changes.delete(part);
	}
	return changes;
}

function isSendable(context: PlanningContext, part: MessagePart, edit: Edit): boolean {
	// Among argument placeholders, only that of an edit call has changed its format.
	if (edit.isOutdated && (part.kind !== "arguments" || part.tool === "edit")) return false;
	if (context.interceptors !== "downstream" || part.kind === "thinking") return true;
	if (edit.kind !== "line" || part.kind !== "output") return !edit.hasExcerpt || mayQuote(context, part);
	return (
		mayRepeat(context, part.call?.owner ?? part.owner) && (!edit.hasExcerpt || mayQuote(context, getContentPart(part)))
	);
}

/** The replacement edit, without symbols or excerpt. `finalizeEdits` adds those that may be sent. */
function getReplacement(context: PlanningContext, part: MessagePart, { kind, id, text }: Edit): Edit | undefined {
	if (part.kind === "thinking") {
		return context.session.journal.isFolded(part.owner) ? { kind: "foldedThinking", id, text: "" } : undefined;
	}
	if (part.kind === "output" && kind === "line" && mayRepeat(context, part.call?.owner ?? part.owner)) {
		return { kind, id, text: text && buildPlaceholder(part) };
	}
	const stub = createStubEdit(part);
	return stub.text.length < part.chars ? stub : undefined;
}
