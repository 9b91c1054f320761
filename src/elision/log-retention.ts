// Decides what a log keeps of each folded call: its line, its symbols and its repeated lines each have their own price.

import { TUNING, type Tuning } from "../config/tuning.ts";
import { getContextWindow, type PlanningContext } from "../planning-context.ts";
import type { Candidate, Retention } from "../policy.ts";
import { getLineChars, type KnownEdit } from "../session/edit-kinds.ts";
import type { Edit } from "../session/journal-records.ts";
import type { MessagePart } from "../session/message-parts.ts";
import { sumBy } from "../utils/math.ts";

type LogContent = keyof Tuning["logNeed"];

/** Typical sizes, in the order in which a log over its budget gives the contents up. */
const CONTENT_CHARS: [LogContent, number][] = [
	["line", 180],
	["outputSymbols", 17],
	["repeatedLines", 60],
	["callSymbols", 17],
];

/** For each content of a log, the age in turns up to which it is kept. */
export type LogLifetimes = ReadonlyMap<LogContent, number>;

export function getLogLifetimes({ config }: PlanningContext, retention: Retention): LogLifetimes {
	const { minListedTurns } = TUNING.presets[config.preset];
	return new Map(
		CONTENT_CHARS.map(([content, chars]) => [
			content,
			Math.max(minListedTurns, retention.getLogTurns(TUNING.logNeed[content], chars)),
		]),
	);
}

/** The limit on all logs of a request. */
export function getLogBudgetChars(context: PlanningContext): number {
	const windowTokens = getContextWindow(context) || Number.POSITIVE_INFINITY;
	const { maxChars, maxWindowShare } = TUNING.log;
	return Math.min(maxChars, maxWindowShare * windowTokens * context.profile.calibrator.charsPerToken);
}

/** A log line and the contents that it is to lose. The smaller edit is built only if a pass takes it. */
class TrimmedLine {
	private readonly omitted = new Set<LogContent>();
	readonly overdueTurns: number;
	savedChars = 0;
	private readonly stored: Edit;

	constructor(stored: Edit, overdueTurns: number) {
		[this.stored, this.overdueTurns] = [stored, overdueTurns];
	}

	/** Returns the characters that this saves. */
	omit(content: LogContent): number {
		const { stored, omitted } = this;
		omitted.add(content);
		const getKept = (kept: LogContent, text = ""): string => (omitted.has(kept) ? "" : text);
		const remainingChars = getLineChars({
			text: getKept("line", stored.text),
			label: stored.label ?? "",
			callSymbols: getKept("callSymbols", stored.callSymbols),
			outputSymbols: getKept("outputSymbols", stored.outputSymbols),
			repeatedLines: getKept("repeatedLines", stored.repeatedLines),
		});
		const previousSavedChars = this.savedChars;
		this.savedChars = getLineChars(stored) - remainingChars;
		return this.savedChars - previousSavedChars;
	}

	buildEdit(): KnownEdit {
		const edit: KnownEdit = { ...this.stored, kind: "line", ...(this.omitted.has("line") && { text: "" }) };
		for (const content of this.omitted) delete edit[content === "line" ? "label" : content];
		return edit;
	}
}

/**
 * The `lines` that must shrink: first each loses the contents that have outlived `lifetimes`, then the oldest lose more
 * until the total is within `maxChars`.
 */
export function trimLogLines(
	lines: ReadonlyMap<MessagePart, Edit>,
	{ session: { transcript } }: PlanningContext,
	lifetimes: LogLifetimes,
	maxChars: number,
): Map<MessagePart, TrimmedLine> {
	const trimmed = new Map<MessagePart, TrimmedLine>();
	let excessChars = sumBy(lines.values(), getLineChars) - maxChars;
	const omit = (part: MessagePart, edit: Edit, content: LogContent, overdueTurns: number): void => {
		if (!(content === "line" ? edit.text : edit[content])) return;
		excessChars -= trimmed.getOrInsertComputed(part, () => new TrimmedLine(edit, overdueTurns)).omit(content);
	};
	for (const [content, lifetime] of lifetimes) {
		lines.forEach((edit, part) => {
			const overdueTurns = transcript.getAge(part) - lifetime;
			if (overdueTurns > 0) omit(part, edit, content, overdueTurns);
		});
	}
	const oldestFirst = excessChars > 0 ? [...lines].sort(([a], [b]) => a.owner.index - b.owner.index) : [];
	for (const content of lifetimes.keys()) {
		for (const [part, edit] of oldestFirst) {
			if (excessChars <= 0) return trimmed;
			omit(part, edit, content, TUNING.log.excessOverdueTurns);
		}
	}
	return trimmed;
}

/** The candidates that shrink the logs which are already in the request. */
export function findLogCandidates(context: PlanningContext, retention: Retention): Candidate[] {
	const { journal } = context.session;
	const trimmed = trimLogLines(
		journal.listedLines,
		context,
		getLogLifetimes(context, retention),
		getLogBudgetChars(context),
	);
	return [...trimmed].flatMap(([part, line]) => {
		const reply = part.kind === "output" ? part.call?.owner : undefined;
		if (!reply || !journal.isFolded(reply) || journal.overrides.isProtected(part)) return [];
		return {
			part,
			get edit() {
				return line.buildEdit();
			},
			fromIndex: reply.index,
			savedChars: line.savedChars,
			overdueTurns: line.overdueTurns,
		};
	});
}
