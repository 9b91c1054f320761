import { isBilled } from "../../models/model-profiles.ts";
import type { PlanningContext } from "../../planning-context.ts";
import type { ThinkingPart } from "../../session/message-parts.ts";
import { formatCount, formatDollars, formatOnOff, pluralize } from "../../utils/format.ts";
import { formatRows } from "../../utils/layout.ts";
import { sumBy } from "../../utils/math.ts";
import { toPrintable } from "../../utils/text.ts";

/** Returns reasoning tokens: `saved` by edits in the next request, `raw` before edits, and `spent` on digests. */
export function getThinkingTokens(context: PlanningContext): { saved: number; raw: number; spent: number } {
	const { session, profile } = context;
	return {
		saved: profile.calibrator.toTokens(session.journal.elidedCharsByTool.get("thinking") ?? 0),
		raw: profile.calibrator.toTokens(sumBy(getLiveThinkingParts(context), (part) => part.chars)),
		spent: session.ledger.digestTokens,
	};
}

/** The text of `/context-diet thinking`. */
export function describeThinking(context: PlanningContext): string {
	const { session, profile, config } = context;
	const { journal, ledger } = session;
	const thinkingParts = getLiveThinkingParts(context);
	const appliedCount = thinkingParts.filter(
		(part) => journal.edits.get(part)?.text === (journal.digests.get(part) ?? null),
	).length;
	const waitingCount = thinkingParts.filter((part) => journal.digests.get(part) && !journal.edits.has(part)).length;
	const refusedCount = thinkingParts.filter((part) => journal.digests.get(part) === null).length;
	const uneditedTokens = profile.calibrator.toTokens(
		sumBy(thinkingParts, (part) => (journal.edits.has(part) ? 0 : part.chars)),
	);
	const { saved, spent } = getThinkingTokens(context);
	const netDollars = (ledger.byTool.get("thinking")?.dollars ?? 0) - ledger.costs.digests;
	const table = formatRows([
		[
			"Settings",
			`digests ${formatOnOff(config.thinking)} · drop ${formatOnOff(config.thinkingDrop)} · last ${config.thinkingKeep} blocks kept`,
		],
		["Digests", `${appliedCount} applied · ${waitingCount} waiting for a pass · ${refusedCount} refused`],
		["Dropped", pluralize(thinkingParts.filter((part) => journal.edits.has(part)).length - appliedCount, "block")],
		["Saved", `${formatCount(saved)} tokens per request · ${formatCount(uneditedTokens)} still in context raw`],
		["Spent", `${formatCount(spent)} tokens on digests`],
		isBilled(profile) && ["Net", formatDollars(netDollars)],
	]);
	const isSigned = thinkingParts.findLast((part) => part.author === profile)?.isPlain === false;
	const hints = [
		spent > 0 &&
			netDollars <= 0 &&
			(saved > 0 || waitingCount > 0) &&
			"So far digests reduce context usage, but not cost.",
		!profile.model.reasoning && "This model does not reason, so there is nothing to digest.",
		isSigned && "This model's reasoning is signed or encrypted, so it cannot be digested.",
		isSigned &&
			profile.rules.billsOldReasoning &&
			!config.thinkingDrop &&
			"/context-diet thinking drop on elides old blocks.",
		isSigned &&
			!profile.rules.billsOldReasoning &&
			"It is not dropped either: the provider requires it, or does not bill it again.",
	];
	return [table, ...hints.filter(Boolean)].join("\n");
}

/** Returns every live thinking block, both unedited (`raw`) and as `sent`, under the same headings. */
export function dumpThinking(context: PlanningContext): { raw: string; sent: string } {
	const { edits } = context.session.journal;
	const renderBlocks = (getText: (part: ThinkingPart) => string): string =>
		getLiveThinkingParts(context)
			.map((part) => `## Turn ${part.owner.turn}, block ${part.id}\n\n${getText(part)}\n`)
			.join("\n");
	const getRawText = (part: ThinkingPart): string => part.content.thinking || "(encrypted)";
	const getSentText = (part: ThinkingPart): string => {
		const edit = edits.get(part);
		const isSent = part.author === context.profile && edit?.kind !== "drop";
		return isSent ? (edit?.text ?? getRawText(part)) : "(elided)";
	};
	return { raw: toPrintable(renderBlocks(getRawText)), sent: toPrintable(renderBlocks(getSentText)) };
}

function getLiveThinkingParts({ session: { transcript } }: PlanningContext): ThinkingPart[] {
	return transcript.thinkingParts.filter((part) => transcript.isLive(part));
}
