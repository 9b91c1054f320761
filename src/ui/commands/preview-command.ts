import { writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { buildNextRequest } from "../../hooks/dry-run.ts";
import { notifyUser } from "../../hooks/notifications.ts";
import { getErrorMessage, showControlChars } from "../../utils/text.ts";
import { createFrameHost } from "../panel/frame.ts";
import { RequestViewer } from "../panel/request-viewer.ts";
import { getSentTools } from "../status/prompt-inventory.ts";
import { formatSections, getRequestSections } from "../status/request-sections.ts";
import { type Invocation, NO_MODEL_MESSAGE, UsageError, unquoteArgument } from "./command-types.ts";

const WRITE_ERRORS: Record<string, string> = {
	EEXIST: "it already exists. Expected the path of a new file",
	ENOENT: "its directory does not exist",
};

export async function showPreview({ runtime, ctx, args: [argument] }: Invocation): Promise<void> {
	const path = argument === undefined ? undefined : resolveOutputPath(ctx.cwd, argument);
	const dryRun = buildNextRequest(runtime, ctx);
	if (!dryRun) throw new Error(NO_MODEL_MESSAGE);
	const sections = getRequestSections(dryRun, ctx.getSystemPrompt(), getSentTools(runtime.pi, ctx));
	if (path) {
		await writeNewFile(path, formatSections(sections));
		notifyUser(ctx, `Wrote the next request to ${showControlChars(path)}`);
	} else if (ctx.mode === "tui") {
		await ctx.ui.custom<void>(
			(tui, theme, keybindings, close) => new RequestViewer(sections, createFrameHost(tui, theme, keybindings), close),
		);
	} else notifyUser(ctx, showControlChars(formatSections(sections)));
}

function resolveOutputPath(cwd: string, argument: string): string {
	const path = unquoteArgument(argument);
	// An option such as `--json` is not meant as a file name.
	if (!path || path.startsWith("-") || /\p{Cc}/u.test(path))
		throw new UsageError(`Invalid file name "${showControlChars(path)}". Expected a path such as request.txt.`);
	return resolve(cwd, path.replace(/^~(?=\/|$)/, homedir));
}

/** The file is private to the user, since a request may contain secrets. */
async function writeNewFile(path: string, text: string): Promise<void> {
	try {
		await writeFile(path, text, { flag: "wx", mode: 0o600 });
	} catch (error) {
		const cause = WRITE_ERRORS[(error as NodeJS.ErrnoException).code ?? ""] ?? getErrorMessage(error);
		throw new Error(`cannot write ${path}: ${cause}`);
	}
}
