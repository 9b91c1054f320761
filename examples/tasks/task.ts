// What the three tasks have in common. Each generates its files from a seed, so they are not stored in the repository.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

export interface Task {
	/** The files that the agent starts with, and those that a solution changes or adds. */
	start: Record<string, string>;
	solution: Record<string, string>;
	isSolved(): boolean | Promise<boolean>;
}

/** A seeded random generator: an integer in [0, `limit`), or an element of `choices`. */
export function createRandom(seed: number): {
	randomInt(limit: number): number;
	pickRandom<Choice>(choices: Choice[]): Choice;
} {
	let state = seed;
	const randomInt = (limit: number): number => {
		state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
		return Math.floor((state / 2 ** 32) * limit);
	};
	return { randomInt, pickRandom: (choices) => choices[randomInt(choices.length)] as (typeof choices)[number] };
}

/** A task that is solved once a JSON file holds these answers. */
export function createAnswerCheck(start: Task["start"], file: string, answers: Record<string, string | number>): Task {
	const isSolved = (): boolean => {
		const actual = JSON.parse(readFileSync(file, "utf8"));
		return Object.entries(answers).every(([key, answer]) => String(actual[key]) === String(answer));
	};
	return { start, solution: { [file]: JSON.stringify(answers) }, isSolved };
}

/** Runs `setup`, `solve` or `check` in the working directory. */
export async function runTask(task: Task): Promise<void> {
	const command = process.argv[2];
	if (command === "check") process.exit((await task.isSolved()) ? 0 : 1);
	if (command !== "setup" && command !== "solve")
		throw new Error(`Unknown command "${command ?? ""}". Expected setup, solve or check`);
	for (const [path, text] of Object.entries(command === "setup" ? task.start : task.solution)) {
		mkdirSync(dirname(path), { recursive: true });
		writeFileSync(path, text);
	}
}
