import type { Component, Keybinding } from "@earendil-works/pi-tui";
import { matchesKey } from "../../pi-host.ts";
import { wrapText } from "../../utils/layout.ts";
import type { RequestSection } from "../status/request-sections.ts";
import { type FrameHost, getBodyHeight, MAX_JUMP_ROWS, renderFrame } from "./frame.ts";
import { Pager } from "./pager.ts";

/** The pager of `/context-diet preview`. Only the sections that it scrolls through are formatted and wrapped. */
export class RequestViewer implements Component {
	/** In pi's fullscreen mode, paging keys would otherwise scroll the conversation. */
	readonly capturesViewportInput = true;

	private readonly sections: RequestSection[];
	private readonly host: FrameHost;
	private readonly closeViewer: () => void;
	private readonly pagers = new Map<number, Pager>();
	/** The first visible row: its section, and its index there. Row 0 is the section's title. */
	private sectionIndex = 0;
	private rowIndex = 0;
	/** The size of the body at the last render. */
	private width = 1;
	private height = 1;
	/** Why the last key press had no effect. */
	private errorText: string | undefined;

	constructor(sections: RequestSection[], host: FrameHost, closeViewer: () => void) {
		[this.sections, this.host, this.closeViewer] = [sections, host, closeViewer];
	}

	invalidate(): void {}

	handleInput(data: string): void {
		const matchesBinding = (binding: Keybinding): boolean => this.host.keybindings.matches(data, binding);
		this.errorText = undefined;
		if (matchesBinding("tui.select.cancel") || matchesKey(data, "q")) this.closeViewer();
		else if (matchesBinding("tui.select.up")) this.scroll(-1);
		else if (matchesBinding("tui.select.down")) this.scrollDown(1);
		else if (matchesBinding("tui.select.pageUp")) this.scroll(-this.height);
		else if (matchesBinding("tui.select.pageDown") || matchesKey(data, "space")) this.scrollDown(this.height);
		else if (matchesKey(data, "home")) this.showSection(0);
		else if (matchesKey(data, "end")) {
			this.showSection(this.sections.length - 1);
			this.scroll(this.countRows(this.sectionIndex, MAX_JUMP_ROWS) - this.height);
		} else if (matchesKey(data, "right")) this.showSection(Math.min(this.sectionIndex + 1, this.sections.length - 1));
		else if (matchesKey(data, "left")) this.showSection(Math.max(0, this.sectionIndex - Number(this.rowIndex === 0)));
		else if (matchesKey(data, "n") || matchesKey(data, "p")) this.showMarkedSection(matchesKey(data, "n"));
	}

	render(outerWidth: number): string[] {
		const { paint, keybindings } = this.host;
		this.width = Math.max(1, outerWidth - 2);
		const hints = `↑↓ scroll · space page · ←→ message · n/p next/previous edit · ${keybindings.getKeys("tui.select.cancel")[0]} close`;
		const footer = [
			this.errorText ? paint("error", this.errorText) : paint("muted", "To save it: /context-diet preview <file>"),
			...wrapText(hints, this.width, " · ").map((line) => paint("dim", line)),
		];
		this.height = getBodyHeight(this.host, footer.length);
		this.scroll(0);
		const rows = this.renderRows(this.height);
		return renderFrame([...rows, ...Array<string>(this.height - rows.length).fill(""), ...footer], outerWidth, paint);
	}

	/** Renders at most `maxCount` rows, starting at the first visible one. */
	private renderRows(maxCount: number): string[] {
		const { paint } = this.host;
		const rows: string[] = [];
		for (let index = this.sectionIndex; index < this.sections.length && rows.length < maxCount; index++) {
			const section = this.sections[index];
			const firstRow = index === this.sectionIndex ? this.rowIndex : 0;
			if (firstRow === 0) rows.push(paint(section?.mark ? "warning" : "accent", `── ${section?.title}`));
			const lines = this.getPager(index).getLines(Math.max(0, firstRow - 1), maxCount - rows.length, this.width);
			rows.push(...lines.map((line) => paint("text", line)));
		}
		return rows;
	}

	private showSection(index: number): void {
		[this.sectionIndex, this.rowIndex] = [index, 0];
	}

	private showMarkedSection(isForward: boolean): void {
		const isTarget = ({ mark }: RequestSection, index: number): boolean =>
			mark !== undefined && (isForward ? index > this.sectionIndex : index < this.sectionIndex);
		const index = isForward ? this.sections.findIndex(isTarget) : this.sections.findLastIndex(isTarget);
		if (index === -1) this.errorText = `No ${isForward ? "later" : "earlier"} message is edited.`;
		else this.showSection(index);
	}

	/** Stops once the request's last row is visible. */
	private scrollDown(rowCount: number): void {
		this.scroll(Math.max(0, this.renderRows(this.height + rowCount).length - this.height));
	}

	private scroll(rowCount: number): void {
		this.rowIndex += rowCount;
		while (this.rowIndex < 0 && this.sectionIndex > 0)
			this.rowIndex += this.countRows(--this.sectionIndex, MAX_JUMP_ROWS);
		this.rowIndex = Math.max(0, this.rowIndex);
		for (;;) {
			const sectionRows = this.countRows(this.sectionIndex, this.rowIndex);
			if (this.rowIndex < sectionRows) return;
			if (this.sectionIndex === this.sections.length - 1) this.rowIndex = sectionRows - 1;
			else [this.sectionIndex, this.rowIndex] = [this.sectionIndex + 1, this.rowIndex - sectionRows];
		}
	}

	/** Counts the title and at most `maxLines` lines of the section at `index`. */
	private countRows(index: number, maxLines: number): number {
		return 1 + this.getPager(index).getLines(0, maxLines, this.width).length;
	}

	private getPager(index: number): Pager {
		return this.pagers.getOrInsertComputed(index, () => new Pager(this.sections[index]?.getText() ?? ""));
	}
}
