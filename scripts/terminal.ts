// Shared utilities of the command-line scripts.
import { resolve } from "node:path";
import { getErrorMessage, toSingleLine } from "../src/utils/text.ts";

/** Resolves `path` against the caller's directory. npm runs a script in the package's, and sets INIT_CWD to the caller's. */
export function resolveFromCaller(path: string): string {
	return resolve(process.env.INIT_CWD ?? ".", path);
}

/** Replaces the progress line on a terminal. An empty `text` clears it. */
export function showProgress(text: string): void {
	if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${toSingleLine(text, (process.stderr.columns || 80) - 1)}`);
}

/** Runs `main`. If it throws, prints the error and `usage`, and sets exit code 2. */
export async function runScript(usage: string, main: () => Promise<void>): Promise<void> {
	if (process.argv.some((argument) => argument === "--help" || argument === "-h"))
		return console.log(`Usage: ${usage}`);
	try {
		await main();
	} catch (error) {
		showProgress("");
		console.error(`${getErrorMessage(error)}\nUsage: ${usage}`);
		process.exitCode = 2;
	}
}
