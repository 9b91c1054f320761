import type { PlanningContext } from "../planning-context.ts";
import type { PartRule } from "../policy.ts";
import type { KnownEdit } from "../session/edit-kinds.ts";
import { findEarliest, isBefore, type MessagePart, type ThinkingPart } from "../session/message-parts.ts";

/** Replaces a reasoning block with its finished digest. */
export const DIGEST_RULE: PartRule<ThinkingPart> = {
	appliesTo: (part, { session, config, profile }): part is ThinkingPart =>
		config.thinking &&
		part.kind === "thinking" &&
		part.author === profile &&
		Boolean(session.journal.digests.get(part)),
	getOverdueTurns: (part, context) => countOverdueTurns(getFirstKeptIndex(context), part.owner.index, context),
	createEdit: (part, { session }) => ({ kind: "digest", id: part.id, text: session.journal.digests.get(part) ?? "" }),
};

/** With `thinkingDrop`, signed reasoning of earlier runs is dropped, oldest first and without a gap. */
export const THINKING_DROP_RULE: PartRule<ThinkingPart> = {
	isContiguous: true,
	appliesTo: (part, context): part is ThinkingPart => context.config.thinkingDrop && isDroppable(part, context),
	getOverdueTurns(part, context) {
		const firstKeptIndex = Math.min(getFirstKeptIndex(context), context.session.transcript.runStartIndex);
		return countOverdueTurns(firstKeptIndex, part.owner.index, context);
	},
	createEdit: createDropEdit,
};

/** Whether `part` is signed reasoning of the current model, which its provider bills again. */
export function isDroppable(part: MessagePart, { profile }: PlanningContext): boolean {
	return part.kind === "thinking" && !part.isPlain && part.author === profile && profile.rules.billsOldReasoning;
}

/** Whether a block is among the last `thinkingKeep`, or is the last signed block, which the run requires. */
export function isRecentReasoning({ owner }: MessagePart, context: PlanningContext): boolean {
	return owner.index >= getFirstKeptIndex(context) || owner === context.session.transcript.lastSignedReply;
}

/** The blocks that are worth a digest and have not been tried, oldest first. */
export function findBlocksToDigest(context: PlanningContext): ThinkingPart[] {
	const { session, profile, config } = context;
	const firstKeptIndex = getFirstKeptIndex(context);
	return session.transcript.thinkingParts.filter(
		(part) =>
			part.isPlain &&
			part.author === profile &&
			part.owner.index < firstKeptIndex &&
			session.transcript.isLive(part) &&
			profile.calibrator.toTokens(part.chars) >= config.thinkingMinTokens &&
			!session.journal.altered.has(part.id) &&
			!session.journal.digests.has(part),
	);
}

/**
 * The signed blocks that their model would reject: those that an earlier rewrite has invalidated, and those after the
 * first of `changedParts`. The blocks before that stay valid and cached.
 */
export function findInvalidReasoning(
	{ session, profile }: PlanningContext,
	changedParts: Iterable<MessagePart> = [],
): ThinkingPart[] {
	const { transcript, journal, changes } = session;
	// With thinking off, pi does not ask Claude to drop stale blocks.
	const isThinkingOff = changes.thinkingLevel === "off";
	const rejectsInvalidReasoning = (author: ThinkingPart["author"]): boolean =>
		author.rules.rejectsStaleReasoning || (isThinkingOff && author === profile && author.rules.bindsReasoning);
	if (!transcript.models.getAll().some(rejectsInvalidReasoning)) return [];
	const signedParts = transcript.thinkingParts.filter(
		(part) => !part.isPlain && rejectsInvalidReasoning(part.author) && transcript.isLive(part),
	);
	// Dropping a block is a change too.
	const pendingDrops = signedParts.filter((part) => journal.isInvalid(part) && !journal.edits.has(part));
	const firstChangedPart = findEarliest([...changedParts, ...pendingDrops]);
	return signedParts.filter(
		(part) => journal.isInvalid(part) || (firstChangedPart !== undefined && !isBefore(part, firstChangedPart)),
	);
}

export function createDropEdit(part: ThinkingPart): KnownEdit {
	return { kind: "drop", id: part.id, text: "" };
}

/** The message index of the oldest block among the last `thinkingKeep`. */
function getFirstKeptIndex({ session, config }: PlanningContext): number {
	const { thinkingParts, messages } = session.transcript;
	return config.thinkingKeep === 0 ? messages.length : (thinkingParts.at(-config.thinkingKeep)?.owner.index ?? 0);
}

/**
 * The approximate number of requests for which the message at `index` has preceded the kept blocks: the turns from it
 * to `firstKeptIndex`. It is -1 if the message is kept.
 */
function countOverdueTurns(firstKeptIndex: number, index: number, { session }: PlanningContext): number {
	const { messages, turn } = session.transcript;
	return index < firstKeptIndex ? (messages[firstKeptIndex]?.turn ?? turn) - (messages[index]?.turn ?? 0) : -1;
}
