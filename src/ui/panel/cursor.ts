/** The selected row of a list, and the rows around it that fit on screen. */
export class Cursor<Row> {
	readonly rows: readonly Row[];
	selectedIndex = 0;

	constructor(rows: readonly Row[]) {
		this.rows = rows;
	}

	getSelectedRow(): Row | undefined {
		return this.rows[this.selectedIndex];
	}

	/** A move of one step wraps around, as in pi's own lists. Larger moves are clamped. */
	move(steps: number): void {
		const { length } = this.rows;
		const requestedPosition =
			Math.abs(steps) === 1 ? (this.selectedIndex + steps + length) % (length || 1) : this.selectedIndex + steps;
		this.selectedIndex = Math.max(0, Math.min(length - 1, requestedPosition));
	}

	/** Renders at most `height` rows, centred on the selection. */
	renderRows(height: number, renderRow: (row: Row, isSelected: boolean) => string): string[] {
		const firstIndex = Math.max(0, Math.min(this.selectedIndex - (height >> 1), this.rows.length - height));
		return this.rows
			.slice(firstIndex, firstIndex + height)
			.map((row, index) => renderRow(row, firstIndex + index === this.selectedIndex));
	}
}
