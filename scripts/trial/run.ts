// One run of one task, with or without the diet.
import { type StdioOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseSessionEntries } from "@earendil-works/pi-coding-agent";
import { EXTENSION } from "../../examples/pi-cli.ts";
import { ignoreErrors } from "../../src/hooks/notifications.ts";
import type { CostEstimate } from "../../src/session/journal-records.ts";
import { pluralize } from "../../src/utils/format.ts";
import { MINUTE_MS } from "../../src/utils/math.ts";
import type { Budget } from "./budget.ts";
import { calculateMetrics, type Metrics } from "./metrics.ts";
import { type PiEvent, PiProcess } from "./pi-process.ts";
import { copyFiles, type Task } from "./tasks.ts";

export const SIDES = ["plain", "diet"] as const;
export type Side = (typeof SIDES)[number];

const CACHE_ISOLATION_EXTENSION = join(import.meta.dirname, "cache-isolation.ts");
const ISOLATION_FLAGS = ["--no-extensions", "--no-skills", "--no-prompt-templates", "--no-approve"];

/** A shell's exit codes for a command that is not executable or not found. */
const CANNOT_RUN_CODES = [126, 127];
/** The time that pi has to settle after the task's timeout. */
const GRACE_MS = 15_000;

export interface Run extends Metrics {
	task: string;
	side: Side;
	/** Which of a task's runs it is, from 1. Both sides have each number. */
	round: number;
	solved: boolean;
	/** Why the agent did not complete its prompts, or its check timed out. */
	failure: string | null;
	session: string;
	passes: { kind: string; turn: number; reason: string; quote: CostEstimate | null; real: CostEstimate | null }[];
}

export interface Job {
	task: Task;
	side: Side;
	round: number;
	model: string;
	/** Where to save its session. */
	session: string;
	budget: Budget;
	/** Aborts the run, which then throws. */
	signal: AbortSignal;
	onTurn(turns: number): void;
}

export async function runJob(job: Job): Promise<Run> {
	const { task, side, round, session, signal } = job;
	const tempDirectory = mkdtempSync(join(tmpdir(), "diet-trial-run-"));
	const cwd = join(tempDirectory, "project");
	try {
		copyFiles(task, cwd);
		const setupCode = task.setup ? await runTaskCommand(task.setup, cwd, job) : 0;
		if (setupCode !== 0) throw new Error(`The setup of ${task.name} ${describeExit(setupCode, task)}`);
		const { failure, passes } = await playPrompts(job, cwd);
		signal.throwIfAborted();
		const metrics = calculateMetrics(existsSync(session) ? parseSessionEntries(readFileSync(session, "utf8")) : []);
		// With a wrong key or no network, every other run would end the same way.
		if (metrics.turns === 0) throw new Error(`The model did not answer: ${failure}`);
		const code = await runTaskCommand(task.check, cwd, job);
		if (code && CANNOT_RUN_CODES.includes(code))
			throw new Error(`The check of ${task.name} ${describeExit(code, task)}`);
		const cause = failure ?? (code === null ? `its check ${describeExit(code, task)}` : null);
		return { task: task.name, side, round, solved: code === 0, failure: cause, ...metrics, session, passes };
	} finally {
		rmSync(tempDirectory, { recursive: true, force: true });
	}
}

async function playPrompts(job: Job, cwd: string): Promise<Pick<Run, "failure" | "passes">> {
	const { task, side, model, session, budget } = job;
	const extensionArgs = side === "diet" ? ["-e", EXTENSION, "--context-diet", "enabled=true"] : [];
	const pi = new PiProcess(
		[...ISOLATION_FLAGS, "-e", CACHE_ISOLATION_EXTENSION, ...extensionArgs, "--model", model, "--session", session],
		cwd,
	);
	const timeout = AbortSignal.timeout(getTimeoutMs(task));
	const stopPi = (): void => void pi.stop();
	timeout.addEventListener("abort", () => pi.abort());
	for (const signal of [job.signal, AbortSignal.timeout(getTimeoutMs(task) + GRACE_MS)])
		signal.addEventListener("abort", stopPi);
	const timeoutFailure = `it ${describeExit(null, task)}`;
	let [turns, failure]: [number, string | null] = [0, null];
	pi.events.on("event", (event) => {
		budget.addCost(getEventCost(event));
		const { type, message } = event;
		if (type !== "message_end" || typeof message !== "object" || message.role !== "assistant") return;
		failure = message.stopReason === "error" ? (message.errorMessage ?? "an error") : null;
		job.onTurn(++turns);
	});
	try {
		for (const prompt of task.prompts)
			if (!failure && !timeout.aborted) await pi.sendPrompt(prompt, ({ type }) => type === "agent_settled");
		if (timeout.aborted) failure = timeoutFailure;
		const isDocument = ({ message }: PiEvent): boolean => String(message).startsWith('{"type":"context-diet-show"');
		const shown = side === "diet" && (await pi.sendPrompt("/context-diet show --json", isDocument));
		const passes: Run["passes"] = shown ? JSON.parse(String(shown.message)).passes : [];
		return {
			failure,
			passes: passes.map(({ kind, turn, reason, quote: estimate, real }) => ({
				kind,
				turn,
				reason,
				quote: estimate,
				real,
			})),
		};
	} catch (error) {
		return { failure: timeout.aborted ? timeoutFailure : Object(error).message, passes: [] };
	} finally {
		job.signal.removeEventListener("abort", stopPi);
		await pi.stop();
	}
}

/** The dollars of a request, a summary or a warm that an event reports. */
function getEventCost({ type, message, entry, result }: PiEvent): number {
	const source = { message_end: message, compaction_end: result, entry_appended: entry?.type === "usage" && entry }[
		type
	];
	return (typeof source === "object" && source.usage?.cost.total) || 0;
}

/** Returns the exit code, or null on timeout. Kills the command's process group. Only a setup's stderr is shown. */
async function runTaskCommand(command: string, cwd: string, { task, signal }: Job): Promise<number | null> {
	const stdio: StdioOptions = ["ignore", "ignore", command === task.setup ? "inherit" : "ignore"];
	const child = spawn(command, {
		cwd,
		env: { ...process.env, TASKS: task.tasksDirectory },
		shell: true,
		detached: true,
		stdio,
	});
	const ended = once(child, "exit", { signal: AbortSignal.any([signal, AbortSignal.timeout(getTimeoutMs(task))]) });
	const [code] = await ended.catch(() => [null]);
	ignoreErrors(() => child.pid && process.kill(-child.pid, "SIGKILL"));
	signal.throwIfAborted();
	return code;
}

function describeExit(code: number | null, { minutes }: Task): string {
	if (code === null) return `took over ${pluralize(minutes, "minute")}`;
	return CANNOT_RUN_CODES.includes(code) ? "names a command that cannot be run" : `exited with code ${code}`;
}

function getTimeoutMs({ minutes }: Task): number {
	return Math.ceil(minutes * MINUTE_MS);
}
