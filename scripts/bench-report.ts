// Times the report through both entries, against reading the same files and a bare JSON.parse of their lines.

import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CURRENT_PI, EXTENSION, ONLY_NAMED_RESOURCES, ROOT } from "../examples/pi-cli.ts";
import { EXTENSION_NAME } from "../src/extension-name.ts";
import { encodeRecord } from "../src/session/journal-records.ts";
import { BenchmarkHost, getMedian, measureMs } from "./bench-host.ts";

const PARSE_SCRIPT = `const fs = require("node:fs"), dir = process.env.SESSIONS, startTime = performance.now();
for (const name of fs.readdirSync(dir)) fs.readFileSync(dir + "/" + name, "utf8").split("\\n").map((line) => JSON.parse(line));
console.log(performance.now() - startTime);`;

/** A session file. With the diet, it has a pass every 20 turns, so that it needs no forecast. */
function generateSessionText(turns: number, seed: number, withDiet: boolean): string {
	const host = new BenchmarkHost(0, seed);
	for (let turn = 0; turn < turns; turn++) {
		if (withDiet && turn % 20 === 19) {
			host.pi.appendEntry(EXTENSION_NAME, encodeRecord({ type: "steer", action: "now" }));
			host.emitEvent("context_with_system", { messages: host.store.buildSessionContext().messages });
		}
		host.appendMessages(host.turns.next().value);
	}
	return [host.store.getHeader(), ...host.store.getEntries()].map((entry) => JSON.stringify(entry)).join("\n");
}

function measureReport(files: number, turns: number, withDiet: boolean): Record<string, string> {
	const [agentDir, emptyDir] = ["full", "empty"].map((name) => join(tempDirectory, name)) as [string, string];
	const sessions = join(agentDir, "sessions/project");
	rmSync(agentDir, { recursive: true, force: true });
	for (const dir of [sessions, join(emptyDir, "sessions")]) mkdirSync(dir, { recursive: true });
	for (let file = 0; file < files; file++)
		writeFileSync(join(sessions, `${file}.jsonl`), generateSessionText(turns, file, withDiet));

	const runProcess = (dir: string, runtime: string, args: string[]): string => {
		const env = { ...process.env, PI_CODING_AGENT_DIR: dir, PI_OFFLINE: "1", SESSIONS: sessions };
		return execFileSync(runtime, args, {
			cwd: tempDirectory,
			env,
			stdio: ["ignore", "pipe", "ignore"],
			encoding: "utf8",
		});
	};
	const getMedianOfThree = (measureOnce: () => number): number =>
		getMedian([measureOnce(), measureOnce(), measureOnce()]);
	const measureRatio = (runtime: string, args: string[]): string => {
		const [full, start] = [agentDir, emptyDir].map((dir) =>
			getMedianOfThree(() => measureMs(() => runProcess(dir, runtime, args))),
		) as [number, number];
		const parse = getMedianOfThree(() => Number(runProcess(agentDir, runtime, ["-e", PARSE_SCRIPT])));
		return `${(full - start).toFixed(0)} ms, ${((full - start) / parse).toFixed(1)}x`;
	};
	const measureInPi = (runtime: string): string =>
		measureRatio(runtime, [
			CURRENT_PI,
			"--no-session",
			...ONLY_NAMED_RESOURCES,
			"-e",
			EXTENSION,
			"-p",
			"/context-diet report all",
		]);
	return {
		script: measureRatio(process.execPath, [join(ROOT, "scripts/report.ts")]),
		"pi on Bun": measureInPi(process.execPath),
		"pi on Node": measureInPi("node"),
	};
}

const tempDirectory = mkdtempSync(join(tmpdir(), "diet-bench-"));
process.env.PI_CODING_AGENT_DIR = tempDirectory;
console.table({
	"1,000 files of 40 turns, with the diet": measureReport(1000, 40, true),
	"1,000 files of 40 turns, forecast": measureReport(1000, 40, false),
	"10,000 turns, with the diet": measureReport(1, 10_000, true),
	"10,000 turns, forecast": measureReport(1, 10_000, false),
});
rmSync(tempDirectory, { recursive: true });
