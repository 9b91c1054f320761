import type { ThemeColor } from "@earendil-works/pi-coding-agent";
import { visibleWidth } from "../../pi-host.ts";
import { formatCount, formatPercent } from "../../utils/format.ts";
import type { Colorize } from "../../utils/layout.ts";
import { sumBy } from "../../utils/math.ts";
import { WINDOW_CATEGORIES, type WindowCategory } from "../status/window-breakdown.ts";

/** Adjacent categories also differ in glyph, for monochrome terminals and colour-blind users. */
const CATEGORY_STYLES: Record<WindowCategory | "free", [name: string, color: ThemeColor, glyph: string]> = {
	system: ["system and tools", "muted", "█"],
	summary: ["compaction summary", "mdHeading", "▒"],
	prompts: ["prompts", "mdLink", "▓"],
	replies: ["replies", "success", "█"],
	reasoning: ["reasoning", "accent", "▓"],
	output: ["tool output", "warning", "█"],
	stubs: ["stubs and logs", "error", "▒"],
	free: ["free", "dim", "░"],
};

/** Renders a title, a stacked bar of the context window by category, and a legend. */
export function renderWindowBar(
	breakdown: Record<WindowCategory, number>,
	windowTokens: number,
	width: number,
	paint: Colorize,
): string[] {
	const usedTokens = sumBy(Object.values(breakdown), Number);
	const sizes = [
		...WINDOW_CATEGORIES.map((category) => [category, breakdown[category]] as const),
		["free", Math.max(0, windowTokens - usedTokens)] as const,
	];
	const visibleSizes = sizes.filter(([, tokens]) => tokens > 0);
	// Each non-empty category gets one cell. The remaining cells are distributed in proportion to tokens.
	const getCellOffset = (end: number): number =>
		end +
		Math.round(
			(Math.max(0, width - visibleSizes.length) * sumBy(visibleSizes.slice(0, end), ([, tokens]) => tokens)) /
				Math.max(usedTokens, windowTokens),
		);
	const bar = visibleSizes.map(([category], index) =>
		paint(
			CATEGORY_STYLES[category][1],
			CATEGORY_STYLES[category][2].repeat(getCellOffset(index + 1) - getCellOffset(index)),
		),
	);

	const legend: string[] = [];
	for (const [category, tokens] of sizes) {
		if (category === "summary" && tokens === 0) continue;
		const [name, color, glyph] = CATEGORY_STYLES[category];
		const [entry, line] = [paint(color, glyph) + paint("muted", ` ${name} ${formatCount(tokens)}`), legend.pop()];
		const joined = line ? `${line}  ${entry}` : entry;
		legend.push(...(line && visibleWidth(joined) > width ? [line, entry] : [joined]));
	}
	const title =
		paint("accent", "Context ") +
		paint(
			"text",
			`${formatCount(usedTokens)} of ${formatCount(windowTokens)} tokens, ${formatPercent(usedTokens, windowTokens)}`,
		);
	return [title, bar.join(""), ...legend];
}
