import { expect, test } from "bun:test";
import { getDay, parsePeriod } from "../../src/report/dates.ts";
import { parseOptions } from "../../src/report/report-options.ts";

// A Wednesday.
const NOW = new Date(2026, 2, 18, 15).getTime();

test.each(
	[
		...["2026-03-05", "2026/3/5", "20260305", "5 Mar 2026", "March 5th, 2026", "mar 5", "13 days ago", "13d"].map(
			(text) => [text, "2026-03-05"],
		),
		["25.2.2026", "2026-02-25"],
		["2/25/2026", "2026-02-25"],
		["3/3/2026", "2026-03-03"],
		[" Today ", "2026-03-18"],
		["yesterday", "2026-03-17"],
		["Monday", "2026-03-16"],
		["2w", "2026-03-04"],
		["last wednesday", "2026-03-11"],
		["Thu, 5th of March 2026", "2026-03-05"],
		["1 month ago", "2026-02-18"],
		["last week", "2026-03-09", "2026-03-15"],
		["last month", "2026-02-01", "2026-02-28"],
		["this month", "2026-03-01", "2026-03-31"],
		["last year", "2025-01-01", "2025-12-31"],
		["19 March", "2025-03-19"],
		["2026-02", "2026-02-01", "2026-02-28"],
		["02/2026", "2026-02-01", "2026-02-28"],
		["December", "2025-12-01", "2025-12-31"],
		["2025", "2025-01-01", "2025-12-31"],
	].map(([text, first, last = first]) => [text, first, last]),
)("%p is from %s to %s", (text, first, last) => {
	const { start, end } = parsePeriod(text, NOW);
	expect([start, end]).toEqual([new Date(`${first}T00:00`).getTime(), getDay(new Date(`${last}T12:00`).getTime()).end]);
	expect(getDay(start).name).toBe(first);
});

test("a time is taken as it stands", () => {
	expect(parsePeriod("2026-03-05T10:30:00Z", NOW).start).toBe(Date.UTC(2026, 2, 5, 10, 30));
	expect(parsePeriod("2026-03-05 2:00", NOW).start).toBe(new Date(2026, 2, 5, 2).getTime());
	expect(parsePeriod("24h", NOW).start).toBe(NOW - 86_400_000);
});

test.each([
	["3/4/2026", "could be day 3 of month 4, or day 4 of month 3"],
	["3/4/26", "ambiguous without a year"],
	["2026-02-30", "not in the calendar"],
	["2026-13", "not in the calendar"],
	["2026-02-30T10:00", "not in the calendar"],
	["2026-02-03 25:00", "no valid time"],
	["1231", "not a date"],
	["soon", "not a date"],
	["5", "not a date"],
	["", "not a date"],
])("%p is refused: %s", (text, cause) => {
	expect(() => parsePeriod(text, NOW)).toThrow(cause);
});

test("--until takes in its whole day, and cannot come before --since", () => {
	const { start, end } = parseOptions(["--since", "today", "--until=today"], NOW).period;
	expect([start < NOW, NOW < end]).toEqual([true, true]);
	expect(() => parseOptions(["--since", "today", "--until", "yesterday"], NOW)).toThrow("later than");
});

test.each([
	["1 month ago", [2026, 2, 31], [2026, 1, 28]],
	["3mo", [2026, 6, 31], [2026, 3, 30]],
	["1 year ago", [2028, 1, 29], [2027, 1, 28]],
])("%s on %j is the last day of a shorter month", (typed, today, day) => {
	expect(parsePeriod(typed, new Date(...today, 12).getTime()).start).toBe(new Date(...day).getTime());
});
