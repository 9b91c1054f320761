// Times the extension's handlers on the runtime that runs this file, and prints one table. Run it through bench.ts.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DEFAULT_COMPACTION_SETTINGS } from "@mariozechner/pi-coding-agent";
import { getKeybindings } from "@mariozechner/pi-tui";
import { buildSummary } from "../src/compaction/summary-builder.ts";
import { ExtensionRuntime } from "../src/hooks/runtime.ts";
import { searchForUser } from "../src/recall/search-answer.ts";
import { Panel } from "../src/ui/panel/panel.ts";
import { colorizePlain } from "../src/utils/layout.ts";
import { BenchmarkHost, clock, getMedian, measureMs } from "./bench-host.ts";

const agentDir = mkdtempSync(join(tmpdir(), "diet-bench-"));
process.env.PI_CODING_AGENT_DIR = agentDir;

/** Milliseconds to open the panel, for its slowest key, and to search for two common words and a missing one. */
function measurePanel(host: BenchmarkHost): { open: number; key: number; search: number } {
	const context = new ExtensionRuntime(host.pi).createContext(host.ctx);
	if (!context) throw new Error("The host has no model.");
	const startTime = performance.now();
	const panel = new Panel(context, {
		promptInventory: { parts: [], extensions: new Map() },
		paint: colorizePlain,
		keybindings: getKeybindings(),
		getRowCount: () => 40,
		closePanel() {},
	});
	panel.render(100);
	const open = performance.now() - startTime;
	const keys = ["\x1b[B", "r", "s", "/", "t", "\r", "\r", "\t", "\t"].map((key) =>
		measureMs(() => [panel.handleInput(key), panel.render(100)]),
	);
	const search = measureMs(() => searchForUser(context, "passed config nowhere"));
	return { open, key: Math.max(...keys), search };
}

/** Milliseconds for a summary without a model, or for finding that the dialogue does not fit one. */
function measureFold(host: BenchmarkHost): number {
	const context = new ExtensionRuntime(host.pi).createContext(host.ctx);
	return measureMs(() => {
		if (!context) throw new Error("The benchmark session has no model.");
		buildSummary(context, context.session.transcript.lastReplyIndex);
	});
}

function measureOnce(turns: number, seed: number): Record<string, number> {
	const host = new BenchmarkHost(turns, seed);
	const resume = host.emitEvent("session_start");
	clock.now += 3_600_000;
	const pass = host.measureRequest().ours;
	const requests = Array.from({ length: 15 }, () => host.measureTurn());
	const journal = host.store.getEntries().filter(({ type }) => type === "custom");

	const preparation = {
		messagesToSummarize: host.store.buildSessionContext().messages,
		turnPrefixMessages: [],
		firstKeptEntryId: host.store.getLeafId() ?? "",
		isSplitTurn: false,
		tokensBefore: 0,
		fileOps: { read: new Set<string>(), written: new Set<string>(), edited: new Set<string>() },
		settings: DEFAULT_COMPACTION_SETTINGS,
	};
	const summary = host.emitEvent("session_before_compact", { preparation, reason: "manual" });
	const clone = getMedian(requests.map(({ clone }) => clone));
	const request = getMedian(requests.map(({ ours }) => ours));
	const fold = measureFold(host);
	return {
		...measurePanel(host),
		fold,
		clone,
		request,
		pass,
		resume,
		summary,
		journal: JSON.stringify(journal).length,
	};
}

function measureHeapMb(): number {
	if (typeof Bun === "undefined") globalThis.gc?.();
	else Bun.gc(true);
	return process.memoryUsage().heapUsed / 1e6;
}

/** The megabytes that the extension retains in addition to pi's own session, after a pass over all of it. */
function measureRetainedMb(turns: number): number {
	const host = new BenchmarkHost(turns, 0);
	const before = measureHeapMb();
	clock.now += 3_600_000;
	host.measureRequest();
	const retainedMb = measureHeapMb() - before;
	// Used once more, so that it cannot have been collected.
	host.measureRequest();
	return retainedMb;
}

for (let seed = 0; seed < 10; seed++) measureOnce(100, seed);
const rows = [100, 1000, 10_000].map((turns) => {
	const runs = Array.from({ length: turns > 1000 ? 3 : 9 }, (_, run) => measureOnce(turns, 100 + run));
	const getMetric = (key: string): number => getMedian(runs.map((run) => run[key] ?? Number.NaN));
	const formatRatio = (key: string, base: string): string => `${(getMetric(key) / getMetric(base)).toFixed(2)}x`;
	const cells = {
		"clone ms": getMetric("clone").toFixed(2),
		request: formatRatio("request", "clone"),
		pass: formatRatio("pass", "clone"),
		resume: formatRatio("resume", "clone"),
		summary: formatRatio("summary", "clone"),
		"fold ms": getMetric("fold").toFixed(1),
		"panel ms": getMetric("open").toFixed(1),
		"key ms": getMetric("key").toFixed(1),
		"search ms": getMetric("search").toFixed(1),
		"journal kB": (getMetric("journal") / 1000).toFixed(0),
		"heap MB": measureRetainedMb(turns).toFixed(1),
	};
	return [`${turns} turns`, cells];
});
console.table(Object.fromEntries(rows));
rmSync(agentDir, { recursive: true });
