import { sumBy } from "../utils/math.ts";

const MIN_NAME_WIDTH = 16;
const COLUMN_GAP = 2;

/** Truncates or pads `text` to `width` columns. */
export type FitToWidth = (text: string, width: number) => string;

export interface Column {
	heading: string;
	/** One for each row. A column whose cells are all "–" is omitted. */
	cells: string[];
	/** If the table is too wide, columns are dropped in ascending order of this. Columns without it always stay. */
	priority?: number;
}

/** Returns the heading line and one line for each of `names.cells`, in at most `width` terminal columns. */
export function layOutTable(names: Column, columns: Column[], width: number, fitName: FitToWidth): string[] {
	const getWidth = ({ heading, cells }: Column): number =>
		cells.reduce((maxWidth, { length }) => Math.max(maxWidth, length), heading.length);
	const shown = new Map(
		columns
			.filter(({ cells }) => cells.some((cell) => cell !== "–"))
			.map((column) => [column, getWidth(column) + COLUMN_GAP]),
	);
	const getAvailableWidth = (): number => width - sumBy(shown.values(), Number);
	const optionalColumns = columns.filter(({ priority }) => priority !== undefined);
	for (const column of optionalColumns.sort((a, b) => Number(a.priority) - Number(b.priority)))
		if (getAvailableWidth() < Math.min(MIN_NAME_WIDTH, getWidth(names))) shown.delete(column);
	const nameWidth = Math.max(1, Math.min(getWidth(names), getAvailableWidth()));
	return [names.heading, ...names.cells].map(
		(name, index) =>
			fitName(name, nameWidth) +
			[...shown]
				.map(([{ heading, cells }, columnWidth]) => (cells[index - 1] ?? heading).padStart(columnWidth))
				.join(""),
	);
}
