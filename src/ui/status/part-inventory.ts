// The state of each message part in the next request, and its reason.

import { findDueCandidates, toChangeSet } from "../../elision/candidates.ts";
import { getOverrideChanges } from "../../elision/override-changes.ts";
import {
	getDynamicProtection,
	getStaticProtection,
	isWorthKeeping,
	type Protection,
} from "../../elision/protections.ts";
import { createRetention, getRemainingTurns } from "../../elision/retention.ts";
import type { PlanningContext, SessionState } from "../../planning-context.ts";
import type { ChangeSet } from "../../policy.ts";
import type { PassAccount } from "../../savings/pass-ledger.ts";
import { EDIT_KINDS } from "../../session/edit-kinds.ts";
import type { Edit } from "../../session/journal-records.ts";
import { getPath, getSubject, type MessagePart } from "../../session/message-parts.ts";
import { pluralize } from "../../utils/format.ts";
import { showControlChars, sliceEnd, sliceStart, toSingleLine, truncateText } from "../../utils/text.ts";
import { getPassParts } from "./pass-text.ts";

export const PART_STATES = ["whole", "due", "elided", "pinned", "protected", "compacted"] as const;

type PartStatus = [state: (typeof PART_STATES)[number], reason: string | (() => string)];

const MAX_LABEL_CHARS = 200;
const PLAIN_ASCII = /^[ -~\t\n]*$/;

const PROTECTION_REASONS: Record<Protection, string> = {
	instructions: "it contains instructions",
	answer: "it is your answer to a question",
	recall: "the agent recalled it",
	plan: "it is the latest plan",
	small: "too small to elide",
	neverElide: "its tool is in neverElide",
	keepFiles: "its file is in keepFiles",
	elideArgs: "elideArgs is off",
	image: "it contains an image",
	"short failure": "it is an error message",
	"re-fetched twice": "the agent re-fetched it twice",
	"not run again": "it failed, and has not been run again",
	"not written": "the call has not succeeded",
	"note copied": "the model tried to copy a placeholder",
	"often re-fetched": "the agent often re-fetches this tool's output",
};

/** The changes that the next pass would make: those that are due, and those that the user has requested. */
class PendingEdits {
	private readonly context: PlanningContext;
	private due: ChangeSet | undefined;
	private requested: ChangeSet | undefined;
	private retention: ReturnType<typeof createRetention> | undefined;

	constructor(context: PlanningContext) {
		this.context = context;
	}

	isDue(part: MessagePart): boolean {
		this.due ??= toChangeSet(this.context.config.enabled ? findDueCandidates(this.context) : []);
		return this.due.has(part);
	}

	getRemainingTurns(part: Parameters<typeof getRemainingTurns>[0]): number {
		this.retention ??= createRetention(this.context);
		return getRemainingTurns(part, this.context, this.retention);
	}

	isRequested(part: MessagePart): boolean {
		this.requested ??= getOverrideChanges(this.context);
		return this.requested.has(part);
	}
}

/** One message part as the UI shows it. Its text is computed lazily, since a list renders few rows at a time. */
export class InventoryEntry {
	readonly part: MessagePart;
	private readonly context: PlanningContext;
	private readonly pending: PendingEdits;
	private status: PartStatus | undefined;
	private cachedLabel: string | undefined;

	constructor(part: MessagePart, context: PlanningContext, pending: PendingEdits) {
		[this.part, this.context, this.pending] = [part, context, pending];
	}

	get label(): string {
		this.cachedLabel ??= getPartLabel(this.part, this.context.session);
		return this.cachedLabel;
	}

	/** The tokens of the unedited part. */
	get tokens(): number {
		return Math.round(this.context.profile.calibrator.toTokens(this.part.chars));
	}

	get sentTokens(): number {
		const { session, profile } = this.context;
		const chars = session.transcript.isLive(this.part) ? this.part.chars - session.journal.getSavedChars(this.part) : 0;
		return Math.max(0, Math.round(profile.calibrator.toTokens(chars)));
	}

	get age(): number {
		return this.context.session.transcript.getAge(this.part);
	}

	/** Whether the agent re-fetched the part. */
	get isRefetched(): boolean {
		return this.context.session.recovery.refetchedParts.has(this.part);
	}

