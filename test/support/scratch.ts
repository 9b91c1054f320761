import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const cleanups = [];

/** Runs after the current test, newest first. */
export function afterTest(cleanup) {
	cleanups.push(cleanup);
}

export async function cleanUp() {
	while (cleanups.length > 0) await cleanups.pop()();
}

export function createTempDirectory(parentDirectory = tmpdir()) {
	const directory = mkdtempSync(join(parentDirectory, "diet-test-"));
	afterTest(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
	return directory;
}

export async function waitUntil(condition, timeoutMs = 20_000) {
	const deadline = performance.now() + timeoutMs;
	while (!condition()) {
		if (performance.now() > deadline) throw new Error(`Timed out waiting for ${condition}`);
		await Bun.sleep(5);
	}
}
