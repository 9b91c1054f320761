// Detects writes to session files by other processes, after which appending an entry would change what pi resumes.
import { Buffer } from "node:buffer";
import { closeSync, existsSync, fstatSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

/**
 * True if the session file still ends with this process's leaf entry. pi resumes a session at the file's last entry.
 */
export function endsAtOwnEntry({ sessionManager }: ExtensionContext): boolean {
	const [file, leaf] = [sessionManager.getSessionFile(), sessionManager.getLeafEntry()];
	if (!file || !leaf || !existsSync(file)) return true;
	const line = Buffer.from(`${JSON.stringify(leaf)}\n`);
	const descriptor = openSync(file, "r");
	try {
		const tail = Buffer.alloc(line.length);
		readSync(descriptor, tail, 0, tail.length, Math.max(0, fstatSync(descriptor).size - tail.length));
		return tail.equals(line);
	} finally {
		closeSync(descriptor);
	}
}

/** True if no session file in the directory is newer than this one. `pi --continue` opens the last modified. */
export function isLatestSession({ sessionManager }: ExtensionContext): boolean {
	const file = sessionManager.getSessionFile();
	if (!file || !existsSync(file)) return true;
	const getModifiedTime = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
	const ownModifiedTime = getModifiedTime(file);
	return readdirSync(dirname(file)).every(
		(name) => !name.endsWith(".jsonl") || getModifiedTime(join(dirname(file), name)) <= ownModifiedTime,
	);
}
