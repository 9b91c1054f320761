// User-facing descriptions of passes and their costs.

import { describeReason } from "../../hooks/reasons.ts";
import type { PlanningContext, SessionState } from "../../planning-context.ts";
import type { PassAccount } from "../../savings/pass-ledger.ts";
import type { CostEstimate, Edit } from "../../session/journal-records.ts";
import type { MessagePart } from "../../session/message-parts.ts";
import { formatCount, formatDollars, pluralize } from "../../utils/format.ts";

/** Describes a pass's action and reason, with its `actual` tokens and cost if known, or else its cost estimate. */
export function describePass(pass: Pick<PassAccount, "reason" | "action" | "actual" | "revertedIds">): string {
	const { reason, action, actual, revertedIds } = pass;
	const estimate = action.type === "pass" && action.quote;
	const costText = actual ? describeCost(actual) : estimate && describeEstimate(estimate);
	const actionText = describeAction(pass);
	const clauses = [
		revertedIds && `applied your undo to ${pluralize(revertedIds.size, "item")}`,
		actionText && `${actionText}: ${describeReason(reason)}`,
	];
	return `${clauses.filter(Boolean).join(", and ")}${costText ? ` · ${costText}` : ""}`;
}

export function describeEstimate(estimate: CostEstimate): string {
	return `${describeCost(estimate)} (estimated)`;
}

/** Returns the parts that a pass changed, each with its edit, if any. */
export function getPassParts({ action }: PassAccount, { transcript }: SessionState): [MessagePart, Edit | undefined][] {
	const resolvePart = (id: string, edit?: Edit): [MessagePart, Edit | undefined][] => {
		const part = transcript.findPart(id);
		return part ? [[part, edit]] : [];
	};
	if (action.type === "pass") {
		return [
			...action.edits.flatMap((edit) => resolvePart(edit.id, edit)),
			...(action.restored ?? []).flatMap((id) => resolvePart(id)),
		];
	}
	return transcript.messages
		.slice(action.from, action.to)
		.flatMap(({ parts }) => parts.flatMap(({ id }) => resolvePart(id)));
}

/** Returns the tokens that edits remove from the next request. Each pass contributes the size displayed for it. */
export function getElidedTokens({ session: { journal, ledger }, profile }: PlanningContext): number {
	const { chars, tokens } = ledger.passes.counted;
	return journal.getElidedChars() === 0 ? 0 : tokens + profile.calibrator.toTokens(journal.getElidedChars() - chars);
}

/** Describes the changes that are not part of an undo. Returns "" if there are none. */
function describeAction({
	reason,
	action,
	revertedIds,
}: Pick<PassAccount, "reason" | "action" | "revertedIds">): string {
	if (action.type === "fold") return "folded the history into a log without a model call";
	const edits = action.edits.filter(({ id }) => !revertedIds?.has(id));
	const restored = (action.restored ?? []).filter((id) => !revertedIds?.has(id));
	const foldedCount = edits.filter(({ kind }) => kind === "line").length;
	// A pass that adds tokens may be reinstating earlier edits, as when a fold line becomes a stub again.
	const verb =
		reason === "recall" ? "restored a part of" : !revertedIds && (action.quote?.tokens ?? 0) > 0 ? "changed" : "elided";
	const foldSuffix = foldedCount > 0 ? ` (${pluralize(foldedCount, "call")} folded into a log)` : "";
	const actions = [
		edits.length > 0 && `${verb} ${pluralize(edits.length, "item")}${foldSuffix}`,
		restored.length > 0 && `restored ${pluralize(restored.length, "item")}`,
		reason === "off" && "restored everything",
	];
	return actions.filter(Boolean).join(" and ");
}

function describeCost({ tokens, rewritten, dollars }: CostEstimate): string {
	const rewriteText =
		dollars === undefined
			? `cache rewrite ${formatCount(rewritten)} tokens`
			: `cache rewrite ${formatDollars(dollars)}`;
	return `${tokens > 0 ? "+" : ""}${formatCount(tokens)} tokens per request, ${rewritten > 0 ? rewriteText : "no cache rewrite"}`;
}
