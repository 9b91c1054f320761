import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { EXTENSION_NAME } from "../extension-name.ts";
import { ignoreErrors, notifyUser } from "../hooks/notifications.ts";
import { getAgentDir } from "../pi-host.ts";

const MARKER_FILE_NAME = `${EXTENSION_NAME}.hint-shown`;
const HINT =
	"🥗 context-diet is installed. Run /context-diet report to see what it would have saved on this project's past sessions, or /context-diet report all for every project.";

/**
 * Points to the report on the first start in the terminal UI. The hint is shown only by the process that creates the
 * marker file, so it cannot repeat if the agent directory is read-only.
 */
export function showFirstStartHint(ctx: ExtensionContext): void {
	if (ctx.mode !== "tui") return;
	ignoreErrors(() => {
		writeFileSync(join(getAgentDir(), MARKER_FILE_NAME), "", { flag: "wx" });
		notifyUser(ctx, HINT);
	});
}
