import type { ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { getNoticeWidth, notifyUser } from "../../hooks/notifications.ts";
import type { ExtensionRuntime } from "../../hooks/runtime.ts";
import type { PlanningContext } from "../../planning-context.ts";
import { wrapText } from "../../utils/layout.ts";
import { getErrorMessage } from "../../utils/text.ts";
import { COMMANDS } from "./command-table.ts";
import { type Choices, type Command, createArgumentError, SCOPES, type Scope, UsageError } from "./command-types.ts";
import { formatUsage } from "./help.ts";

const MAX_CHOICES = 200;

export async function runCommand(
	runtime: ExtensionRuntime,
	input: string,
	ctx: ExtensionCommandContext,
): Promise<void> {
	const { command, args } = matchCommand(splitWords(input.replace(/^(\s*set\s+[\w-]+)\s*=/i, "$1 ")));
	try {
		const parameters = splitWords(command.args ?? "");
		const requiredParameters = parameters.filter(isRequired);
		const explicitScope =
			command.defaultScope && args.length > requiredParameters.length ? parseScope(args.at(-1)) : undefined;
		if (explicitScope) args.pop();
		if (command.takesText && args.length > parameters.length) {
			const words = args.splice(parameters.length - 1);
			// Preserve whitespace inside a path.
			args.push(
				["<target>", "[file]"].includes(command.args ?? "") ? input.trim().replace(/^\S+\s+/, "") : words.join(" "),
			);
		}
		if (args.length > parameters.length)
			throw createArgumentError(args.slice(parameters.length).join(" "), command.name, describeTrailingInput(command));
		if (args.length < requiredParameters.length)
			throw new UsageError(`Missing ${requiredParameters[args.length]} for ${command.name}.`);
		await command.run({
			runtime,
			ctx,
			commandName: command.name,
			args,
			scope: explicitScope ?? command.defaultScope ?? "global",
			hasExplicitScope: explicitScope !== undefined,
		});
	} catch (error) {
		if (error instanceof UsageError)
			notifyUser(
				ctx,
				[...wrapText(error.message, getNoticeWidth(ctx)), formatUsage(COMMANDS, command.name)].join("\n"),
				"warning",
			);
		else notifyUser(ctx, `context-diet: ${getErrorMessage(error)}.`, "error");
	}
	runtime.notifyChange(ctx);
}

/**
 * Returns completions for the last word of `input`: prefix matches, then paths that contain it, so that a file can be
 * found by its name.
 */
export async function completeCommand(
	input: string,
	getContext: () => PlanningContext | undefined,
): Promise<AutocompleteItem[] | null> {
	const words = splitWords(input);
	// A path is a single argument, even if it contains spaces.
	const isPath = /^\s*(?:(?:un)?pin|drop|restore)\s+\S/i.test(input);
	const lastWord = isPath ? words.splice(1).join(" ") : /\S$/.test(input) ? (words.pop() ?? "") : "";
	const query = lastWord.toLowerCase().replace(/^@?"?(?:\.\/)?/, "");
	const { command, args } = matchCommand(words);
	const prefix = [command.name, ...args].filter(Boolean).join(" ");
	const subcommands = COMMANDS.filter(({ name }) => name && splitWords(name).slice(0, -1).join(" ") === prefix);
	const choices = new Map([
		...subcommands.map(({ name, description }) => [splitWords(name).at(-1) ?? "", description] as const),
		...(await getChoices(command, args, getContext)),
	]);
	const findMatchOffset = (word: string): number => word.toLowerCase().indexOf(query);
	const completions = [...choices]
		.filter(([word]) => findMatchOffset(word) === 0 || (findMatchOffset(word) > 0 && word.includes("/")))
		.sort(([a], [b]) => Math.sign(findMatchOffset(a)) - Math.sign(findMatchOffset(b)))
		.slice(0, MAX_CHOICES)
		.map(([label, description]) => ({ value: `${prefix} ${label}`.trimStart(), label, description }));
	return completions.length > 0 ? completions : null;
}

/** True if `input` can run as it is, in which case Enter must not replace it with one of `completions`. */
export function isComplete(input: string, completions: AutocompleteItem[]): boolean {
	const { command, args } = matchCommand(splitWords(input));
	if (!command.name || args.length < splitWords(command.args ?? "").filter(isRequired).length) return false;
	const isNumber = command.defaultScope !== undefined && /\s[\d.]+$/.test(input);
	return /\s$/.test(input) || isNumber || completions.some(({ value }) => value.toLowerCase() === input.toLowerCase());
}

/** Describes the input that may follow the arguments of `command`. */
function describeTrailingInput({ name, args, defaultScope }: Command): string {
	if (!name || COMMANDS.some((other) => other.name.startsWith(`${name} `))) return "one of the commands below";
	if (defaultScope) return `a scope: ${Object.keys(SCOPES).join(", ")}`;
	return args ? `only ${args}` : "no arguments";
}

function isRequired(parameter: string): boolean {
	return parameter.startsWith("<");
}

async function getChoices(
	{ choices = {}, defaultScope, args: syntax = "" }: Command,
	args: string[],
	getContext: () => PlanningContext | undefined,
): Promise<Choices> {
	if (defaultScope && args.length === splitWords(syntax).length) return Object.entries(SCOPES);
	if (typeof choices === "function") return choices(args, getContext());
	return args.length === 0 ? Object.entries(choices) : [];
}

/** Returns the command with the longest name that `words` start with, and the remaining words as `args`. */
function matchCommand(words: string[]): { command: Command; args: string[] } {
	const matches = COMMANDS.filter(({ name }) =>
		splitWords(name).every((word, index) => word === words[index]?.toLowerCase()),
	);
	const command = matches.reduce((longest, next) => (next.name.length > longest.name.length ? next : longest));
	return { command, args: words.slice(splitWords(command.name).length) };
}

function parseScope(word = ""): Scope | undefined {
	return (Object.keys(SCOPES) as Scope[]).find((scope) => scope === word.toLowerCase().replace(/^--/, ""));
}

function splitWords(text: string): string[] {
	return text.split(/\s+/).filter(Boolean);
}
