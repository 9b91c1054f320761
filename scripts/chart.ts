// Draws saving against gaps from docs/benchmarks.json: one row of panels for each set, and one panel for each model.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TUNING } from "../src/config/tuning.ts";
import { runScript } from "./terminal.ts";

interface Result {
	savedPct: number;
	gapsPer100: number;
}
/** Results by tool or preset, and then by model. */
type ResultSet = Record<string, Record<string, Result>>;

export interface Benchmarks {
	sets: Record<string, ResultSet>;
}

interface Axis {
	ticks: number[];
	/** The position of `value`, from 0 at the start of the axis to 1 at its end. */
	getShare(value: number): number;
}

const DATA_FILE = join(import.meta.dirname, "../docs/benchmarks.json");
const CHART_FILE = join(import.meta.dirname, "../docs/saving-vs-gaps.svg");
const PRESETS = Object.keys(TUNING.presets);

/** In pixels. */
const LAYOUT = { width: 880, left: 44, right: 12, top: 40, rowHeight: 270, rowTop: 52, panelHeight: 170, panelGap: 20 };
/** The background is transparent. Each colour has a contrast of at least 3:1 with white and with near black. */
const COLORS = { text: "#727b85", preset: "#2f81f7", peers: ["#d9620f", "#a371f7", "#1f9d55", "#db4c8c"] };
/** Marker outlines around the origin, so that colour is not the only difference between tools. */
const PRESET_SHAPES = ["M-5-4H5L0 5Z", "M-5 0A5 5 0 1 0 5 0A5 5 0 1 0-5 0Z", "M-5 4H5L0-5Z"];
const PEER_SHAPE = "M0-6L6 0L0 6L-6 0Z";

export function renderChart({ sets }: Benchmarks): string {
	const allSets = Object.values(sets);
	const tools = [...new Set(allSets.flatMap(Object.keys))];
	const peers = tools.filter((tool) => !PRESETS.includes(tool));
	const models = [...new Set(allSets.flatMap((set) => Object.values(set).flatMap(Object.keys)))];
	const height = LAYOUT.top + allSets.length * LAYOUT.rowHeight;
	const rows = Object.entries(sets).map(([name, set], index) =>
		renderGroup(0, LAYOUT.top + index * LAYOUT.rowHeight, renderRow(name, set, models, peers)),
	);
	return [
		`<svg xmlns="http://www.w3.org/2000/svg" width="${LAYOUT.width}" height="${height}" viewBox="0 0 ${LAYOUT.width} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${COLORS.text}">`,
		"<title>Saving against gaps per 100 requests, by model. Higher and further left is better.</title>",
		...renderLegend([...PRESETS.filter((preset) => tools.includes(preset)), ...peers], peers),
		...rows,
		"</svg>\n",
	].join("\n");
}

function renderLegend(tools: string[], peers: string[]): string[] {
	let x = LAYOUT.left + 6;
	return tools.map((tool) => {
		const entry = renderGroup(x, 18, [renderMarker(tool, peers, 0, 0), renderText(tool, 12, 4)]);
		// An SVG cannot measure its text, so this assumes a wide font.
		x += 36 + 7 * tool.length;
		return entry;
	});
}

