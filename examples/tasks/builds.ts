// Long output that is needed once: each of 48 logs has several errors, of which only one was never recovered from.
import { createAnswerCheck, createRandom, runTask } from "./task.ts";

const [BUILD_COUNT, STEP_COUNT] = [48, 70];
const { randomInt, pickRandom } = createRandom(3);

const builds = Array.from({ length: BUILD_COUNT }, (_, index) => {
	const fatalStepIndex = 10 + randomInt(STEP_COUNT - 20);
	const names = Array.from(
		{ length: STEP_COUNT },
		(_, step) => `${pickRandom(["fetch", "compile", "link", "pack"])}-${step + 1}`,
	);
	const lines = names.flatMap((name, step) => {
		const started = `[${name}] started on worker ${1 + randomInt(12)} with ${randomInt(900)} MB free`;
		const error = `[${name}] ${pickRandom(["timed out", "lost its connection", "found a bad checksum"])} after ${randomInt(90)} s`;
		const done = `[${name}] ${pickRandom(["finished", "is up to date", "wrote its output"])} in ${randomInt(4000)} ms`;
		if (step === fatalStepIndex)
			return [started, error, `[${name}] ${pickRandom(["trying again", "asked for another worker"])}`, error];
		return randomInt(8) === 0 ? [started, error, `[${name}] trying again`, done] : [started, done];
	});
	return {
		name: `build-${index + 1}`,
		failedStep: names[fatalStepIndex] ?? "",
		log: `${lines.join("\n")}\nThe build failed.\n`,
	};
});

const logs = Object.fromEntries(builds.map(({ name, log }) => [`logs/${name}.log`, log]));
await runTask(
	createAnswerCheck(logs, "causes.json", Object.fromEntries(builds.map(({ name, failedStep }) => [name, failedStep]))),
);
