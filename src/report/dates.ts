// Parses user-entered dates in the local time zone.
import { toSingleLine } from "../utils/text.ts";

/** Epoch milliseconds. `start` is inclusive and `end` is exclusive. */
export interface Period {
	start: number;
	end: number;
}

type CalendarUnit = "days" | "weeks" | "months" | "years";

/** The name of the day of an invalid timestamp. It sorts after every ISO date. */
export const UNKNOWN_DAY = "unknown";

const HOUR_MS = 3_600_000;
const MONTHS = "january february march april may june july august september october november december".split(" ");
const WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split(" ");
const CALENDAR_UNITS: Record<string, CalendarUnit> = { d: "days", w: "weeks", mo: "months", y: "years" };
const RELATIVE_PATTERN = /^(?:(\d{1,4}) ?|(last|this) )(h|d|w|mo|y)(?:ours?|ays?|eeks?|nths?|ears?)?(?: ago)?$/;
const DATE_TIME_PATTERN = /^(\d{4}-\d\d-\d\d)[t ](\d\d?)(:\d\d.*)$/;
const YEAR_PATTERN = /^(?:19|20)\d\d$/;

/** Returns the period or instant that `input` names, relative to `now`. Throws if `input` is invalid or ambiguous. */
export function parsePeriod(input: string, now: number): Period {
	const text = input.trim().toLowerCase();
	const rejectInput = (cause: string): never => {
		throw new Error(`"${toSingleLine(input, 30)}" ${cause}`);
	};
	const relativePeriod = parseRelativePeriod(text, now);
	if (relativePeriod) return relativePeriod;
	const [, dateText, hour = "", timeSuffix = ""] = DATE_TIME_PATTERN.exec(text) ?? [];
	if (dateText) {
		// `Date.parse` accepts a day that the month does not have, so validate the date first.
		parsePeriod(dateText, now);
		const time =
			Date.parse(`${dateText}T${hour.padStart(2, "0")}${timeSuffix.toUpperCase()}`) || rejectInput("has no valid time");
		return { start: time, end: time };
	}

	const [year, month, day] =
		parseDateFields(text, toLocalDate(now), rejectInput) ??
		rejectInput("is not a date. Write one like 2026-03-31, 31 Mar, March or 7d");
	const startDate = createDate(year, month, day) ?? rejectInput("is not in the calendar");
	return createPeriod(startDate, month === undefined ? "years" : day === undefined ? "months" : "days");
}

/** Returns the local day that contains `time`, with its ISO date as `name`. */
export function getDay(time: number): Period & { name: string } {
	// A damaged session can have an invalid timestamp, on which Temporal throws.
	if (Number.isNaN(new Date(time).getTime())) return { start: Number.NaN, end: Number.NaN, name: UNKNOWN_DAY };
	const date = toLocalDate(time);
	return { ...createPeriod(date, "days"), name: date.toString() };
}

/** Returns the Monday of the week, or the month, that contains `day`, which is a name from `getDay`. */
export function getPeriodName(day: string, unit: "week" | "month"): string {
	if (day === UNKNOWN_DAY) return day;
	if (unit === "month") return day.slice(0, -3);
	const date = Temporal.PlainDate.from(day);
	return date.subtract({ days: date.dayOfWeek - 1 }).toString();
}

// `Date` converts to and from local time. On Node, Temporal throws if `TZ` is empty and ignores a value such as `UTC+3`.
function toLocalDate(time: number): Temporal.PlainDate {
	const date = new Date(time);
	return new Temporal.PlainDate(date.getFullYear(), date.getMonth() + 1, date.getDate());
}

function getLocalMidnight({ year, month, day }: Temporal.PlainDate): number {
	return new Date(year, month - 1, day).getTime();
}

/** Returns undefined if `month` or `day` is out of range. */
function createDate(year: number, month = 1, day = 1): Temporal.PlainDate | undefined {
	try {
		return new Temporal.PlainDate(year, month, day);
	} catch {
		return undefined;
	}
}

