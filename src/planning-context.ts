import type { CacheContext } from "./cache/cache-context.ts";
import type { PiCompaction } from "./models/model-profiles.ts";
import type { VisibilityContext } from "./session/visibility.ts";
import type { Session } from "./session-reducer.ts";
import type { ReadOnly } from "./utils/read-only.ts";

export type SessionState = ReadOnly<Session>;

/** Everything that a planner may read. It does not change during a call. */
export interface PlanningContext extends CacheContext, VisibilityContext {
	readonly session: SessionState;
	readonly piCompaction: PiCompaction;

	/** Whether the settings, this pi and the other extensions allow a summary without a model. */
	readonly canBuildSummary: boolean;
	/** Set by a long forecast, which estimates the sizes of symbols and excerpts instead of building them. */
	readonly estimatesText?: boolean;
}

/** The model's context window in tokens, or the smaller size that its server has reported in an error. */
export function getContextWindow({ session, profile }: PlanningContext): number {
	const declared = profile.model.contextWindow;
	return Math.min(declared, session.contextSizes.get(profile) ?? declared);
}

/** Whether the model has refused a pass, or is about to be sent the request that tests this. */
export function refusesPasses({ session, profile }: PlanningContext): boolean {
	return session.journal.refusingModels.has(profile.key) || session.changes.rewrite?.reason === "refused";
}

export function isFoldingEnabled({ config }: PlanningContext): boolean {
	return config.folds && config.mode === "payback";
}

/** Where an edit invalidates the reasoning after it, only the aggressive preset passes before the next prompt. */
export function mayPassInRun({ profile, config }: PlanningContext): boolean {
	return !profile.rules.bindsReasoning || config.preset === "aggressive";
}

/** The mean number of turns from one prompt to the next if a pass must wait for one, and otherwise zero. */
export function getTurnsWithoutPass(context: PlanningContext): number {
	const { transcript, cache } = context.session;
	return mayPassInRun(context) ? 0 : transcript.turn / (cache.pauseMinutes.length + 1);
}
