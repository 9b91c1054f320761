// Runs jobs in worker processes, and collects what those print.
import { join } from "node:path";
import type { Job, JobResult } from "../simulator/job.ts";
import type { WorkerMessage } from "./worker.ts";

const WORKER_ENTRY = join(import.meta.dirname, "worker.ts");

interface PoolOptions {
	maxWorkers: number;
	onResult(job: Job, result: JobResult): void;
	/** Receives the whole stdout or stderr of a worker that has exited. */
	onOutput(text: string): void;
}

/** Starts `jobs` in order. The first failure stops every worker, and is thrown once they have exited. */
export async function runJobs(jobs: Job[], { maxWorkers, onResult, onOutput }: PoolOptions): Promise<void> {
	const queue = jobs.values();
	const controller = new AbortController();

	async function runWorker(): Promise<void> {
		let job: Job | undefined;
		// --no-orphans ends a worker with this process, even if this one is killed or the worker is in a busy loop.
		const worker = Bun.spawn([process.execPath, "--no-orphans", WORKER_ENTRY], {
			stdio: ["ignore", "pipe", "pipe"],
			signal: controller.signal,
			killSignal: "SIGKILL",
			ipc(message: WorkerMessage): void {
				if ("error" in message) controller.abort(new Error(message.error));
				else if (job) {
					onResult(job, message.result);
					sendNextJob();
				}
			},
		});
		function sendNextJob(): void {
			job = queue.next().value;
			if (job) worker.send(job);
			else worker.disconnect();
		}
		sendNextJob();
		const outputs = Promise.all([worker.stdout.text(), worker.stderr.text()]);
		const exitCode = await worker.exited;
		if (job) {
			const cause = worker.signalCode ?? `code ${exitCode}`;
			controller.abort(new Error(`A worker exited with ${cause} while playing ${job.file} on ${job.modelName}`));
		}
		for (const text of await outputs) onOutput(text);
	}

	await Promise.all(Array.from({ length: Math.min(maxWorkers, jobs.length) }, runWorker));
	controller.signal.throwIfAborted();
}
