import { getNextRequestTokens } from "../../elision/candidates.ts";
import { getOverrideChanges } from "../../elision/override-changes.ts";
import { finalizeEdits } from "../../elision/stub-builder.ts";
import { estimateCost, getMaxRequestTokens } from "../../planning/cost-estimate.ts";
import { mayRewrite } from "../../planning/elision-planner.ts";
import type { PlanningContext } from "../../planning-context.ts";
import type { ChangeSet } from "../../policy.ts";
import type { Override } from "../../session/journal-records.ts";
import type { MessagePart } from "../../session/message-parts.ts";
import { formatCount, pluralize } from "../../utils/format.ts";
import { DEFAULT_WIDTH } from "../../utils/layout.ts";
import { sumBy } from "../../utils/math.ts";
import { toSingleLine } from "../../utils/text.ts";
import { getPartLabel } from "./part-inventory.ts";
import { describeEstimate } from "./pass-text.ts";

export interface Preview {
	/** All override changes that the next pass would make, including those requested earlier. */
	changes: ChangeSet;
	/** The cost estimate and timing, or the reason if `fits` is false. */
	text: string;
	fits: boolean;
}

/** Returns the changes and the cost estimate that `records` would cause, without journaling them. */
export function previewOverrides(context: PlanningContext, records: Override[]): Preview {
	const overrides = context.session.journal.overrides.applyToCopy(records);
	const changes = finalizeEdits(context, getOverrideChanges(context, overrides), overrides);
	const estimate = estimateCost(context, changes);
	const [requestTokens, maxTokens] = [getNextRequestTokens(context) + estimate.tokens, getMaxRequestTokens(context)];
	const pendingChanges = getOverrideChanges(context);
	if (requestTokens > maxTokens && estimate.tokens > Math.max(0, estimateCost(context, pendingChanges).tokens)) {
		const text = `at ${formatCount(requestTokens)} tokens the request would not fit the ${formatCount(maxTokens)} available in the context window`;
		return { changes, text, fits: false };
	}
	const costText = `${pendingChanges.size > 0 ? "with your earlier changes, " : ""}${describeEstimate(estimate)}${describeWait(context)}`;
	return { changes, text: changes.size > 0 ? costText : "no cache rewrite", fits: true };
}

/** Returns the text of `/context-diet pins`: each pin, with the tokens that it keeps in a request. */
export function describePins(context: PlanningContext): string {
	const { session, profile } = context;
	const { overrides } = session.journal;
	const heldParts = session.transcript.parts.filter(
		(part) => session.transcript.isLive(part) && overrides.isProtected(part),
	);
	const formatLine = (parts: MessagePart[], text: string): string =>
		`${formatCount(profile.calibrator.toTokens(sumBy(parts, ({ chars }) => chars))).padStart(7)}  ${toSingleLine(text, DEFAULT_WIDTH - 9)}`;
	const undoneParts = heldParts.filter((part) => !overrides.isPinned(part));
	const lines = [
		...[...overrides.pinnedFiles].map((file) => {
			const parts = heldParts.filter((part) => overrides.findPinningPattern(part) === file);
			return formatLine(parts, `${file} (${pluralize(parts.length, "item")})`);
		}),
		...heldParts.flatMap((part) =>
			overrides.pinnedParts.has(part) ? formatLine([part], `${part.id} ${getPartLabel(part, session)}`) : [],
		),
		...(undoneParts.length > 0
			? [formatLine(undoneParts, `${pluralize(undoneParts.length, "item")} of undone passes, until /context-diet now`)]
			: []),
	];
	return lines.length > 0 ? [" tokens  pinned", ...lines].join("\n") : "Nothing is pinned.";
}

/** Returns a sentence to append, without final punctuation, if `mayRewrite` is false. Otherwise returns "". */
export function describeWait(context: PlanningContext): string {
	return mayRewrite(context)
		? ""
		: ". Deferred until your next prompt, because editing the history discards this model's reasoning";
}