	get state(): PartStatus[0] {
		return this.getStatus()[0];
	}

	get why(): string {
		const [, reason] = this.getStatus();
		return typeof reason === "string" ? reason : reason();
	}

	private getStatus(): PartStatus {
		this.status ??= getPartStatus(this.part, this.context, this.pending);
		return this.status;
	}
}

/** Returns the parts of the branch, or those that `pass` changed. Live parts are first, then the largest. */
export function getInventory(context: PlanningContext, pass?: PassAccount): InventoryEntry[] {
	const { transcript } = context.session;
	const parts = pass
		? getPassParts(pass, context.session).map(([part]) => part)
		: transcript.parts.filter((part) => !part.owner.isWithheld && part.chars > 0);
	const pending = new PendingEdits(context);
	return parts
		.sort((a, b) => Number(transcript.isLive(b)) - Number(transcript.isLive(a)) || b.chars - a.chars)
		.map((part) => new InventoryEntry(part, context, pending));
}

/** Returns the tool name and its path, command or other arguments, on one line. Project paths are relative. */
export function getPartLabel(part: MessagePart, { transcript: { files } }: SessionState): string {
	const path = getPath(part);
	const subject = path
		? sliceEnd(files.normalizePath(path), MAX_LABEL_CHARS - part.tool.length - 1)
		: files.stripProjectDirectory(sliceStart(getSubject(part), 2 * MAX_LABEL_CHARS));
	const label = sliceStart(`${part.tool} ${subject}`, 2 * MAX_LABEL_CHARS);
	// A filter needs every label, and the Unicode-aware functions are several times slower.
	return PLAIN_ASCII.test(label)
		? truncateText(label.replace(/\s{2,}|[\t\n]/g, " ").trim(), MAX_LABEL_CHARS)
		: toSingleLine(showControlChars(label), MAX_LABEL_CHARS);
}

/** Returns the reason that `part` has an edit, or is due for one. */
export function describeElisionReason(part: MessagePart, edit: Edit | undefined, { journal }: SessionState): string {
	if (journal.overrides.dropped.has(part)) return "you dropped it";
	if (part.kind === "thinking") return "it is old reasoning";
	const staleReason = part.supersededBy ? "a later result supersedes it" : "it is stale";
	return EDIT_KINDS.get(edit?.kind ?? "")?.reason ?? staleReason;
}

function getPartStatus(part: MessagePart, context: PlanningContext, pending: PendingEdits): PartStatus {
	const { journal, transcript } = context.session;
	const { overrides } = journal;
	if (!transcript.isLive(part)) return ["compacted", "a compaction has replaced it"];
	const edit = journal.edits.get(part);
	const restoreSuffix = pending.isRequested(part) ? ", so the next pass restores it" : "";
	if (overrides.isPinned(part))
		return ["pinned", `you pinned ${overrides.findPinningPattern(part) ? "its file" : "it"}${restoreSuffix}`];
	if (overrides.undone.has(part)) return ["pinned", `you undid its pass${restoreSuffix}`];
	if (overrides.dropped.has(part)) return [pending.isRequested(part) ? "due" : "elided", "you dropped it"];
	if (journal.altered.has(part.id)) return ["protected", "another extension modifies it"];
	if (edit) return ["elided", describeElisionReason(part, edit, context.session)];
	if (pending.isDue(part)) return ["due", describeElisionReason(part, edit, context.session)];
	if (part.kind === "thinking") return ["whole", "recent reasoning is kept"];
	const protection =
		getStaticProtection(part, context) ??
		getDynamicProtection(part, context) ??
		(isWorthKeeping(part, context) && "often re-fetched");
	if (protection) return [protection === "small" ? "whole" : "protected", PROTECTION_REASONS[protection]];
	if (!context.config.enabled) return ["whole", "the diet is off"];
	const describeRetention = (): string => {
		const remainingTurns = pending.getRemainingTurns(part);
		return remainingTurns > 0 ? `it becomes stale in ${pluralize(remainingTurns, "turn")}` : PROTECTION_REASONS.small;
	};
	return ["whole", describeRetention];
}
