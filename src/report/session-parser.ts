import type { FileEntry, SessionEntry, SessionHeader } from "@earendil-works/pi-coding-agent";
import { getEntryCost, getReply } from "../session/session-entries.ts";

const MAX_REPLAY_FACTOR = 4;

export interface SavedSession {
	header: SessionHeader;
	entries: SessionEntry[];
	damaged: { line: number; cause: string }[];
}

/**
 * Parses a session file from `chunks`, skipping lines that are not entries. `migrate` upgrades older formats in place.
 */
export async function parseSession(
	chunks: AsyncIterable<string>,
	migrate: (entries: FileEntry[]) => void,
): Promise<SavedSession> {
	const entries: FileEntry[] = [];
	const damaged: SavedSession["damaged"] = [];
	let [lineCount, partialLine] = [0, ""];
	const parseLine = (line: string): void => {
		const entry = parseEntry(line);
		lineCount++;
		if (typeof entry !== "string") entries.push(entry);
		else if (line.trim()) damaged.push({ line: lineCount, cause: entry });
	};
	for await (const chunk of chunks) {
		const [firstLine, ...otherLines] = chunk.split("\n");
		partialLine += firstLine;
		for (const line of otherLines) {
			parseLine(partialLine);
			partialLine = line;
		}
	}
	parseLine(partialLine);
	const header = entries.find((entry) => entry.type === "session");
	const isEmpty = entries.length + damaged.length === 0;
	if (!header) throw new Error(isEmpty ? "it is empty" : "no session header; not a pi session in UTF-8 JSON Lines");
	migrate(entries);
	return { header, entries: entries.filter((entry) => entry.type !== "session"), damaged };
}

/**
 * Returns the branches of the entry tree, longest first. `own` is true for entries that no earlier branch has. An entry
 * with a missing parent follows the previous entry. Once shared prefixes total `MAX_REPLAY_FACTOR` times the entry
 * count, later branches omit theirs: their costs still count, and no saving is claimed on them.
 */
export function getBranches(entries: SessionEntry[]): { branch: SessionEntry[]; own(entry: SessionEntry): boolean }[] {
	if (entries.every((entry, index) => index === 0 || entry.parentId === entries[index - 1]?.id))
		return [{ branch: entries, own: () => true }];
	type Node = { entry: SessionEntry; parent: Node | undefined; depth: number; isVisited?: true };
	const byId = new Map<string | null, Node>();
	const nodes: Node[] = [];
	for (const entry of entries) {
		const parent = entry.parentId === null ? undefined : (byId.get(entry.parentId) ?? nodes.at(-1));
		const node = { entry, parent, depth: (parent?.depth ?? 0) + 1 };
		nodes.push(node);
		byId.set(entry.id, node);
	}
	let remainingRepeats = MAX_REPLAY_FACTOR * entries.length;
	return nodes
		.sort((a, b) => b.depth - a.depth)
		.flatMap((leaf) => {
			const path: SessionEntry[] = [];
			let node: Node | undefined = leaf;
			for (; node && !node.isVisited; node = node.parent) {
				node.isVisited = true;
				path.push(node.entry);
			}
			if (!path.some((entry) => getReply(entry) || getEntryCost(entry) > 0)) return [];
			const ownEntries = new Set(path);
			remainingRepeats -= node?.depth ?? 0;
			for (; node && remainingRepeats >= 0; node = node.parent) path.push(node.entry);
			return { branch: path.reverse(), own: (entry: SessionEntry) => ownEntries.has(entry) };
		});
}

/** Returns the entry on `line`, or an error message. */
function parseEntry(line: string): FileEntry | string {
	let entry: FileEntry | null;
	try {
		entry = JSON.parse(line);
	} catch {
		return "not valid JSON";
	}
	if (typeof entry?.type !== "string") return "not a session entry";
	if (entry.type === "compaction" || entry.type === "branch_summary")
		return typeof entry.summary === "string" ? entry : "no summary";
	if (entry.type !== "message") return entry;
	if (!entry.message?.role) return "no message";
	if (entry.message.role !== "assistant") return entry;
	const { input, output, cacheRead, cacheWrite, cost } = entry.message.usage ?? {};
	return [input, output, cacheRead, cacheWrite, cost?.total].every(Number.isFinite)
		? entry
		: "usage is missing or not in numbers";
}
