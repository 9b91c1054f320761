// The reasons why an output or an argument is not elided, regardless of its age.

import { getRequestTokens } from "../cache/cache-context.ts";
import { getReadCost, getRefetchCost } from "../cache/session-costs.ts";
import type { PlanningContext } from "../planning-context.ts";
import { type ArgumentsPart, getCalls, type OutputPart } from "../session/message-parts.ts";
import type { Role } from "../session/part-roles.ts";
import { matchesName } from "../utils/glob.ts";

/** A failed result longer than this is a log rather than a message. */
const MAX_ERROR_MESSAGE_CHARS = 4000;

type StaticProtection =
	"recall" | "small" | "neverElide" | "keepFiles" | "elideArgs" | "image" | "short failure" | "re-fetched twice";
type DynamicProtection = Role | "not run again" | "not written" | "note copied";
export type Protection = StaticProtection | DynamicProtection | "often re-fetched";

/** A protection that holds until the settings change. A part that is too short for a stub can still be folded. */
export function getStaticProtection(
	part: OutputPart | ArgumentsPart,
	context: PlanningContext,
	operation: "pass" | "fold" = "pass",
): StaticProtection | undefined {
	const { config, session } = context;
	if (part.chars < config.minChars && operation === "pass") return "small";
	if (session.journal.recalled.has(part)) return "recall";
	const matchesCalledTool = (glob: string): boolean => getCalls(part).some(({ tool }) => matchesName(tool, glob));
	if (config.neverElide.some(matchesCalledTool)) return "neverElide";
	if (part.kind === "arguments") return config.elideArgs ? undefined : "elideArgs";
	if (session.transcript.files.showsMatchingFile(part, config.keepFiles)) return "keepFiles";
	if (part.hasImages && !(config.elideImages === "auto" ? config.preset === "aggressive" : config.elideImages))
		return "image";
	if (part.isError && config.keepErrors && part.chars <= MAX_ERROR_MESSAGE_CHARS && operation === "pass")
		return "short failure";
	return session.recovery.isRefetchedTwice(part) ? "re-fetched twice" : undefined;
}

/** A protection that later messages can begin or end. */
export function getDynamicProtection(
	part: OutputPart | ArgumentsPart,
	{ config, session }: PlanningContext,
): DynamicProtection | undefined {
	const role = session.transcript.roles.getRole(part);
	if (role) return role;
	if (part.kind === "arguments") {
		return !part.succeeded ? "not written" : session.recovery.hasCopiedPlaceholder ? "note copied" : undefined;
	}
	return part.isError && config.keepErrors && config.keepTurns !== "auto" && !part.wasRunAgain
		? "not run again"
		: undefined;
}

/** Whether a burst of re-fetches has suspended elision, so that no part becomes stale until the window is full. */
export function isElisionSuspended({ session, config }: PlanningContext): boolean {
	return config.autoProtect && session.recovery.isInBurst;
}

/** Whether the recent re-fetch rate of its tool is so high that eliding `part` would cost more than it saves. */
export function isWorthKeeping(part: OutputPart | ArgumentsPart, context: PlanningContext): boolean {
	const { session, profile, config } = context;
	if (isElisionSuspended(context)) return true;
	const refetchRate = config.autoProtect ? session.recovery.getRecentRate(part.tool) : 0;
	if (refetchRate <= config.recoveryThreshold) return false;
	const tokens = profile.calibrator.toTokens(part.chars);
	return (
		refetchRate * getRefetchCost(context, getRequestTokens(context), 1, tokens) >
		config.expectedTurns * getReadCost(context, tokens)
	);
}

/** The tools whose recent re-fetch rate exceeds `recoveryThreshold`. */
export function getProtectedTools({ session, config }: PlanningContext): string[] {
	return config.autoProtect ? session.recovery.getToolsAbove(config.recoveryThreshold) : [];
}
