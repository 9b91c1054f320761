// Finds the files that can hold copies of each other's entries.
import { existsSync } from "node:fs";
import type { SessionEntry, SessionHeader } from "@earendil-works/pi-coding-agent";
import { getEntryCost } from "../session/session-entries.ts";
import type { SavedSession } from "./session-parser.ts";

export class SessionFamilies {
	private readonly fileNames: Set<string>;
	/** The added files by session, which backups share, and by first entry, which forks share. */
	private readonly filesByKey = new Map<string, string[]>();

	constructor(files: string[]) {
		this.fileNames = new Set(files.map(getFileName));
	}

	/** Whether `header` is a fork's, and its parent is neither at the recorded path nor among the report's files. */
	isOrphan(header: SessionHeader): boolean {
		const parent: unknown = header.parentSession || Reflect.get(header, "branchedFrom");
		return typeof parent === "string" && !this.fileNames.has(getFileName(parent)) && !existsSync(parent);
	}

	/** The added files that may already account for entries of `session`. */
	getRelatedFiles(session: SavedSession): Set<string> {
		const keys = getKeys(session).slice(0, this.isOrphan(session.header) ? 2 : 1);
		return new Set(keys.flatMap((key) => this.filesByKey.get(key) ?? []));
	}

	add(session: SavedSession, file: string): void {
		for (const key of getKeys(session)) this.filesByKey.getOrInsertComputed(key, () => []).push(file);
	}
}

/**
 * Returns a key that is equal for an entry and its copy. Ids differ: pi regenerates them whenever it reads its oldest
 * format.
 */
export function getFingerprint(entry: SessionEntry): string {
	return `${entry.type} ${entry.timestamp} ${getEntryCost(entry)}`;
}

function getKeys({ header, entries }: SavedSession): string[] {
	return [`${header.id} ${header.cwd}`, ...entries.slice(0, 1).map(getFingerprint)];
}

/** `path` can come from another operating system, and its file can have been compressed since. */
function getFileName(path: string): string {
	return path.replace(/^.*[/\\]|\.gz$/gi, "");
}
