import { escapeChar } from "./text.ts";

/** `950`, `1.9k`, `120k`, `3.4M`. */
export function formatCount(value: number): string {
	const magnitude = Math.abs(value);
	const [divisor, suffix] = magnitude >= 999_500 ? [1e6, "M"] : magnitude >= 999.5 ? [1e3, "k"] : [1, ""];
	const digits = suffix && magnitude / divisor < 99.95 ? 1 : 0;
	return addSign(value, `${Number((magnitude / divisor).toFixed(digits))}${suffix}`);
}

export function formatDollars(value: number): string {
	const magnitude = Math.abs(value);
	return addSign(value, `$${magnitude.toFixed(magnitude >= 0.0005 && magnitude < 0.1 ? 3 : 2)}`);
}

export function formatPercent(amount: number, total: number, digits = 1): string {
	return addSign(amount, `${Math.abs(toPercent(amount, total)).toFixed(digits)}%`);
}

export function toPercent(amount: number, total: number): number {
	return total > 0 ? (100 * amount) / total : 0;
}

/** One line of JSON, with numbers rounded to six decimals and terminal control characters escaped. */
export function toJson(value: object): string {
	const roundNumbers = (_key: string, field: unknown): unknown =>
		typeof field === "number" ? Number(field.toFixed(6)) : field;
	return JSON.stringify(value, roundNumbers).replace(/[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g, escapeChar);
}

export function pluralize(count: number, noun: string): string {
	return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatOnOff(value: boolean): string {
	return value ? "on" : "off";
}

/** A negative `value` that rounds to zero gets no sign. */
function addSign(value: number, digits: string): string {
	return value < 0 && /[1-9]/.test(digits) ? `−${digits}` : digits;
}
