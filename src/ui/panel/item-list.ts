import type { ThemeColor } from "@earendil-works/pi-coding-agent";
import type { MessagePart } from "../../session/message-parts.ts";
import { formatCount } from "../../utils/format.ts";
import type { Colorize } from "../../utils/layout.ts";
import { type InventoryEntry, PART_STATES } from "../status/part-inventory.ts";
import { fitLabel } from "../text-width.ts";
import { Cursor } from "./cursor.ts";

const SORT_ORDERS: [name: string, compare: (a: InventoryEntry, b: InventoryEntry) => number][] = [
	["size", () => 0],
	["age", (a, b) => b.age - a.age],
	["state", (a, b) => PART_STATES.indexOf(a.state) - PART_STATES.indexOf(b.state)],
	["tool", (a, b) => Number(a.part.tool > b.part.tool) - Number(a.part.tool < b.part.tool)],
];

const STATE_COLORS: Record<InventoryEntry["state"], ThemeColor> = {
	whole: "text",
	due: "warning",
	elided: "muted",
	pinned: "accent",
	protected: "success",
	compacted: "dim",
};

/** The reason column is shown if the list is at least `minListWidth` columns wide. */
const REASON_COLUMN = { minListWidth: 100, width: 42 };

/** A filtered and sorted list of message parts, with one selected. */
export class PartList {
	cursor: Cursor<InventoryEntry>;
	private readonly entries: InventoryEntry[];
	private sortIndex = 0;
	private filterWords: string[] = [];

	/** `entries` must be sorted largest first, which also breaks ties in every other sort order. */
	constructor(entries: InventoryEntry[]) {
		this.entries = entries;
		this.cursor = new Cursor(entries);
	}

	/** Keeps the entries whose state, label or id contains every word of `text`. */
	filter(text: string): void {
		this.filterWords = text.toLowerCase().split(/\s+/).filter(Boolean);
		this.rebuildCursor();
	}

	cycleSort(): void {
		this.sortIndex = (this.sortIndex + 1) % SORT_ORDERS.length;
		this.rebuildCursor();
	}

	/** `getPendingVerb` returns a part's pending change, which is shown instead of its state. */
	render(
		width: number,
		height: number,
		paint: Colorize,
		getPendingVerb: (part: MessagePart) => string | undefined,
	): string[] {
		const { cursor } = this;
		const reasonWidth = width >= REASON_COLUMN.minListWidth ? REASON_COLUMN.width : 0;
		const lines = cursor.renderRows(Math.max(1, height - 1), (entry, isSelected) => {
			const pendingVerb = getPendingVerb(entry.part);
			const prefix = `${isSelected ? "→" : " "}${formatCount(entry.tokens).padStart(7)}${String(entry.age).padStart(6)}  `;
			const state = (pendingVerb ? `→ ${pendingVerb}` : entry.state + (entry.isRefetched ? " ↺" : "")).padEnd(12);
			const label = fitLabel(entry.part, entry.label, Math.max(1, width - prefix.length - state.length - reasonWidth));
			const color = isSelected ? "accent" : "text";
			const reason = reasonWidth ? paint("muted", `  ${entry.why}`) : "";
			return (
				paint(color, prefix) +
				paint(pendingVerb ? "warning" : STATE_COLORS[entry.state], state) +
				paint(color, label) +
				reason
			);
		});
		const positionText = `${Math.min(cursor.selectedIndex + 1, cursor.rows.length)}/${cursor.rows.length}, by ${SORT_ORDERS[this.sortIndex]?.[0]}`;
		const emptyText = this.entries.length > 0 ? "  No item matches the filter." : "  No tool output or reasoning yet.";
		return [
			paint("muted", `  tokens   age  state       item (${positionText})`),
			...(lines.length > 0 ? lines : [paint("muted", emptyText)]),
		];
	}

	private rebuildCursor(): void {
		const matchers = this.filterWords.map(createMatcher);
		const matchesFilter = (entry: InventoryEntry): boolean => matchers.every((matches) => matches(entry));
		const filteredEntries = this.filterWords.length > 0 ? this.entries.filter(matchesFilter) : this.entries;
		this.cursor = new Cursor(filteredEntries.toSorted(SORT_ORDERS[this.sortIndex]?.[1]));
	}
}

/** Tests the cheapest fields first. The state is computed only if `word` occurs in the name of a state. */
function createMatcher(word: string): (entry: InventoryEntry) => boolean {
	const states = PART_STATES.filter((state) => state.includes(word));
	const matchesRefetched = "re-fetched".includes(word);
	const containsWord = (text: string): boolean => text.toLowerCase().includes(word);
	return (entry) =>
		containsWord(entry.part.tool) ||
		containsWord(entry.part.id) ||
		(matchesRefetched && entry.isRefetched) ||
		containsWord(entry.label) ||
		(states.length > 0 && states.includes(entry.state));
}
