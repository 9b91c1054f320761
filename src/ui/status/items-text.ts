// The text and JSON output of `/context-diet show`, for use without the panel.

import { findDueCandidates, sumCandidateTokens } from "../../elision/candidates.ts";
import type { PlanningContext } from "../../planning-context.ts";
import { getSubject, type MessagePart } from "../../session/message-parts.ts";
import { formatCount, formatDollars, pluralize } from "../../utils/format.ts";
import { DEFAULT_WIDTH, wrapText } from "../../utils/layout.ts";
import { sumBy } from "../../utils/math.ts";
import { sliceStart, toSingleLine } from "../../utils/text.ts";
import { describeOwner, getOverheadParts, type OverheadPart, type PromptInventory } from "./overhead-breakdown.ts";
import { getInventory, getPartLabel } from "./part-inventory.ts";
import { getElidedTokens, getPassParts } from "./pass-text.ts";
import { getWindowBreakdown } from "./window-breakdown.ts";

const MAX_LISTED_PARTS = 15;
const MAX_SUBJECT_CHARS = 1000;

export const OVERHEAD_HEADING = " tokens     cost  used  part";

export function describeItems(context: PlanningContext, promptInventory: PromptInventory): string {
	const { journal } = context.session;
	const elided = getElidedParts(context).map((part) => ({ part, savedChars: journal.getSavedChars(part) }));
	const due = findDueCandidates(context).filter(({ savedChars }) => savedChars > 0);
	const { system } = getWindowBreakdown(context, promptInventory);
	const overheadParts = getOverheadParts(context, promptInventory, system);
	const overhead = [
		`System and tools: ${formatCount(system)} tokens`,
		OVERHEAD_HEADING,
		...overheadParts.map((part) => formatOverheadCells(part) + describeOwner(part)),
		...overheadParts.flatMap(({ advice }) => (advice ? wrapText(advice) : [])),
	];
	return [
		formatPartList("Elided", elided, getElidedTokens(context), context),
		formatPartList("Stale, not yet elided", due, sumCandidateTokens(due, context), context),
		overhead.join("\n"),
	].join("\n\n");
}

/** Formats the numeric columns of `OVERHEAD_HEADING` for one part. */
export function formatOverheadCells({ tokens, dollars, uses }: OverheadPart): string {
	return `${formatCount(tokens).padStart(7)}${(dollars === null ? "–" : formatDollars(dollars)).padStart(9)}${String(uses ?? "–").padStart(6)}  `;
}

/** The fields are described in docs/json.md. */
export function getItemsData(context: PlanningContext, promptInventory: PromptInventory): object {
	const { session, profile } = context;
	const [breakdown, { contextWindow }] = [getWindowBreakdown(context, promptInventory), profile.model];
	const usedTokens = sumBy(Object.values(breakdown), Number);
	const items = getInventory(context).map(({ part, tokens, sentTokens, age, state, why, isRefetched }) => {
		const { id, kind, tool } = part;
		return {
			id,
			kind,
			tool,
			subject: sliceStart(getSubject(part), MAX_SUBJECT_CHARS),
			tokens,
			sentTokens,
			age,
			state,
			why,
			refetched: isRefetched,
		};
	});
	const passes = session.ledger.passes.accounts.map((pass) => {
		const { turn, reason, action, actual = null } = pass;
		const { reach: _, ...estimate } = (action.type === "pass" && action.quote) || {};
		const { dollars: earnedDollars, tokens } = session.ledger.passes.getEarnings(pass);
		return {
			...{ kind: action.type, turn, reason, quote: "tokens" in estimate ? estimate : null, real: actual },
			earned: { tokens: Math.round(tokens), ...(actual?.dollars !== undefined && { dollars: earnedDollars }) },
			items: getPassParts(pass, session).map(([{ id }]) => id),
		};
	});
	const window = { size: contextWindow, used: usedTokens, free: Math.max(0, contextWindow - usedTokens), ...breakdown };
	const overhead = getOverheadParts(context, promptInventory, breakdown.system);
	return { type: "context-diet-show", version: 1, window, overhead, passes, items };
}

export function getElidedParts({ session: { journal, transcript } }: PlanningContext): MessagePart[] {
	return [...journal.edits.keys()].filter((part) => transcript.isLive(part));
}

function formatPartList(
	title: string,
	entries: { part: MessagePart; savedChars: number }[],
	tokens: number,
	context: PlanningContext,
): string {
	if (entries.length === 0) return `${title}: nothing`;
	const lines = entries
		.toSorted((a, b) => b.savedChars - a.savedChars)
		.slice(0, MAX_LISTED_PARTS)
		.map((entry) => {
			const { part } = entry;
			const prefix = `${formatCount(sumCandidateTokens([entry], context)).padStart(7)}  ${toSingleLine(part.id, 20).padEnd(11)} `;
			return prefix + toSingleLine(getPartLabel(part, context.session), DEFAULT_WIDTH - prefix.length);
		});
	const overflowLines =
		entries.length > MAX_LISTED_PARTS ? [`         and ${entries.length - MAX_LISTED_PARTS} smaller`] : [];
	const total = `${pluralize(entries.length, "item")}, ${formatCount(tokens)} tokens`;
	return [`${title}: ${total}`, ...lines, ...overflowLines].join("\n");
}
