import { Input } from "../../pi-host.ts";
import type { PlanningContext } from "../../planning-context.ts";
import { searchForUser } from "../../recall/search-answer.ts";
import type { Colorize } from "../../utils/layout.ts";
import { Pager } from "./pager.ts";

/** The panel's search: a query input above the results of the last search. */
export class Finder {
	readonly input = new Input();
	private readonly context: PlanningContext;
	private results = new Pager("Type a query to search the elided text.");
	private offset = 0;

	constructor(context: PlanningContext) {
		this.context = context;
	}

	search(): void {
		const query = this.input.getValue();
		if (query.trim()) [this.results, this.offset] = [new Pager(searchForUser(this.context, query)), 0];
	}

	scroll(lineCount: number): void {
		this.offset = Math.max(0, this.offset + lineCount);
	}

	render(width: number, height: number, paint: Colorize): string[] {
		const { lines, from } = this.results.getPage(this.offset, Math.max(1, height - 1), width);
		this.offset = from;
		return [...this.input.render(width), ...lines.map((line) => paint("text", line))];
	}
}
