import { expect, test } from "bun:test";
import { renderChart } from "../scripts/chart.ts";

const renderResults = (set) => renderChart({ sets: { sample: set } });

test("a marker is higher with more saving, further right with more gaps, and inside its panel", () => {
	const svg = renderResults({
		balanced: { opus: { savedPct: 40, gapsPer100: -0.5 } },
		peer: { opus: { savedPct: -2, gapsPer100: 3 } },
	});
	const positions = [...svg.matchAll(/<path transform="translate\((\S+) (\S+)\)/g)].map(([, x, y]) => [+x, +y]);
	// The first two markers are the legend's. The panel is 824 by 170 pixels, and spans -0.5 to 4 gaps.
	expect(positions.slice(2)).toEqual([
		[0, 0],
		[expect.closeTo((824 * 3.5) / 4.5, 0), 170],
	]);
});

test("a name is escaped", () => {
	expect(renderResults({ "a<b": { opus: { savedPct: 1, gapsPer100: 1 } } })).toContain(">a&lt;b<");
});

test("a missing figure is an error that names it", () => {
	expect(() => renderResults({ peer: { opus: { savedPct: 1 } } })).toThrow("gapsPer100 of sample, peer, opus");
});
