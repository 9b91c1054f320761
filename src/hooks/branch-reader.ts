import { existsSync, readFileSync } from "node:fs";
import type { ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { findUsesOnOtherBranches } from "../cache/other-branches.ts";
import { type ModelInfoProvider, ModelProfiles } from "../models/model-profiles.ts";
import { parseSessionEntries } from "../pi-host.ts";
import { isOwnEntry, renewsCache } from "../session/session-entries.ts";
import { Transcript } from "../session/transcript.ts";
import { Session } from "../session-reducer.ts";

type SessionManager = ExtensionContext["sessionManager"];

/** Keeps a `Session` in sync with pi's active branch, reading only new entries. */
export class BranchReader {
	private session: Session | undefined;
	private leaf: SessionEntry | undefined;

	/** An entry that throws is reported to `onError` and skipped. The other entries are still added. */
	sync(ctx: ExtensionContext, getModelInfo: () => ModelInfoProvider, onError: (error: unknown) => void): Session {
		const { sessionManager } = ctx;
		const newEntries: SessionEntry[] = [];
		let entry = sessionManager.getLeafEntry();
		while (entry && entry !== this.leaf) {
			newEntries.push(entry);
			entry = entry.parentId ? sessionManager.getEntry(entry.parentId) : undefined;
		}
		const cachedSession = entry === this.leaf ? this.session : undefined;
		const session = cachedSession ?? new Session(new Transcript(new ModelProfiles(getModelInfo()), ctx.cwd));
		this.session = session;
		this.leaf = newEntries[0] ?? entry;
		const resumeEntries = cachedSession ? undefined : findResumeEntries(sessionManager);
		for (const newEntry of newEntries.reverse()) {
			try {
				if (resumeEntries?.has(newEntry)) session.addChanges({ hasExternalChange: true });
				session.add(newEntry);
			} catch (error) {
				onError(error);
			}
		}
		if (resumeEntries?.has(undefined)) session.addChanges({ hasExternalChange: true });
		try {
			const allEntries = cachedSession ? [] : [...readParentEntries(sessionManager), ...sessionManager.getEntries()];
			if (allEntries.length > newEntries.length)
				session.cache.observeOtherBranches(findUsesOnOtherBranches(newEntries, allEntries));
		} catch (error) {
			onError(error);
		}
		return session;
	}
}

/**
 * Returns the entries at which this branch was resumed after `/tree` or a fork; undefined represents the next entry.
 * The time gap before such an entry is not the cache's idle time.
 */
function findResumeEntries(sessionManager: SessionManager): Set<SessionEntry | undefined> {
	const entries = sessionManager.getEntries();
	const header = sessionManager.getHeader();
	const resumeEntries = new Set<SessionEntry | undefined>(
		entries.filter((entry, index) => index > 0 && entry.parentId !== entries[index - 1]?.id),
	);
	if (entries.at(-1) !== sessionManager.getLeafEntry()) resumeEntries.add(undefined);
	if (header?.parentSession) resumeEntries.add(entries.find((entry) => isOwnEntry(entry, header)));
	return resumeEntries;
}

/** Reads the entries of a fork's parent session. Returns none once the fork has made a request of its own. */
function readParentEntries(sessionManager: SessionManager): SessionEntry[] {
	const header = sessionManager.getHeader();
	if (!header?.parentSession || !existsSync(header.parentSession)) return [];
	if (sessionManager.getEntries().some((entry) => isOwnEntry(entry, header) && renewsCache(entry))) return [];
	return parseSessionEntries(readFileSync(header.parentSession, "utf8")).filter((entry) => entry.type !== "session");
}
