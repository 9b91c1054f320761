// Resolves the target of an override command: one part by its id, or the files of a path, a directory or a glob.

import { getDropRefusal, getRestoreRefusal } from "../../elision/override-changes.ts";
import type { PlanningContext } from "../../planning-context.ts";
import type { MessagePart } from "../../session/message-parts.ts";
import { formatCount } from "../../utils/format.ts";
import { SIMPLE_GLOB } from "../../utils/glob.ts";
import { toSingleLine } from "../../utils/text.ts";
import { getInventory, getPartLabel, type InventoryEntry } from "../status/part-inventory.ts";
import { type Choices, type Invocation, UsageError, unquoteArgument } from "./command-types.ts";

export const MAX_NAME_CHARS = 60;

export interface Target {
	/** The display name. */
	name: string;
	/** The part with the given id. For a `pattern`, the live parts that show its files or, if none is live, the last. */
	parts: MessagePart[];
	pattern?: string;
	isGlob: boolean;
}

/** Accepts an id alone or as written in a stub. A glob without a slash matches a file name in any directory. */
export function resolveTarget({ args: [argument = ""] }: Invocation, { session }: PlanningContext): Target {
	const { transcript } = session;
	const text = unquoteArgument(argument);
	if (!/[^\s@]/.test(text)) throw new UsageError("Missing <target>.");
	const part = transcript.findPart(text.replace(/^.*context-diet:|\]$/g, ""));
	if (part) return { name: toSingleLine(getPartLabel(part, session), MAX_NAME_CHARS), parts: [part], isGlob: false };
	const [name, isGlob] = [toSingleLine(text, MAX_NAME_CHARS), /[*?{]/.test(text)];
	if (isGlob && !SIMPLE_GLOB.test(text))
		throw new Error(`"${name}" is not a simple glob. Expected a pattern such as src/**/*.{ts,js}`);
	const pattern = `${isGlob && !text.includes("/") ? "**/" : ""}${transcript.files.normalizePath(text)}` || "**";
	const matchingParts = transcript.parts.filter((candidate) => transcript.files.showsFile(candidate, pattern));
	const liveParts = matchingParts.filter((candidate) => transcript.isLive(candidate));
	return { name, parts: liveParts.length > 0 ? liveParts : matchingParts.slice(-1), pattern, isGlob };
}

export function isAllTarget({ args: [argument = ""] }: Invocation): boolean {
	return argument.toLowerCase() === "all";
}

/** Returns the paths and part ids that `command` accepts, largest first. */
export function getTargetChoices(command: "pin" | "unpin" | "drop" | "restore", context: PlanningContext): Choices {
	const { journal, transcript } = context.session;
	const isApplicable = ({ part, state }: InventoryEntry): boolean =>
		({
			pin: state !== "pinned" && state !== "compacted",
			unpin: state === "pinned",
			drop: !getDropRefusal(part, context),
			restore: state === "elided" && !getRestoreRefusal(part, context),
		})[command];
	const entries = getInventory(context).filter(isApplicable);
	const files =
		command === "unpin"
			? [...journal.overrides.pinnedFiles]
			: entries.flatMap(({ part }) => transcript.files.getShownFiles(part));
	const acceptsAll = (command === "restore" || command === "unpin") && entries.length > 0;
	return [
		...(acceptsAll ? [["all", "Everything"] as const] : []),
		...files
			.filter((file) => file === toSingleLine(file, 1000))
			.map((file) => [file, "Items with this file's content"] as const),
		...entries.map(({ part, label, tokens }) => [part.id, `${formatCount(tokens)} tokens, ${label}`] as const),
	];
}
