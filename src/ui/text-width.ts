// Fits text to a number of terminal columns.
import { truncateToWidth, visibleWidth } from "../pi-host.ts";
import type { MessagePart } from "../session/message-parts.ts";
import { getPath } from "../session/message-parts.ts";
import { sliceEnd, toPrintable } from "../utils/text.ts";

/** Truncates or pads `text` to `width` columns. */
export function fitToWidth(text: string, width: number): string {
	return toPrintable(truncateToWidth(text, width, "…", true));
}

/** Fits a part's `label` to `width` columns. A path is truncated at its start, to keep the file name. */
export function fitLabel(part: MessagePart, label: string, width: number): string {
	return fitToWidth(
		getPath(part)
			? `${part.tool} ${truncateStart(label.slice(part.tool.length + 1), width - part.tool.length - 1)}`
			: label,
		width,
	);
}

/** Returns the longest suffix of `text` that fits `width` columns, with a leading ellipsis if truncated. */
export function truncateStart(text: string, width: number): string {
	if (visibleWidth(text) <= width) return text;
	let suffix = sliceEnd(text, width);
	while (suffix && visibleWidth(suffix) >= width) suffix = sliceEnd(suffix, suffix.length - 1);
	return `…${suffix}`;
}
