export const MINUTE_MS = 60_000;

export function sumBy<T>(values: Iterable<T>, getAmount: (value: T) => number): number {
	let total = 0;
	for (const value of values) total += getAmount(value);
	return total;
}
