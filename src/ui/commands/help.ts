import { wrapText } from "../../utils/layout.ts";
import type { Command } from "./command-types.ts";

const SCOPE_HINT = "* Add session, project, model or global to set the scope.";
const TARGET_HINT = "A target is an id, a path, a directory or a glob.";

/** Formats the usage of `parentName` and its subcommands. An empty name gives the help, which fits one screen. */
export function formatUsage(commands: Command[], parentName: string): string {
	const namedCommands = commands.filter(({ name }) => name);
	const shown = namedCommands.filter(({ name, isCommon }) =>
		parentName ? `${name} `.startsWith(`${parentName} `) : isCommon,
	);
	const formatSyntax = ({ name, args, defaultScope }: Command): string =>
		[name, args, defaultScope && "*"].filter(Boolean).join(" ");
	const width = Math.max(...shown.map((command) => formatSyntax(command).length));
	const hints = [
		shown.some(({ args }) => args === "<target>") && TARGET_HINT,
		shown.some(({ defaultScope }) => defaultScope) && SCOPE_HINT,
	];
	return [
		"Usage: /context-diet",
		...shown.map((command) => `  ${formatSyntax(command).padEnd(width)}  ${command.description}`),
		...(parentName ? [] : formatOtherCommands(namedCommands.filter(({ isCommon }) => !isCommon))),
		...hints.filter(Boolean),
	].join("\n");
}

/** Lists `commands` by their first words. Tab completion shows the remaining words. */
function formatOtherCommands(commands: Command[]): string[] {
	const getFirstWords = (subset: Command[]): string[] => [
		...new Set(subset.map(({ name }) => name.replace(/ .*/, ""))),
	];
	const isShorthand = ({ name, defaultScope }: Command): boolean => defaultScope !== undefined && name !== "unset";
	const shorthands = getFirstWords(commands.filter(isShorthand));
	const others = getFirstWords(commands).filter((word) => !shorthands.includes(word));
	return [...wrapText(`Settings: ${shorthands.join(", ")}`), `Also: ${others.join(", ")}. Tab completes every word.`];
}
