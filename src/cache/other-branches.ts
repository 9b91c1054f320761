import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { decodeRecord } from "../session/journal-records.ts";
import { getReply, renewsCache } from "../session/session-entries.ts";

/**
 * The time at which each model, by `provider/id`, last received the prefix of `branch` in a request on another branch.
 * `entries` are those of the whole tree, parents first. A request after a pass or a compaction had a different prefix,
 * and is ignored.
 */
export function findUsesOnOtherBranches(branch: SessionEntry[], entries: SessionEntry[]): Map<string, number> {
	const branchIds = new Set(branch.map(({ id }) => id));
	const sharedEntries = branch.slice(Math.max(0, branch.findLastIndex(changesPrefix)));
	/** The entries that continue the prefix, each with the model that had last answered. */
	const modelsByEntryId = new Map<string | null, string>();
	const sharedIds = new Set(sharedEntries.map(({ id }) => id));
	const lastUseTimes = new Map<string, number>();
	for (const entry of entries) {
		const continuesPrefix = branchIds.has(entry.id)
			? sharedIds.has(entry.id)
			: modelsByEntryId.has(entry.parentId) && !changesPrefix(entry);
		if (!continuesPrefix) continue;
		const reply = getReply(entry);
		const model = reply ? `${reply.provider}/${reply.model}` : (modelsByEntryId.get(entry.parentId) ?? "");
		modelsByEntryId.set(entry.id, model);
		if (branchIds.has(entry.id) || !renewsCache(entry)) continue;
		lastUseTimes.set(model, Math.max(lastUseTimes.get(model) ?? 0, Date.parse(entry.timestamp)));
	}
	return lastUseTimes;
}

function changesPrefix(entry: SessionEntry): boolean {
	const record = decodeRecord(entry);
	return entry.type === "compaction" || (record?.type === "pass" && record.reason !== "upkeep");
}