/** Returns the period of one `unit` that begins at local midnight on `startDate`. */
function createPeriod(startDate: Temporal.PlainDate, unit: CalendarUnit): Period {
	return { start: getLocalMidnight(startDate), end: getLocalMidnight(startDate.add({ [unit]: 1 })) };
}

/** `7d` is the single day a week ago. `last week` and `this month` are calendar periods. Weeks start on Monday. */
function parseRelativePeriod(text: string, now: number): Period | undefined {
	const today = toLocalDate(now);
	const dayOfWeek = findNameIndex(WEEKDAYS, text.replace(/^last /, "")) + 1;
	const daysSinceWeekday = (today.dayOfWeek - dayOfWeek + 7) % 7 || (text.startsWith("last ") ? 7 : 0);
	const daysAgo = dayOfWeek === 0 ? ["today", "yesterday"].indexOf(text) : daysSinceWeekday;
	if (daysAgo !== -1) return createPeriod(today.subtract({ days: daysAgo }), "days");

	const [, amount, qualifier, unitSymbol = ""] = RELATIVE_PATTERN.exec(text) ?? [];
	const unitsAgo = amount ? Number(amount) : Number(qualifier === "last");
	if (unitSymbol === "h") {
		const time = now - unitsAgo * HOUR_MS;
		return { start: time, end: time };
	}
	const unit = CALENDAR_UNITS[unitSymbol];
	if (!unit) return undefined;
	// Temporal clamps the day to the end of a shorter month.
	const date = today.subtract({ [unit]: unitsAgo });
	if (amount) return createPeriod(date, "days");
	const dayOfUnit = { days: 1, weeks: date.dayOfWeek, months: date.day, years: date.dayOfYear }[unit];
	return createPeriod(date.subtract({ days: dayOfUnit - 1 }), unit);
}

function parseDateFields(
	text: string,
	today: Temporal.PlainDate,
	rejectInput: (cause: string) => never,
): [year: number, month?: number, day?: number] | undefined {
	const words = text
		.replace(/^(\d{4})(\d\d)(\d\d)$/, "$1-$2-$3")
		.replace(/(?<=\d)(?:st|nd|rd|th)\b/, "")
		.split(/[\s,./-]+/)
		.filter((word) => word && word !== "of" && findNameIndex(WEEKDAYS, word) === -1);
	const findNumbers = (pattern: RegExp): number[] => words.filter((word) => pattern.test(word)).map(Number);
	const [years, shortNumbers] = [findNumbers(YEAR_PATTERN), findNumbers(/^\d\d?$/)];
	const months = words.map((word) => findNameIndex(MONTHS, word) + 1).filter(Boolean);
	const [[year], [month], [first, second]] = [years, months, shortNumbers];
	if (years.length + shortNumbers.length + months.length < words.length || years.length > 1 || months.length > 1)
		return undefined;
	if (month !== undefined && shortNumbers.length < 2) {
		// Without a year, use the latest occurrence that is not in the future.
		const dateThisYear = today.with({ month, day: 1 }).add({ days: (first ?? 1) - 1 });
		const isFuture = Temporal.PlainDate.compare(dateThisYear, today) > 0;
		return [year ?? today.year - Number(isFuture), month, first];
	}
	if (year === undefined)
		return shortNumbers.length > 1
			? rejectInput("is ambiguous without a year of four digits. Write it like 2026-03-31")
			: undefined;
	if (month !== undefined || shortNumbers.length > 2) return undefined;
	if (first === undefined || second === undefined || words[0]?.length === 4) return [year, first, second];
	if (first === second || first > 12 || second > 12) return [year, Math.min(first, second), Math.max(first, second)];
	return rejectInput(
		`could be day ${first} of month ${second}, or day ${second} of month ${first}. Write it like 2026-03-31`,
	);
}

/** Returns the index of the first of `names` that starts with `prefix`, or -1. `prefix` needs at least 3 letters. */
function findNameIndex(names: string[], prefix: string): number {
	return prefix.length < 3 ? -1 : names.findIndex((name) => name.startsWith(prefix));
}
