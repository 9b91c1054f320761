import { getDropRefusal, getRestoreRefusal } from "../../elision/override-changes.ts";
import type { PlanningContext } from "../../planning-context.ts";
import type { Override } from "../../session/journal-records.ts";
import type { MessagePart } from "../../session/message-parts.ts";
import { createUnpinRecords } from "../../session/user-overrides.ts";
import { type Preview, previewOverrides } from "../status/override-preview.ts";

export type OverrideAction = "pin" | "drop" | "restore";

/** The overrides that the user has selected in the panel and not yet applied. */
export class Draft {
	/** Undefined while no change is pending. */
	preview: Preview | undefined;
	private readonly context: PlanningContext;
	private readonly pendingChanges = new Map<
		MessagePart,
		{ key: OverrideAction; verb: string; getRecords: Override[] }
	>();

	constructor(context: PlanningContext) {
		this.context = context;
	}

	/** Adds the change `key` for `part`, or removes it if already pending. Returns the reason if it is not allowed. */
	toggle(key: OverrideAction, part: MessagePart): string | undefined {
		const { context, pendingChanges } = this;
		const { overrides, edits } = context.session.journal;
		const isWhole =
			key === "restore" && context.session.transcript.isLive(part) && !edits.has(part) && !overrides.dropped.has(part);
		const refusal =
			key === "drop"
				? getDropRefusal(part, context)
				: isWhole
					? "it is already sent in full"
					: getRestoreRefusal(part, context);
		if (refusal) return refusal;
		if (pendingChanges.get(part)?.key === key) pendingChanges.delete(part);
		else if (key === "pin" && overrides.isProtected(part))
			pendingChanges.set(part, {
				key,
				verb: "unpin",
				getRecords: createUnpinRecords([part], [overrides.findPinningPattern(part) ?? []].flat()),
			});
		else
			pendingChanges.set(part, {
				key,
				verb: key,
				getRecords: [{ type: "steer", action: key === "drop" ? key : "pin", id: part.id }],
			});
		this.preview = pendingChanges.size > 0 ? previewOverrides(context, this.records()) : undefined;
		return undefined;
	}

	getPendingAction(part: MessagePart): string | undefined {
		return this.pendingChanges.get(part)?.verb;
	}

	getChangeCount(): number {
		return this.pendingChanges.size;
	}

	records(): Override[] {
		return [...this.pendingChanges.values()].flatMap(({ getRecords }) => getRecords);
	}
}
