import { predictCache } from "../cache/cache-context.ts";
import { planLimitPass } from "../compaction/limit-pass.ts";
import { planWindowPass, selectAfterCompaction } from "../compaction/window-pass.ts";
import { TUNING } from "../config/tuning.ts";
import {
	findDueCandidates,
	findImmediateCandidates,
	getNextRequestTokens,
	toChangeSet,
} from "../elision/candidates.ts";
import { getOverrideChanges } from "../elision/override-changes.ts";
import { getRequiredChanges, getRollbackChanges } from "../elision/required-changes.ts";
import { finalizeEdits } from "../elision/stub-builder.ts";
import { mayPassInRun, type PlanningContext, refusesPasses } from "../planning-context.ts";
import type { Candidate, ChangeSet } from "../policy.ts";
import type { Pass, PassReason } from "../session/journal-records.ts";
import type { MessagePart } from "../session/message-parts.ts";
import { createDropEdit, findInvalidReasoning } from "../thinking/thinking-policies.ts";
import { estimateCost } from "./cost-estimate.ts";
import { findPaybackStart, isProfitableDespiteSwitchBack } from "./payback.ts";

/** `edit` is the default, `hold` adds no edits, and `restore` reverts every edit. */
export type Intent = "edit" | "hold" | "restore";

export type WaitReason =
	"paused" | "refusing model" | "bound reasoning" | "nothing stale" | "warm cache" | "no payback" | "batching";

/** The candidates to apply before the next request and the reason, or the reason why none are applied. */
export type PassDecision =
	{ reason: PassReason; candidates: Candidate[] } | { reason: WaitReason; candidates?: undefined };

/** The pass to journal before a request, if any. Without one, the request extends the one before it. */
export function planPass(context: PlanningContext, intent: Intent): Pass | undefined {
	const partsToRestore = intent === "restore" && mayRewrite(context) ? findPartsToRestore(context) : [];
	if (partsToRestore.length > 0)
		return { type: "pass", reason: "off", edits: findInvalidReasoning(context, partsToRestore).map(createDropEdit) };
	const rollbackChanges = refusesPasses(context) ? getRollbackChanges(context) : undefined;
	if (rollbackChanges?.size) return createPassRecord(context, "refused", rollbackChanges);

	const decision = decidePass(context, intent);
	const isPaused = decision.reason === "paused";
	const overrideChanges: ChangeSet = isPaused || !mayRewrite(context) ? new Map() : getFittingOverrideChanges(context);
	const changes: ChangeSet = new Map([...getRequiredChanges(context), ...overrideChanges]);
	for (const [part, edit] of toChangeSet(
		isPaused ? [] : [...findImmediateCandidates(context), ...(decision.candidates ?? [])],
	))
		changes.set(part, edit);
	for (const part of findInvalidReasoning(context, changes.keys())) {
		if (!context.session.journal.edits.has(part)) changes.set(part, createDropEdit(part));
	}
	if (changes.size === 0) return undefined;
	const reason = decision.candidates?.length ? decision.reason : overrideChanges.size > 0 ? "user" : "upkeep";
	return createPassRecord(context, reason, finalizeEdits(context, changes));
}

/** The journal record of `changes`, with their cost estimate. */
export function createPassRecord(context: PlanningContext, reason: PassReason, changes: ChangeSet): Pass {
	const edits = [...changes.values()].filter((edit) => edit !== undefined);
	const restored = [...changes].flatMap(([part, edit]) => (edit ? [] : part.id));
	return {
		type: "pass",
		reason,
		edits,
		...(restored.length > 0 && { restored }),
		quote: estimateCost(context, changes),
	};
}

export function decidePass(context: PlanningContext, intent: Intent): PassDecision {
	const { session, config } = context;
	if (intent !== "edit") return { reason: "paused" };
	if (refusesPasses(context)) return { reason: "refusing model" };
	const limitPass = planLimitPass(context);
	if (limitPass) return limitPass;
	if (!mayRewrite(context)) return { reason: "bound reasoning" };
	const windowCandidates = planWindowPass(context);
	if (windowCandidates) return { reason: "window", candidates: windowCandidates };

	const { coldCause, discardedFromIndex, isUncached } = predictCache(context);
	const isPassRequested = session.journal.overrides.isPassRequested();
	const mayPass =
		coldCause || discardedFromIndex !== undefined || isUncached || isPassRequested || config.mode !== "cold";
	if (!mayPass) return { reason: "warm cache" };
	const dueCandidates = coldCause === "compaction" ? selectAfterCompaction(context) : findDueCandidates(context);
	if (dueCandidates.length === 0) return { reason: "nothing stale" };
	const risksSwitchBack = coldCause === "model change" && !isProfitableDespiteSwitchBack(context, dueCandidates);
	if (coldCause && !risksSwitchBack) return { reason: coldCause, candidates: dueCandidates };
	if (isPassRequested) return { reason: "now", candidates: dueCandidates };
	if (config.mode === "always") return { reason: "always", candidates: dueCandidates };
	if (risksSwitchBack) return { reason: "warm cache" };
	if (isUncached) {
		return session.cache.requestsSincePass < TUNING.cache.uncachedMissCount
			? { reason: "batching" }
			: { reason: "uncached", candidates: dueCandidates };
	}

	const freeFromIndex = discardedFromIndex ?? Number.POSITIVE_INFINITY;
	const fromIndex = Math.min(
		freeFromIndex,
		(config.mode === "payback" ? findPaybackStart(context, dueCandidates) : undefined) ?? freeFromIndex,
	);
	const candidates = selectCandidatesFrom(fromIndex, dueCandidates);
	if (candidates.length === 0) return { reason: config.mode === "payback" ? "no payback" : "warm cache" };
	return { reason: fromIndex < freeFromIndex ? "payback" : "discarded reasoning", candidates };
}

/** Whether the next request may differ from the previous one in more than its end. */
export function mayRewrite(context: PlanningContext): boolean {
	return mayPassInRun(context) || context.session.changes.hasPrompt;
}

/** The user's override changes. If they no longer fit the context window, only the drops are returned. */
function getFittingOverrideChanges(context: PlanningContext): ChangeSet {
	const changes = getOverrideChanges(context);
	const addedTokens = changes.size > 0 ? estimateCost(context, changes).tokens : 0;
	const fits =
		addedTokens <= 0 ||
		getNextRequestTokens(context) + addedTokens <= (context.profile.model.contextWindow || Number.POSITIVE_INFINITY);
	return fits ? changes : new Map([...changes].filter(([part]) => context.session.journal.overrides.dropped.has(part)));
}

/** The `candidates` at or after the message index `fromIndex`. Reasoning is dropped oldest first or not at all. */
function selectCandidatesFrom(fromIndex: number, candidates: Candidate[]): Candidate[] {
	const leavesGap = candidates.some((candidate) => candidate.fromIndex < fromIndex && candidate.isContiguous);
	return candidates.filter((candidate) => candidate.fromIndex >= fromIndex && !(leavesGap && candidate.isContiguous));
}

/** The edited parts to restore when the diet is turned off. Reasoning that its model would reject is not restored. */
function findPartsToRestore(context: PlanningContext): MessagePart[] {
	const { journal, transcript } = context.session;
	if (journal.edits.size === 0) return [];
	const invalidReasoning = new Set<MessagePart>(findInvalidReasoning(context));
	return [...journal.edits.keys()].filter((part) => transcript.isLive(part) && !invalidReasoning.has(part));
}
