// Breaks down the tokens of the next request by category.

import { getOverheadTokens, getRequestTokens } from "../../cache/cache-context.ts";
import type { PlanningContext } from "../../planning-context.ts";
import { isFolding, isTrim } from "../../session/edit-kinds.ts";
import { PI_CHARS_PER_TOKEN } from "../../session/pi-compaction.ts";
import { isOwnSummary } from "../../session/session-entries.ts";
import { sumBy } from "../../utils/math.ts";
import type { PromptInventory } from "./overhead-breakdown.ts";

export const WINDOW_CATEGORIES = ["system", "summary", "prompts", "replies", "reasoning", "output", "stubs"] as const;
export type WindowCategory = (typeof WINDOW_CATEGORIES)[number];

/** Until the branch shows the system prompt's size, `system` is estimated from `promptInventory`. */
export function getWindowBreakdown(
	context: PlanningContext,
	promptInventory: PromptInventory,
): Record<WindowCategory, number> {
	const { transcript, journal } = context.session;
	const chars = { summary: 0, prompts: 0, replies: 0, output: 0, stubs: 0 };
	const lastCompaction = context.session.compactions.at(-1);
	// A stored fold is a log, although pi sends it as a summary.
	chars[lastCompaction && isOwnSummary(lastCompaction.entry) ? "stubs" : "summary"] = journal.getSummaryChars();
	for (const { message, parts, chars: messageChars, isWithheld } of transcript.messages.slice(
		transcript.firstLiveIndex,
	)) {
		const category = message.role === "assistant" ? "replies" : parts.length > 0 ? "output" : "prompts";
		chars[category] += messageChars;
		for (const part of isWithheld ? [] : parts) {
			const edit = journal.edits.get(part);
			const isStub = edit !== undefined && !isTrim(edit) && part.kind !== "thinking";
			chars[category] -= isStub || part.kind === "thinking" ? part.chars : journal.getSavedChars(part);
			if (!isStub) continue;
			// A fold also removes the tool call, and its line replaces both the call and the result.
			const callChars = isFolding(edit) && part.kind === "output" ? (part.call?.chars ?? 0) : 0;
			chars.replies -= callChars;
			chars.stubs += Math.max(0, part.chars - journal.getSavedChars(part) + callChars);
		}
	}
	const sentChars = journal.getSentChars();
	const usedTokens = Math.round(getRequestTokens(context));
	// Per-message framing tokens are attributed to the messages.
	const tokensPerChar = Math.max(0, usedTokens - getOverheadTokens(context)) / (sentChars || 1);
	const toTokens = (charCount: number): number => Math.floor(charCount * tokensPerChar);
	const messageTokens = {
		summary: toTokens(chars.summary),
		prompts: toTokens(chars.prompts),
		replies: toTokens(chars.replies),
		reasoning: toTokens(Math.max(0, sentChars - sumBy(Object.values(chars), Number))),
		output: toTokens(chars.output),
		stubs: toTokens(chars.stubs),
	};
	const systemTokens = usedTokens - sumBy(Object.values(messageTokens), Number);
	return {
		system:
			getOverheadTokens(context) > 0
				? systemTokens
				: Math.round(sumBy(promptInventory.parts, (part) => part.chars) / PI_CHARS_PER_TOKEN),
		...messageTokens,
	};
}
