import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { describeAllowedValues, parseSetting } from "../../config/config-parser.ts";
import type { Config, Key } from "../../config/config-schema.ts";
import type { ExtensionRuntime } from "../../hooks/runtime.ts";
import type { PlanningContext } from "../../planning-context.ts";
import { toSingleLine } from "../../utils/text.ts";

export const SCOPES = {
	session: "For this session",
	project: "In the project's file",
	model: "For this model, in the global file",
	global: "In the global file",
} as const;
export type Scope = keyof typeof SCOPES;

export interface Invocation {
	runtime: ExtensionRuntime;
	ctx: ExtensionCommandContext;
	commandName: string;
	/** The words after the command's name, with their case preserved. */
	args: string[];
	/** The scope that a setting is saved to. `hasExplicitScope` is true if the user specified it. */
	scope: Scope;
	hasExplicitScope: boolean;
}

/** Tab completions, each with its description. */
export type Choices = (readonly [word: string, description: string])[];

export interface Command {
	/** One or more words. The empty name is `/context-diet` alone. */
	name: string;
	/** The argument syntax shown in the usage. Each word in `<>` is required, and each in `[]` optional. */
	args?: string;
	/** Whether the last argument may contain spaces. */
	takesText?: true;
	/** Set for a command that changes a setting: the scope that it saves to, unless its last word names another. */
	defaultScope?: Scope;
	description: string;
	/** Set if `help` shows the command on its own line. Other commands are only listed by name. */
	isCommon?: true;
	/** The first argument's choices, or a function that gives those for the word after `args`. */
	choices?: Record<string, string> | ((args: string[], context: PlanningContext | undefined) => Promise<Choices>);
	run(invocation: Invocation): void | Promise<void>;
}

/** Invalid command input. Its message is shown with the command's usage. */
export class UsageError extends Error {}

export const NO_MODEL_MESSAGE = "no model is selected. Select one with /model";

/** Removes the quotes around a path, including those of pi's `@"path"` completion. */
export function unquoteArgument(argument: string): string {
	return argument.replace(/^(@?)(["'])(.*)\2$/, "$3");
}

export function requireContext({ runtime, ctx }: Invocation): PlanningContext {
	const context = runtime.createContext(ctx);
	if (!context) throw new Error(NO_MODEL_MESSAGE);
	return context;
}

export function parseValue<Name extends Key>(key: Name, word: string | undefined): Config[Name] {
	const value = parseSetting(key, word);
	if (value === undefined) throw new UsageError(describeInvalidValue(key, word ?? ""));
	return value;
}

export function describeInvalidValue(key: Key, value: string): string {
	return `Invalid value "${toSingleLine(value, 30)}" for ${key}. Expected ${describeAllowedValues(key)}.`;
}

/** `expected` describes the valid input. `commandName` is empty for the top-level command. */
export function createArgumentError(argument: string, commandName: string, expected: string): UsageError {
	const subject = `"${toSingleLine(argument, 40)}"`;
	const problem = commandName ? `Unknown argument ${subject} for ${commandName}` : `Unknown command ${subject}`;
	return new UsageError(`${problem}. Expected ${expected}.`);
}

/** Returns the first argument in lower case, if any. Throws a `UsageError` if it is not in `allowed`. */
export function parseOption({ commandName, args: [word = ""] }: Invocation, allowed: string[]): string | undefined {
	const option = word.toLowerCase() || undefined;
	if (option && !allowed.includes(option)) throw createArgumentError(word, commandName, `"${allowed.join('" or "')}"`);
	return option;
}
