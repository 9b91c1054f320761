// The entry of a worker process. It runs one job at a time, since a simulation replaces the global clock and `fetch`.
import { getErrorMessage } from "../../src/utils/text.ts";
import { type Job, type JobResult, runJob } from "../simulator/job.ts";
import { enterSimulation } from "../simulator/play.ts";

export type WorkerMessage = { result: JobResult } | { error: string };

function sendMessage(message: WorkerMessage): void {
	process.send?.(message);
}

enterSimulation();
// An extension may have left a timer or a handle open, so the exit is explicit.
process.on("disconnect", () => process.exit());
process.on("message", (job: Job) =>
	runJob(job).then(
		(result) => sendMessage({ result }),
		(error: unknown) => sendMessage({ error: getErrorMessage(error) }),
	),
);
