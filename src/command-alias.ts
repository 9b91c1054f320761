// `/diet`, the short name of `/context-diet`.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { EXTENSION_NAME } from "./extension-name.ts";

const ALIAS = "diet";

/**
 * Registers `command` under the alias, unless another extension or a prompt template has that name: pi would rename
 * both commands, or hide the template. `resources_discover` follows every extension's `session_start` handlers.
 */
export function registerAlias(pi: ExtensionAPI, command: Parameters<ExtensionAPI["registerCommand"]>[1]): void {
	pi.on("resources_discover", () => {
		// pi names duplicate commands `diet:1`, `diet:2` and so on.
		if (pi.getCommands().some(({ name }) => name.split(":")[0] === ALIAS)) return;
		pi.registerCommand(ALIAS, { ...command, description: `Short for /${EXTENSION_NAME}` });
	});
}

/** Returns the text after this extension's command or its alias in `line`, or undefined for any other line. */
export function getArgumentText(pi: ExtensionAPI, line: string): string | undefined {
	const [, name, argumentText] = /^\/(\S+) (.*)$/s.exec(line) ?? [];
	const getSourcePath = (commandName: string): string | undefined =>
		pi.getCommands().find((command) => command.name === commandName)?.sourceInfo.path;
	const isOwn = name === EXTENSION_NAME || (name === ALIAS && getSourcePath(ALIAS) === getSourcePath(EXTENSION_NAME));
	return isOwn ? argumentText : undefined;
}
