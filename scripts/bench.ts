// Times the extension under Bun and under the `node` on PATH. docs/benchmarks.md explains the columns.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CURRENT_PI, EXTENSION, getNodeVersion, ONLY_NAMED_RESOURCES, ROOT } from "../examples/pi-cli.ts";

const STARTUP_SAMPLES = 31;

/** Milliseconds until a new pi answers its first command. */
async function measureStartupMs(runtime: string, agentDir: string, args: string[]): Promise<number> {
	const startTime = performance.now();
	const env = { ...process.env, PI_CODING_AGENT_DIR: agentDir, PI_OFFLINE: "1" };
	const pi = spawn(runtime, [CURRENT_PI, "--mode", "rpc", "--no-session", ...ONLY_NAMED_RESOURCES, ...args], {
		cwd: agentDir,
		env,
	});
	pi.stdin.write('{"type":"get_state"}\n');
	for await (const chunk of pi.stdout) if (String(chunk).includes('"get_state"')) break;
	const elapsed = performance.now() - startTime;
	pi.kill();
	await once(pi, "exit");
	return elapsed;
}

async function compareStartupTimes(runtime: string): Promise<string> {
	const agentDir = mkdtempSync(join(tmpdir(), "diet-bench-"));
	const empty = join(agentDir, "empty.ts");
	await Bun.write(empty, "export default function (_pi: unknown): void {}\n");
	const variants = [[], ["-e", empty], ["-e", EXTENSION]].map((args) => ({ args, times: [] as number[] }));
	for (let run = 0; run < STARTUP_SAMPLES; run++) {
		for (const { args, times } of variants) times.push(await measureStartupMs(runtime, agentDir, args));
	}
	rmSync(agentDir, { recursive: true });
	const [bare = 0, withEmpty = 0, ours = 0] = variants.map(
		({ times }) => times.sort((a, b) => a - b)[STARTUP_SAMPLES >> 1],
	);
	const formatOverhead = (ms: number): string => `+${((100 * (ms - bare)) / bare).toFixed(0)}%`;
	return `pi starts in ${bare.toFixed(0)} ms; ${formatOverhead(ours)} with this extension, ${formatOverhead(withEmpty)} with an empty one\n`;
}

const worker = join(ROOT, "scripts/bench-worker.ts");
// Under Node, pi loads extensions with jiti, and maps its former name to itself as tsconfig.json does.
const runs: [string, string, string[]][] = [
	[`Bun ${Bun.version}`, process.execPath, [worker]],
	[`Node ${getNodeVersion("node")}`, "node", ["--expose-gc", join(ROOT, "node_modules/jiti/lib/jiti-cli.mjs"), worker]],
];
for (const [name, runtime, args] of runs) {
	console.log(name);
	execFileSync(runtime, args, { cwd: ROOT, stdio: "inherit", env: { ...process.env, JITI_TSCONFIG_PATHS: "true" } });
	console.log(await compareStartupTimes(runtime));
}
execFileSync(process.execPath, [join(ROOT, "scripts/bench-report.ts")], { stdio: "inherit" });
