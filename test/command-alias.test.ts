import { expect, test } from "bun:test";
import { getArgumentText, registerAlias } from "../src/command-alias.ts";

/** Starts a host in which another extension has the commands `otherNames`. */
function startHost(otherNames) {
	const commands = [["context-diet", "own"], ...otherNames.map((name) => [name, "other"])];
	const handlers = [];
	const pi = {
		on: (_event, handler) => handlers.push(handler),
		getCommands: () => commands.map(([name, path]) => ({ name, sourceInfo: { path } })),
		registerCommand: (name) => commands.push([name, "own"]),
	};
	registerAlias(pi, {});
	for (const handler of handlers) handler();
	return { pi, ownNames: commands.filter(([, path]) => path === "own").map(([name]) => name) };
}

test.each([
	[["dietary"], true],
	[["diet"], false],
	[["diet:1", "diet:2"], false],
])("beside the commands %j, /diet is registered and completed: %p", (otherNames, isOwn) => {
	const { pi, ownNames } = startHost(otherNames);
	expect(ownNames.includes("diet")).toBe(isOwn);
	expect(["/diet mode ", "/context-diet mode ", "/dietary mode "].map((line) => getArgumentText(pi, line))).toEqual([
		isOwn ? "mode " : undefined,
		"mode ",
		undefined,
	]);
});
