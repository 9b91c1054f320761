// The size and borders that the panel and the request viewer share.

import type { Theme } from "@earendil-works/pi-coding-agent";
import type { KeybindingsManager, TUI } from "@earendil-works/pi-tui";
import { truncateToWidth } from "../../pi-host.ts";
import type { Colorize } from "../../utils/layout.ts";

/** The maximum rows that one press of End moves, which bounds its time on a very large result. */
export const MAX_JUMP_ROWS = 20_000;
/** The terminal rows left for pi's footer. */
const RESERVED_ROWS = 5;
/** Keeps the conversation visible in a tall terminal. */
const MAX_HEIGHT = 36;
const BORDER_ROWS = 2;

export interface FrameHost {
	paint: Colorize;
	keybindings: Pick<KeybindingsManager, "matches" | "getKeys">;
	/** Returns the terminal's height in rows. */
	getRowCount(): number;
}

export function createFrameHost(tui: TUI, theme: Theme, keybindings: FrameHost["keybindings"]): FrameHost {
	return { paint: (color, text) => theme.fg(color, text), keybindings, getRowCount: () => tui.terminal.rows };
}

/** Returns the rows left for the body, after the borders and `usedRows` of header and footer. */
export function getBodyHeight(host: FrameHost, usedRows: number): number {
	return Math.max(2, Math.min(MAX_HEIGHT, host.getRowCount() - RESERVED_ROWS) - usedRows - BORDER_ROWS);
}

export function renderFrame(lines: string[], outerWidth: number, paint: Colorize): string[] {
	const border = paint("border", "─".repeat(outerWidth));
	return [border, ...lines.map((line) => truncateToWidth(` ${line}`, outerWidth - 1, "…")), border];
}
