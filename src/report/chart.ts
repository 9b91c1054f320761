import type { Colorize } from "../utils/layout.ts";

const HEIGHT = 5;
const AXIS_WIDTH = 11;
const MAX_BAR_WIDTH = 4;

export interface Bar {
	/** An ISO date, such as `2026-03-31`. */
	day: string;
	actual: number;
	/** The value without the diet. */
	baseline: number;
}

/** Renders sorted `days` as solid bars for `actual`, shaded up to `baseline`. Days share a bar if they do not fit. */
export function renderChart(
	days: Bar[],
	formatValue: (value: number) => string,
	paint: Colorize,
	width: number,
): string[] {
	const getEpochDay = (bar: Bar | undefined): number => Date.parse(bar?.day ?? "") / 86_400_000 || 0;
	const [firstDay, plotWidth] = [getEpochDay(days[0]), Math.max(1, width - AXIS_WIDTH)];
	const dayCount = Math.max(1, getEpochDay(days.at(-1)) - firstDay + 1);
	const daysPerBar = Math.ceil(dayCount / plotWidth);
	const bars = Array.from({ length: Math.ceil(dayCount / daysPerBar) }, () => ({ actual: 0, baseline: 0 }));
	for (const day of days) {
		const bar = bars[Math.floor((getEpochDay(day) - firstDay) / daysPerBar)];
		if (bar) [bar.actual, bar.baseline] = [bar.actual + day.actual, bar.baseline + day.baseline];
	}
	const barWidth = Math.min(MAX_BAR_WIDTH, Math.floor(plotWidth / bars.length));
	const maxValue = Math.max(...bars.flatMap(({ actual, baseline }) => [actual, baseline]));
	const lines = Array.from({ length: HEIGHT }, (_, row) => {
		const threshold = (maxValue * (HEIGHT - row - 0.5)) / HEIGHT;
		const getGlyph = ({ actual, baseline }: Omit<Bar, "day">): string =>
			actual >= threshold ? "█" : baseline >= threshold ? "░" : row === HEIGHT - 1 && actual > 0 ? "▁" : " ";
		const cells = bars
			.map((bar) =>
				getGlyph(bar)
					.repeat(Math.max(1, barWidth - 1))
					.padEnd(barWidth),
			)
			.join("");
		const painted = cells.trimEnd().replace(/[█▁]+|░+/g, (run) => paint(run[0] === "░" ? "success" : "accent", run));
		return paint("muted", `${(row === 0 ? formatValue(maxValue) : "").padStart(AXIS_WIDTH - 2)} │`) + painted;
	});
	const axisLabel = `${days[0]?.day} to ${days.at(-1)?.day}, ${daysPerBar > 1 ? `${daysPerBar} days` : "1 day"} per bar`;
	return [...lines, paint("muted", `${"0 └".padStart(AXIS_WIDTH)} ${axisLabel}`)];
}