function renderRow(name: string, set: ResultSet, models: string[], peers: string[]): string[] {
	const { width, left, right, rowTop, panelHeight, panelGap } = LAYOUT;
	const xAxis = createAxis(listValues(name, set, "gapsPer100"), 3);
	const yAxis = createAxis(listValues(name, set, "savedPct"), 6);
	const panelWidth = (width - left - right + panelGap) / models.length - panelGap;
	const getX = (gaps: number): number => round(panelWidth * xAxis.getShare(gaps));
	const getY = (saved: number): number => round(panelHeight * (1 - yAxis.getShare(saved)));
	const gridLines = [
		...xAxis.ticks.map((tick) => `M${getX(tick)} 0V${panelHeight}`),
		...yAxis.ticks.map((tick) => `M0 ${getY(tick)}H${round(panelWidth)}`),
	];
	const renderPanel = (model: string): string[] => {
		const points = [...PRESETS, ...peers].flatMap((tool) => {
			const result = set[tool]?.[model];
			return result ? { tool, x: getX(result.gapsPer100), y: getY(result.savedPct) } : [];
		});
		const presetPoints = points.filter(({ tool }) => PRESETS.includes(tool)).map(({ x, y }) => `${x},${y}`);
		return [
			renderText(model, panelWidth / 2, -9, "middle"),
			`<path d="${gridLines.join("")}" stroke="${COLORS.text}" stroke-opacity="0.3"/>`,
			...xAxis.ticks.map((tick) => renderText(String(tick), getX(tick), panelHeight + 17, "middle")),
			`<polyline points="${presetPoints.join(" ")}" fill="none" stroke="${COLORS.preset}" stroke-width="1.5"/>`,
			...points.map(({ tool, x, y }) => renderMarker(tool, peers, x, y)),
		];
	};
	return [
		`<g font-size="15" font-weight="bold">${renderText(`${name}: share of the bill saved`, left, 18)}</g>`,
		...yAxis.ticks.map((tick) => renderText(`${tick}%`, left - 8, rowTop + getY(tick) + 4, "end")),
		...models.map((model, index) => renderGroup(left + index * (panelWidth + panelGap), rowTop, renderPanel(model))),
		renderText("gaps per 100 requests (fewer is better)", (width + left) / 2, rowTop + panelHeight + 37, "middle"),
	];
}

function listValues(name: string, set: ResultSet, field: keyof Result): number[] {
	return Object.entries(set).flatMap(([tool, results]) =>
		Object.entries(results).map(([model, result]) => {
			if (Number.isFinite(result[field])) return result[field];
			throw new Error(`${field} of ${name}, ${tool}, ${model} is ${JSON.stringify(result[field])}. Expected a number`);
		}),
	);
}

/** An axis that covers 0 and `values`, with at most about `maxSteps` round steps. */
function createAxis(values: number[], maxSteps: number): Axis {
	const [min, max] = [Math.min(0, ...values), Math.max(1, ...values)];
	const magnitude = 10 ** Math.floor(Math.log10((max - min) / maxSteps));
	const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude * maxSteps >= max - min) ?? 10);
	const [firstIndex, lastIndex] = [Math.ceil(min / step), Math.ceil(max / step)];
	return {
		ticks: Array.from({ length: lastIndex - firstIndex + 1 }, (_, index) => round((firstIndex + index) * step)),
		getShare: (value) => (value - min) / (lastIndex * step - min),
	};
}

function renderMarker(tool: string, peers: string[], x: number, y: number): string {
	const color = COLORS.peers[peers.indexOf(tool) % COLORS.peers.length] ?? COLORS.preset;
	const shape = PRESET_SHAPES[PRESETS.indexOf(tool)] ?? PEER_SHAPE;
	return `<path transform="translate(${x} ${y})" d="${shape}" fill="${color}"/>`;
}

function renderText(text: string, x: number, y: number, anchor = "start"): string {
	return `<text x="${round(x)}" y="${round(y)}" text-anchor="${anchor}">${Bun.escapeHTML(text)}</text>`;
}

function renderGroup(x: number, y: number, children: string[]): string {
	return [`<g transform="translate(${round(x)} ${y})">`, ...children, "</g>"].join("\n");
}

function round(value: number): number {
	return Math.round(value * 10) / 10;
}

if (import.meta.main) {
	await runScript("npm run chart", async () => {
		writeFileSync(CHART_FILE, renderChart(JSON.parse(readFileSync(DATA_FILE, "utf8"))));
		console.log(`Wrote ${CHART_FILE}`);
	});
}
