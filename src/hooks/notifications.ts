import { Buffer } from "node:buffer";
import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { EXTENSION_NAME } from "../extension-name.ts";
import { toJson } from "../utils/format.ts";
import { type Colorize, colorizePlain, DEFAULT_WIDTH } from "../utils/layout.ts";

const MARGIN_COLUMNS = 2;

export type NotificationLevel = "info" | "warning" | "error";

/** Shows `text` in the UI, or on stderr in print and JSON modes, whose stdout is reserved for the model's reply. */
export function notifyUser(ctx: ExtensionContext, text: string, level: NotificationLevel = "info"): void {
	ignoreErrors(() => {
		if (!ctx.hasUI) process.stderr.write(`${text}\n`);
		// pi dims info notices, which is too low in contrast for command output.
		else ctx.ui.notify(level === "info" ? getPaint(ctx)("text", text) : text, level);
	});
}

/** Prints `data` as one JSON document. Without a UI it writes to file descriptor 1, bypassing pi's stdout guard. */
export async function printJson(ctx: ExtensionContext, data: object): Promise<void> {
	if (ctx.hasUI) return ctx.ui.notify(toJson(data), "info");
	for (let remainingBytes = Buffer.from(`${toJson(data)}\n`); remainingBytes.length > 0;) {
		try {
			remainingBytes = remainingBytes.subarray(writeSync(1, remainingBytes));
		} catch (error) {
			// EAGAIN: the pipe is full, so retry. EPIPE: the reader has closed it.
			const { code } = error as NodeJS.ErrnoException;
			if (code === "EPIPE") return;
			if (code !== "EAGAIN") throw error;
			await sleep(5);
		}
	}
}

export function warnUser(ctx: ExtensionContext, text: string): void {
	notifyUser(ctx, `context-diet: ${text}`, "warning");
}

export function setStatus(ctx: ExtensionContext, text: string | undefined): void {
	ignoreErrors(() => ctx.ui.setStatus(EXTENSION_NAME, text));
}

/** Returns the width available to a notice, in terminal columns. */
export function getNoticeWidth(ctx: ExtensionContext): number {
	return ctx.mode === "tui" && process.stdout.columns
		? Math.min(DEFAULT_WIDTH, process.stdout.columns - MARGIN_COLUMNS)
		: DEFAULT_WIDTH;
}

export function getPaint(ctx: ExtensionContext): Colorize {
	return ctx.mode === "tui" ? (color, text) => ctx.ui.theme.fg(color, text) : colorizePlain;
}

/**
 * Runs `callback` and returns undefined if it throws. Use it only where a failure cannot be reported and nothing
 * depends on the result, such as UI updates.
 */
export function ignoreErrors<Result>(callback: () => Result): Result | undefined {
	try {
		return callback();
	} catch {
		return undefined;
	}
}
