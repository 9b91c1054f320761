import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { getDropRefusal, getOverrideChanges, getRestoreRefusal } from "../../elision/override-changes.ts";
import { notifyUser } from "../../hooks/notifications.ts";
import type { Override } from "../../session/journal-records.ts";
import type { MessagePart } from "../../session/message-parts.ts";
import { createUnpinRecords } from "../../session/user-overrides.ts";
import { pluralize } from "../../utils/format.ts";
import { toSingleLine } from "../../utils/text.ts";
import { getElidedParts } from "../status/items-text.ts";
import { describePins, previewOverrides } from "../status/override-preview.ts";
import { type Invocation, requireContext } from "./command-types.ts";
import { isAllTarget, MAX_NAME_CHARS, resolveTarget, type Target } from "./targets.ts";

export function pinTarget(invocation: Invocation): void {
	const context = requireContext(invocation);
	const { name, parts, pattern: file, isGlob } = resolveTarget(invocation, context);
	if (file === undefined) {
		restoreTarget(invocation);
		return;
	}
	if (parts.length === 0 && !isGlob && !existsSync(resolve(invocation.ctx.cwd, file)))
		throw new Error(`"${name}" was not found. Expected an item id, a file or a directory`);
	const confirmation = parts.some((part) => context.session.transcript.isLive(part))
		? `The latest content of ${name} is kept in full`
		: `${name} will be kept in full once it is read`;
	submitOverrides(invocation, [{ type: "steer", action: "pin", file }], confirmation);
}

/** Unpinning a part that is pinned by a file, directory or glob pattern removes that pattern's pin. */
export function unpinTarget(invocation: Invocation): void {
	const context = requireContext(invocation);
	const { journal, transcript } = context.session;
	const { overrides } = journal;
	const isAll = isAllTarget(invocation);
	const { name, parts, pattern } = resolveTarget(invocation, context);
	const heldParts = (isAll ? transcript.parts : parts).filter((part) => overrides.isProtected(part));
	const matchesTarget = (file: string): boolean =>
		isAll || (pattern !== undefined && transcript.files.isWithin(file, pattern));
	const files = new Set([
		...[...overrides.pinnedFiles].filter(matchesTarget),
		...heldParts.flatMap((part) => overrides.findPinningPattern(part) ?? []),
	]);
	if (heldParts.length + files.size === 0) throw new Error(isAll ? "nothing is pinned" : `"${name}" is not pinned`);
	const subject = isAll ? "Everything" : toSingleLine([...files].join(", ") || name, MAX_NAME_CHARS);
	submitOverrides(
		invocation,
		createUnpinRecords(heldParts, [...files]),
		`${subject} is unpinned, and can be elided once it is stale`,
	);
}

export function showPins(invocation: Invocation): void {
	notifyUser(invocation.ctx, describePins(requireContext(invocation)));
}

export function dropTarget(invocation: Invocation): void {
	const context = requireContext(invocation);
	const target = resolveTarget(invocation, context);
	const parts = getAllowedParts(target, "dropped", (part) => getDropRefusal(part, context));
	submitOverrides(invocation, [createOverride("drop", parts)], `${formatSubject(target, parts)} elided`);
}

export function restoreTarget(invocation: Invocation): void {
	const context = requireContext(invocation);
	if (isAllTarget(invocation)) {
		if (getElidedParts(context).length === 0) throw new Error("nothing is elided");
		submitOverrides(
			invocation,
			[{ type: "steer", action: "restore" }],
			"Everything is sent in full, until /context-diet now",
		);
		return;
	}
	const target = resolveTarget(invocation, context);
	const isOutdated = (part: MessagePart): boolean => target.pattern !== undefined && part.supersededBy !== undefined;
	const parts = getAllowedParts(target, "restored", (part) =>
		isOutdated(part) ? "a later result supersedes it" : getRestoreRefusal(part, context),
	);
	submitOverrides(
		invocation,
		[createOverride("pin", parts)],
		`${formatSubject(target, parts)} sent in full, and pinned`,
	);
}

export function undoPass(invocation: Invocation): void {
	const context = requireContext(invocation);
	const records: Override[] = [{ type: "steer", action: "undo" }];
	const { overrides } = context.session.journal;
	const updatedOverrides = overrides.applyToCopy(records);
	if (overrides.isPassRequested() && !updatedOverrides.isPassRequested()) {
		submitOverrides(invocation, records, "The requested pass is cancelled");
		return;
	}
	const restoredCount = getOverrideChanges(context, updatedOverrides).size - getOverrideChanges(context).size;
	if (restoredCount === 0) throw new Error("there is no pass to undo");
	const confirmation = `The last pass that elided something is undone. Until /context-diet now, ${pluralize(restoredCount, "item")} will be kept`;
	submitOverrides(invocation, records, restoredCount > 0 ? confirmation : "The last drop is cancelled");
}

/**
 * Journals `records` and shows their cost estimate. Throws if elision is paused or the request would not fit.
 * `confirmation` is a sentence without final punctuation.
 */
export function submitOverrides(invocation: Invocation, records: Override[], confirmation: string): void {
	const { runtime, ctx } = invocation;
	const context = requireContext(invocation);
	const { text, fits, changes } = previewOverrides(context, records);
	const pause = runtime.getPause(context.config);
	if (pause && changes.size > 0) throw new Error(`nothing can change while ${pause.cause}`);
	if (!fits) throw new Error(`nothing was changed: ${text}`);
	for (const record of records) runtime.appendRecord(ctx, record);
	notifyUser(ctx, `${confirmation}: ${text}.`);
}

function createOverride(action: Override["action"], parts: MessagePart[]): Override {
	return { type: "steer", action, ids: parts.map(({ id }) => id) };
}

function formatSubject({ name }: Target, parts: MessagePart[]): string {
	return parts.length > 1 ? `${parts.length} items of ${name} are` : `${name} is`;
}

/** Returns the target's parts for which `getRefusal` gives no reason. Throws with the cause if there are none. */
function getAllowedParts(
	{ name, parts }: Target,
	verb: string,
	getRefusal: (part: MessagePart) => string | undefined,
): MessagePart[] {
	const lastPart = parts.at(-1);
	if (!lastPart)
		throw new Error(`"${name}" was not found. Expected an item id or a file in the context; Tab lists both`);
	const allowed = parts.filter((part) => !getRefusal(part));
	if (allowed.length === 0) throw new Error(`${name} cannot be ${verb}: ${getRefusal(lastPart)}`);
	return allowed;
}
