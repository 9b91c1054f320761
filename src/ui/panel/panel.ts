import type { Component, Focusable, Keybinding, KeyId } from "@earendil-works/pi-tui";
import { Input, matchesKey, wrapTextWithAnsi } from "../../pi-host.ts";
import type { PlanningContext } from "../../planning-context.ts";
import type { PassAccount } from "../../savings/pass-ledger.ts";
import type { Override } from "../../session/journal-records.ts";
import { formatCount, pluralize } from "../../utils/format.ts";
import { type Colorize, wrapText } from "../../utils/layout.ts";
import { toSingleLine } from "../../utils/text.ts";
import { getOverheadParts, type PromptInventory } from "../status/overhead-breakdown.ts";
import { getInventory, type InventoryEntry } from "../status/part-inventory.ts";
import { getWindowBreakdown, type WindowCategory } from "../status/window-breakdown.ts";
import { createCacheTable } from "./cache-table.ts";
import { Comparison } from "./comparison.ts";
import { Draft, type OverrideAction } from "./draft.ts";
import { Finder } from "./finder.ts";
import { type FrameHost, getBodyHeight, MAX_JUMP_ROWS, renderFrame } from "./frame.ts";
import { PartList } from "./item-list.ts";
import { createOverheadTable, createPassTable, renderTable, type Table } from "./tables.ts";
import { renderWindowBar } from "./window-bar.ts";

export interface PanelHost extends FrameHost {
	promptInventory: PromptInventory;
	/** Closes the panel. `records` are the overrides to apply. */
	closePanel(records: Override[]): void;
}

const TABS = ["Items", "Passes", "System and tools", "Cache"] as const;
const VERB_KEYS: [KeyId, OverrideAction][] = [
	["p", "pin"],
	["d", "drop"],
	["r", "restore"],
];

/** The panel of `/context-diet show`. It never modifies the session, and passes overrides to `host.closePanel`. */
export class Panel implements Component, Focusable {
	focused = false;
	/** In pi's fullscreen mode, paging keys would otherwise scroll the conversation. */
	readonly capturesViewportInput = true;

	private readonly context: PlanningContext;
	private readonly host: PanelHost;
	private readonly windowBreakdown: Record<WindowCategory, number>;
	private readonly allItems: PartList;
	/** `allItems`, or the parts of the pass that the user has opened. */
	private list: PartList;
	private tab: (typeof TABS)[number] = "Items";
	/** The visible table. Undefined while `list` is visible. */
	private table: Table<unknown> | undefined;
	/** Retained across tab switches, to preserve its selection. */
	private passTable: Table<PassAccount> | undefined;
	private readonly draft: Draft;
	private readonly filterInput = new Input();
	private isFiltering = false;
	private comparison: Comparison | undefined;
	private finder: Finder | undefined;
	/** Why the last key press had no effect. */
	private errorText: string | undefined;
	private isDiscarding = false;
	private pageRows = 2;

	constructor(context: PlanningContext, host: PanelHost) {
		this.context = context;
		this.host = host;
		this.windowBreakdown = getWindowBreakdown(context, host.promptInventory);
		this.allItems = new PartList(getInventory(context));
		this.list = this.allItems;
		this.draft = new Draft(context);
	}

	invalidate(): void {}

	handleInput(data: string): void {
		const matchesBinding = (binding: Keybinding): boolean => this.host.keybindings.matches(data, binding);
		const wasDiscarding = this.isDiscarding;
		[this.errorText, this.isDiscarding] = [undefined, false];
		if (matchesBinding("tui.select.up") || matchesBinding("tui.select.down"))
			this.moveCursor(matchesBinding("tui.select.up") ? -1 : 1);
		else if (matchesBinding("tui.select.pageUp")) this.moveCursor(-this.pageRows);
		else if (matchesBinding("tui.select.pageDown")) this.moveCursor(this.pageRows);
		else if (matchesBinding("tui.select.cancel")) this.goBack(wasDiscarding);
		else if (matchesBinding("tui.select.confirm") && this.finder) this.finder.search();
		else if (matchesBinding("tui.select.confirm")) this.confirmSelection();
		else if (this.finder) this.finder.input.handleInput(data);
		else if (this.isFiltering) {
			this.filterInput.handleInput(data);
			this.list.filter(this.filterInput.getValue());
		} else if (matchesKey(data, "tab") || matchesKey(data, "shift+tab"))
			this.switchTab(matchesKey(data, "tab") ? 1 : -1);
		else this.handleLetter(data);
	}

