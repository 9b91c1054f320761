import { truncateToWidth } from "../../pi-host.ts";
import type { SessionState } from "../../planning-context.ts";
import { getOriginalText } from "../../recall/recall-targets.ts";
import { getEditedText } from "../../session/edit-kinds.ts";
import type { MessagePart } from "../../session/message-parts.ts";
import type { Colorize } from "../../utils/layout.ts";
import { Pager } from "./pager.ts";

const MIN_SIDE_BY_SIDE_WIDTH = 100;
const DIVIDER = " │ ";

/** Shows a part's original text beside its sent text, or above it in a narrow terminal. Both scroll together. */
export class Comparison {
	private readonly original: Pager;
	private readonly sent: Pager;
	private offset = 0;

	constructor(part: MessagePart, { transcript, journal }: SessionState) {
		const original = getOriginalText(part) || "(no text)";
		const edit = journal.edits.get(part);
		const uneditedText = journal.altered.has(part.id)
			? "(modified by another extension)"
			: "(identical to the original)";
		this.original = new Pager(original);
		const sent = edit ? getEditedText(original, edit) || "(nothing)" : uneditedText;
		this.sent = new Pager(transcript.isLive(part) ? sent : "(replaced by the compaction's log or summary)");
	}

	scroll(lineCount: number): void {
		this.offset = Math.max(0, this.offset + lineCount);
	}

	render(width: number, height: number, paint: Colorize): string[] {
		const isSideBySide = width >= MIN_SIDE_BY_SIDE_WIDTH;
		const paneWidth = isSideBySide ? (width - DIVIDER.length) >> 1 : width;
		const sent = this.sent.getPage(this.offset, Math.max(1, isSideBySide ? height - 1 : (height >> 1) - 1), paneWidth);
		const original = this.original.getPage(
			this.offset,
			Math.max(1, height - (isSideBySide ? 1 : sent.lines.length + 2)),
			paneWidth,
		);
		this.offset = Math.max(original.from, sent.from);
		const renderPane = (title: string, lines: string[]): string[] => [
			paint("accent", title),
			...lines.map((line) => paint("text", line)),
		];
		const [left, right] = [renderPane("Original", original.lines), renderPane("Sent to the model", sent.lines)];
		if (!isSideBySide) return [...left, ...right];
		return Array.from(
			{ length: Math.max(left.length, right.length) },
			(_, row) =>
				truncateToWidth(left[row] ?? "", paneWidth, "", true) + paint("borderMuted", DIVIDER) + (right[row] ?? ""),
		);
	}
}
