// Collects the candidates of all policies.

import { getRequestTokens } from "../cache/cache-context.ts";
import type { PlanningContext } from "../planning-context.ts";
import { refusesPasses } from "../planning-context.ts";
import type { Candidate, ChangeSet, Policy } from "../policy.ts";
import { createCandidate, createPartPolicy } from "../policy.ts";
import { isFolding } from "../session/edit-kinds.ts";
import type { MessagePart } from "../session/message-parts.ts";
import { DIGEST_RULE, THINKING_DROP_RULE } from "../thinking/thinking-policies.ts";
import { sumBy } from "../utils/math.ts";
import { FINISHED_REASONING_RULE, FOLD_POLICY } from "./fold-policy.ts";
import { OVERSIZE_OUTPUT_RULE, STALE_TEXT_RULE } from "./output-policies.ts";
import { createRetention } from "./retention.ts";

/**
 * If two policies select one part, the earlier has precedence. The fold policy is last, and replaces the others' edits
 * in the turns that it folds.
 */
const POLICIES: Policy[] = [
	createPartPolicy(STALE_TEXT_RULE),
	createPartPolicy(OVERSIZE_OUTPUT_RULE),
	createPartPolicy(DIGEST_RULE),
	createPartPolicy(THINKING_DROP_RULE),
	createPartPolicy(FINISHED_REASONING_RULE),
	FOLD_POLICY,
];

/** The candidates that are due now, oldest first. `pressure` shortens retention, in order to free tokens. */
export function findDueCandidates(context: PlanningContext, pressure?: number): Candidate[] {
	const retention = createRetention(context, pressure);
	const selected = new Map<MessagePart, Candidate>();
	const dueCandidates = POLICIES.flatMap((policy) => {
		const candidates = policy.findCandidates(context, { retention, selected });
		for (const candidate of candidates) selected.set(candidate.part, candidate);
		return candidates;
	});
	return dueCandidates.sort((a, b) => a.fromIndex - b.fromIndex);
}

/** The trims of results that no request has included yet. They invalidate no cache, so they do not wait for a pass. */
export function findImmediateCandidates(context: PlanningContext): Candidate[] {
	if (!context.config.enabled || refusesPasses(context)) return [];
	const { transcript, journal } = context.session;
	return transcript.messages
		.slice(Math.max(transcript.lastReplyIndex + 1, transcript.firstLiveIndex))
		.flatMap(({ isWithheld, parts }) => (isWithheld ? [] : parts))
		.filter((part) => !journal.edits.has(part) && !journal.altered.has(part.id) && !journal.overrides.isProtected(part))
		.filter((part) => OVERSIZE_OUTPUT_RULE.appliesTo(part, context))
		.flatMap((part) => createCandidate(OVERSIZE_OUTPUT_RULE, part, context, 0) ?? []);
}

/** Maps each part to its edit in `candidates`. If a part has two edits, the fold's has precedence. */
export function toChangeSet(candidates: Candidate[]): ChangeSet {
	const changes: ChangeSet = new Map();
	for (const candidate of candidates) {
		for (const [part, edit] of [[candidate.part, candidate.edit] as const, ...(candidate.linkedEdits ?? [])]) {
			if (!isFolding(changes.get(part)) && changes.get(part)?.text !== "") changes.set(part, edit);
		}
	}
	return changes;
}

/** The index of the first message at or after `fromIndex` that a later pass is likely to edit, or the message count. */
export function findFirstPendingIndex(context: PlanningContext, fromIndex: number): number {
	const messageCount = context.session.transcript.messages.length;
	const retention = createRetention(context);
	return Math.min(...POLICIES.map((policy) => policy.findPendingIndex(context, fromIndex, retention) ?? messageCount));
}

export function sumCandidateTokens(candidates: Pick<Candidate, "savedChars">[], { profile }: PlanningContext): number {
	return profile.calibrator.toTokens(sumBy(candidates, ({ savedChars }) => savedChars));
}

/** The size of the next request in tokens, after the trims that need no pass. */
export function getNextRequestTokens(context: PlanningContext): number {
	return getRequestTokens(context) - sumCandidateTokens(findImmediateCandidates(context), context);
}