	render(outerWidth: number): string[] {
		const { paint } = this.host;
		const width = Math.max(1, outerWidth - 2);
		const top = this.comparison
			? this.renderHeader(width)
			: [
					...renderWindowBar(this.windowBreakdown, this.context.profile.model.contextWindow, width, paint),
					this.renderTabLine(),
				];
		const bottom = this.renderFooter(width);
		const height = getBodyHeight(this.host, top.length + bottom.length);
		this.pageRows = Math.max(2, this.comparison ? height >> 1 : height - 1);
		const body =
			(this.finder ?? this.comparison)?.render(width, height, paint) ??
			(this.table && renderTable(this.table, width, height, paint)) ??
			this.list.render(width, height, paint, (part) => this.draft.getPendingAction(part));
		return renderFrame([...top, ...body, ...bottom], outerWidth, paint);
	}

	private moveCursor(rowCount: number): void {
		const scrollable = this.finder ?? this.comparison;
		if (scrollable) scrollable.scroll(rowCount);
		else (this.table ?? this.list).cursor.move(rowCount);
	}

	private switchTab(steps: number): void {
		const { context, host } = this;
		this.tab = TABS.at((TABS.indexOf(this.tab) + steps) % TABS.length) ?? "Items";
		this.comparison = undefined;
		this.showItems(this.allItems);
		if (this.tab === "Passes") {
			this.passTable ??= createPassTable(context);
			this.table = this.passTable;
		} else if (this.tab === "Cache") this.table = createCacheTable(context);
		else if (this.tab !== "Items")
			this.table = createOverheadTable(getOverheadParts(context, host.promptInventory, this.windowBreakdown.system));
	}

	private showItems(list: PartList): void {
		this.clearFilter();
		[this.list, this.table] = [list, undefined];
	}

	private clearFilter(): void {
		this.isFiltering = false;
		if (this.filterInput.getValue()) this.list.filter("");
		this.filterInput.setValue("");
	}

	private renderTabLine(): string {
		const { paint } = this.host;
		const pass = this.tab === "Passes" && !this.table && this.passTable?.cursor.getSelectedRow();
		const tabLabels = TABS.map((tab) => (tab === this.tab ? paint("accent", `[${tab}]`) : paint("muted", ` ${tab} `)));
		return tabLabels.join(" ") + (pass ? paint("text", `  at turn ${pass.turn}`) : "");
	}

	private goBack(wasDiscarding: boolean): void {
		if (this.finder) this.finder = undefined;
		else if (this.comparison) this.comparison = undefined;
		else if (this.isFiltering || this.filterInput.getValue()) this.clearFilter();
		else if (this.tab === "Passes" && !this.table) this.switchTab(0);
		else if (this.draft.getChangeCount() > 0 && !wasDiscarding) {
			[this.errorText, this.isDiscarding] = ["Press a to apply your changes, or this key again to discard them.", true];
		} else this.host.closePanel([]);
	}

	private confirmSelection(): void {
		const part = this.isFiltering || this.comparison ? undefined : this.getSelectedEntry()?.part;
		const pass = this.table === this.passTable && this.passTable?.cursor.getSelectedRow();
		if (pass) this.showItems(new PartList(getInventory(this.context, pass)));
		this.comparison = part && new Comparison(part, this.context.session);
		this.isFiltering = false;
	}

