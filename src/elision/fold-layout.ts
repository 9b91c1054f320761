// Groups folded turns into stretches, and selects each stretch's anchor: the turn whose first call is kept.

import type { PlanningContext } from "../planning-context.ts";
import type { ChangeSet } from "../policy.ts";
import { isFolding } from "../session/edit-kinds.ts";
import type { Edit } from "../session/journal-records.ts";
import type { IndexedMessage, MessagePart } from "../session/message-parts.ts";
import { sumBy } from "../utils/math.ts";

/** The content of an anchor's write or edit call is sent verbatim up to this length, and otherwise as a placeholder. */
const MAX_VERBATIM_ARGUMENT_CHARS = 400;

/** Splits `replies`, which are sorted by index, into stretches with no other message between their turns. */
export function groupAdjacentTurns(replies: IndexedMessage[]): IndexedMessage[][] {
	const stretches: IndexedMessage[][] = [];
	for (const reply of replies) {
		const stretch = stretches.at(-1);
		const previous = stretch?.at(-1);
		if (stretch && previous && previous.index + previous.results.length + 1 === reply.index) stretch.push(reply);
		else stretches.push([reply]);
	}
	return stretches;
}

/** The characters that `reply` keeps as the anchor of a stretch: its first call and its plain reasoning. */
export function getAnchorChars(reply: IndexedMessage): number {
	const call = reply.results[0]?.call;
	const argumentChars = Math.min(MAX_VERBATIM_ARGUMENT_CHARS, call?.written?.chars ?? 0);
	return (call?.chars ?? 0) + argumentChars + sumBy(getPlainReasoning(reply), ({ chars }) => chars);
}

/**
 * Returns `changes` with `opensLog` and `keepsCall` set once in each stretch. Stretches after the first changed message
 * are rewritten in any case, so adjacent ones are merged.
 */
export function layOutFolds({ session: { journal, transcript } }: PlanningContext, changes: ChangeSet): ChangeSet {
	const updatedChanges: ChangeSet = new Map(changes);
	const getEdit = (part: MessagePart): Edit | undefined =>
		(updatedChanges.has(part) ? updatedChanges : journal.edits).get(part);
	const changedLineParts = [...changes].flatMap(([part, edit]) => (edit?.kind === "line" ? part : []));
	if (changedLineParts.length === 0) return updatedChanges;
	const startIndex = journal.findLogStartIndex(journal.getFirstChangedIndex(changes, changedLineParts));
	const isFolded = ({ results, isWithheld }: IndexedMessage): boolean =>
		!isWithheld &&
		results.length > 0 &&
		results.every((result) => isFolding(getEdit(result)) && !result.owner.isWithheld);
	const setEdit = (part: MessagePart, edit: Edit | undefined): void => {
		if (edit === journal.edits.get(part)) updatedChanges.delete(part);
		else updatedChanges.set(part, edit);
	};

	for (const stretch of groupAdjacentTurns(transcript.messages.slice(startIndex).filter(isFolded))) {
		// A turn that an earlier pass folded is not eligible, since its reasoning would have to be restored.
		const eligibleReplies = stretch.filter(
			({ results: [firstResult] }) => firstResult && (changes.has(firstResult) || getEdit(firstResult)?.keepsCall),
		);
		const anchor = selectAnchor(eligibleReplies.length > 0 ? eligibleReplies : stretch);
		for (const reply of stretch) {
			const [firstResult] = reply.results;
			const lineEdit = firstResult && getEdit(firstResult);
			if (!firstResult || !lineEdit) continue;
			const { opensLog = false, keepsCall = false, ...baseEdit } = lineEdit;
			const flags = { ...(reply === stretch[0] && { opensLog: true }), ...(reply === anchor && { keepsCall: true }) };
			if (opensLog !== (reply === stretch[0]) || keepsCall !== (reply === anchor)) {
				setEdit(firstResult, { ...baseEdit, ...flags });
			}
			for (const part of getPlainReasoning(reply)) {
				const storedEdit = journal.edits.get(part);
				const hasDigest = storedEdit?.kind === "digest" && !storedEdit.isOutdated;
				if (reply === anchor) setEdit(part, hasDigest ? storedEdit : undefined);
				else if (getEdit(part)?.kind !== "foldedThinking")
					setEdit(part, { kind: "foldedThinking", id: part.id, text: "" });
			}
			const argumentsPart = firstResult.call?.written;
			if (argumentsPart && reply === anchor && argumentsPart.chars <= MAX_VERBATIM_ARGUMENT_CHARS)
				setEdit(argumentsPart, undefined);
			else if (argumentsPart && !getEdit(argumentsPart))
				setEdit(argumentsPart, { kind: "folded", id: argumentsPart.id, text: "" });
		}
	}
	return updatedChanges;
}

/** Selects the smallest of `replies`. Those with reasoning are preferred, since DeepSeek expects it with each call. */
export function selectAnchor(replies: IndexedMessage[]): IndexedMessage | undefined {
	const repliesWithReasoning = replies.filter((reply) => getPlainReasoning(reply).some(({ chars }) => chars > 0));
	let anchor: { reply: IndexedMessage; chars: number } | undefined;
	for (const reply of repliesWithReasoning.length > 0 ? repliesWithReasoning : replies) {
		const chars = getAnchorChars(reply);
		if (!anchor || chars <= anchor.chars) anchor = { reply, chars };
	}
	return anchor?.reply;
}

function getPlainReasoning({ parts }: IndexedMessage): MessagePart[] {
	return parts.filter((part) => part.kind === "thinking" && part.isPlain);
}
