/** Calls `onExhausted` once less than twice the highest request cost remains, since one request may be in flight. */
export class Budget {
	spent = 0;
	private maxRequestCost = 0;
	private readonly maxDollars: number;
	private readonly onExhausted: () => void;

	constructor(maxDollars: number, onExhausted: () => void) {
		[this.maxDollars, this.onExhausted] = [maxDollars, onExhausted];
	}

	addCost(dollars: number): void {
		this.spent += dollars;
		this.maxRequestCost = Math.max(this.maxRequestCost, dollars);
		if (this.spent + 2 * this.maxRequestCost > this.maxDollars) this.onExhausted();
	}
}
