/**
 * For each message index, the sum of `getSize` over the parts of all earlier messages. Messages added since the last
 * `recount` contribute zero.
 */
export class PrefixSum<Part> {
	private readonly totals = [0];
	private readonly getSize: (part: Part) => number;

	constructor(getSize: (part: Part) => number) {
		this.getSize = getSize;
	}

	/** The sum over the message indexes in `[start, end)`. */
	sumRange(start: number, end: number = Number.POSITIVE_INFINITY): number {
		const last = this.totals.length - 1;
		return (this.totals[Math.min(end, last)] ?? 0) - (this.totals[Math.min(start, last)] ?? 0);
	}

	recount(messages: readonly { readonly parts: readonly Part[] }[], from: number): void {
		const { totals } = this;
		totals.length = Math.min(totals.length, from + 1);
		let total = totals.at(-1) ?? 0;
		for (const indexed of messages.slice(totals.length - 1)) {
			for (const part of indexed.parts) total += this.getSize(part);
			totals.push(total);
		}
	}
}