	private handleLetter(data: string): void {
		const { draft, list } = this;
		const [, verb] = VERB_KEYS.find(([key]) => matchesKey(data, key)) ?? [];
		const part = this.getSelectedEntry()?.part;
		const refusal = verb && part && draft.toggle(verb, part);
		if (refusal) this.errorText = `Cannot ${verb} this: ${refusal}.`;
		else if (matchesKey(data, "a") && draft.preview?.fits) this.host.closePanel(draft.records());
		else if (matchesKey(data, "home")) this.moveCursor(Number.NEGATIVE_INFINITY);
		else if (matchesKey(data, "end")) this.moveCursor(MAX_JUMP_ROWS);
		else if (this.comparison || this.table) return;
		else if (matchesKey(data, "/")) this.isFiltering = true;
		else if (matchesKey(data, "f")) this.finder = new Finder(this.context);
		else if (matchesKey(data, "s")) list.cycleSort();
	}

	private getSelectedEntry(): InventoryEntry | undefined {
		return this.table || this.finder ? undefined : this.list.cursor.getSelectedRow();
	}

	private renderHeader(width: number): string[] {
		return wrapTextWithAnsi(this.getSelectedEntry()?.label ?? "", width)
			.slice(0, 2)
			.map((line) => this.host.paint("text", line));
	}

	/** Renders the selected part's state, the filter, the cost estimate of pending changes, and the key hints. */
	private renderFooter(width: number): string[] {
		const { draft, filterInput, errorText } = this;
		const { paint } = this.host;
		const { preview } = draft;
		const entry = this.getSelectedEntry();
		const refetchText = entry?.isRefetched ? " The agent re-fetched it." : "";
		const sentText =
			entry && entry.sentTokens !== entry.tokens ? `, sent as ${formatCount(entry.sentTokens)} tokens` : "";
		const renderText = (color: Parameters<Colorize>[0], text: string | undefined, separator = " "): string[] =>
			text ? wrapText(text, width, separator).map((line) => paint(color, line)) : [];
		if (this.finder) this.finder.input.focused = this.focused;
		filterInput.focused = this.focused && this.isFiltering;
		return [
			...renderText(
				"text",
				entry && `${toSingleLine(entry.part.id, 20)} is ${entry.state}${sentText}: ${entry.why}.${refetchText}`,
			),
			...(this.table?.getFootnotes() ?? []).flatMap((footnote) => renderText("text", footnote)),
			...(this.isFiltering
				? filterInput.render(width)
				: renderText("muted", filterInput.getValue() && `Filter: ${toSingleLine(filterInput.getValue(), 50)}`)),
			...renderText(
				preview?.fits ? "warning" : "error",
				preview && `${pluralize(draft.getChangeCount(), "change")} pending: ${preview.text}.`,
			),
			...renderText("error", errorText),
			...renderText("dim", this.getKeyHints().join(" · "), " · "),
		];
	}

	private getKeyHints(): string[] {
		const [confirmKey, cancelKey] = (["tui.select.confirm", "tui.select.cancel"] as const).map(
			(key) => this.host.keybindings.getKeys(key)[0],
		);
		const changeHints = [
			...VERB_KEYS.map((keyAndVerb) => keyAndVerb.join(" ")),
			...(this.draft.preview?.fits ? ["a apply"] : []),
		];
		if (this.finder) return [`${confirmKey} search`, "↑↓ scroll", `${cancelKey} back`];
		if (this.isFiltering) return ["type a tool, path, state or id", `${confirmKey} keep`, `${cancelKey} clear`];
		if (this.comparison) return ["↑↓ scroll", ...changeHints, `${cancelKey} back`];
		const openHints = this.table === this.passTable ? [`${confirmKey} list items`] : [];
		if (this.table)
			return ["↑↓ move", ...openHints, "tab next", ...changeHints.slice(VERB_KEYS.length), `${cancelKey} close`];
		const exitHint = `${cancelKey} ${this.tab === "Passes" ? "back" : "close"}`;
		return ["↑↓ move", `${confirmKey} view`, ...changeHints, "/ filter", "f find", "s sort", "tab next", exitHint];
	}
}
