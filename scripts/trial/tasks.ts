// The tasks of a trial, and a fresh copy of each one's files.
import { execFileSync } from "node:child_process";
import {
	cpSync,
	mkdirSync,
	readdirSync,
	readFileSync,
	readlinkSync,
	realpathSync,
	rmSync,
	statSync,
	symlinkSync,
} from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { type Static, Type } from "typebox";
import { Value } from "typebox/value";
import { getErrorMessage, toSingleLine } from "../../src/utils/text.ts";

const DEFAULT_TIMEOUT_MINUTES = 30;

const text = Type.String({ minLength: 1 });
const TaskSchema = Type.Object(
	{
		name: Type.Optional(text),
		folder: Type.Optional(text),
		ref: Type.Optional(text),
		setup: Type.Optional(text),
		prompts: Type.Array(text, { minItems: 1 }),
		check: text,
		minutes: Type.Optional(Type.Number({ exclusiveMinimum: 0, maximum: 24 * 60 })),
	},
	{ additionalProperties: false },
);

export interface Task extends Static<typeof TaskSchema> {
	name: string;
	/** An absolute path. */
	folder: string;
	minutes: number;
	/** The directory of the file that lists it, which its commands get as `$TASKS`. */
	tasksDirectory: string;
}

/** Throws, with the cause, before anything has been spent. A ref becomes its commit, so that all runs get the same files. */
export function readTasks(file: string): Task[] {
	const entries = readJsonFile(file);
	if (!Array.isArray(entries) || entries.length === 0)
		throw new Error(`${file} has no tasks. Expected a non-empty JSON array`);
	const [tasksDirectory, usedNames] = [dirname(file), new Set<string>()];
	return entries.map((task, index) => {
		const throwTaskError = (cause: string): never => {
			throw new Error(`Task ${index + 1}: ${cause}`);
		};
		if (!Value.Check(TaskSchema, task)) return throwTaskError(describeSchemaError(task));
		if (!task.folder && !task.ref) throwTaskError('it needs a "folder" or a "ref"');
		const command = task.prompts.find((prompt) => /^\/[\w:-]+(?:\s|$)/.test(prompt));
		if (command) throwTaskError(`a prompt may not be a /command, but one is "${toSingleLine(command, 40)}"`);
		const directory = resolve(tasksDirectory, task.folder ?? ".");
		if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) throwTaskError(`${directory} is no folder`);
		const ref =
			task.ref && (resolveCommit(directory, task.ref) ?? throwTaskError(`${directory} has no git ref "${task.ref}"`));
		const name = toSingleLine(task.name ?? task.ref ?? basename(directory), 40);
		const uniqueName = usedNames.has(name) ? `${name} (${index + 1})` : name;
		usedNames.add(uniqueName);
		return {
			minutes: DEFAULT_TIMEOUT_MINUTES,
			...task,
			name: uniqueName,
			folder: realpathSync(directory),
			tasksDirectory,
			ref,
		};
	});
}

/** Copies a task's files. No symlink or git work tree file in the copy points to the original. */
export function copyFiles({ folder: directory, ref }: Task, destination: string): void {
	mkdirSync(destination, { recursive: true });
	if (ref) {
		// Without the history, which may hold the solution.
		execFileSync("git", ["-C", directory, "archive", "--output", `${destination}.tar`, ref]);
		execFileSync("tar", ["-xf", `${destination}.tar`, "-C", destination]);
	} else cpSync(directory, destination, { recursive: true, verbatimSymlinks: true });
	detachFromOriginal(destination, directory, destination);
}

function detachFromOriginal(directory: string, original: string, copy: string): void {
	for (const entry of readdirSync(directory, { withFileTypes: true })) {
		const path = join(directory, entry.name);
		const target = entry.isSymbolicLink() ? readlinkSync(path) : "";
		const pointsToOriginal = isAbsolute(target) && relative(original, target).split(sep)[0] !== "..";
		if (entry.isDirectory()) detachFromOriginal(path, original, copy);
		else if (pointsToOriginal || entry.name === ".git") rmSync(path);
		if (pointsToOriginal) symlinkSync(join(copy, relative(original, target)), path);
	}
}

function readJsonFile(file: string): unknown {
	try {
		return JSON.parse(new TextDecoder().decode(readFileSync(file)));
	} catch (error) {
		throw new Error(`Cannot read ${file} as JSON in UTF-8: ${getErrorMessage(error)}`);
	}
}

function describeSchemaError(task: unknown): string {
	const unknownKey = Object.keys(Object(task)).find((key) => !Object.hasOwn(TaskSchema.properties, key));
	const [error] = Value.Errors(TaskSchema, task);
	if (unknownKey && typeof task === "object")
		return `"${unknownKey}" is none of ${Object.keys(TaskSchema.properties).join(", ")}`;
	return `${error?.instancePath.slice(1) || "it"} ${error?.message}`;
}

function resolveCommit(directory: string, ref: string): string | undefined {
	const git = Bun.spawnSync(["git", "-C", directory, "rev-parse", "--verify", "--end-of-options", `${ref}^{commit}`]);
	return git.success ? git.stdout.toString().trim() : undefined;
}
