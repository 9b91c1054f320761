import type { Tool } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";
import { getExtensionName } from "../../hooks/extension-names.ts";
import { getHiddenTools } from "../../pi-host.ts";
import type { SessionState } from "../../planning-context.ts";
import { SystemPrompt } from "../../session/system-prompt.ts";
import type { PromptInventory } from "./overhead-breakdown.ts";

/** Returns the system prompt and tools recorded on the branch or, if there are none yet, those that pi would send. */
export function getPromptInventory(
	pi: ExtensionAPI,
	ctx: ExtensionCommandContext,
	{ transcript }: SessionState,
): PromptInventory {
	const tools = pi.getAllTools();
	let { parts } = transcript.system;
	if (parts.length === 0) {
		const systemPrompt = new SystemPrompt();
		systemPrompt.add({ content: ctx.getSystemPrompt(), toolsAdded: getSentTools(pi, ctx) });
		parts = systemPrompt.parts;
	}
	const hiddenNames = getHiddenTools(ctx);
	const extensionTools = tools.filter(({ sourceInfo }) => sourceInfo.source !== "builtin");
	return {
		parts: parts.filter(({ kind, name }) => kind !== "tool" || !hiddenNames.includes(name)),
		extensions: new Map(extensionTools.map(({ name, sourceInfo }) => [name, getExtensionName(sourceInfo)])),
	};
}

/** Returns the definitions of the tools that are active and not hidden. */
export function getSentTools(pi: ExtensionAPI, ctx: ExtensionCommandContext): Tool[] {
	const sentNames = new Set(pi.getActiveTools()).difference(new Set(getHiddenTools(ctx)));
	return pi
		.getAllTools()
		.filter(({ name }) => sentNames.has(name))
		.map(({ name, description, parameters }) => ({ name, description, parameters }));
}
