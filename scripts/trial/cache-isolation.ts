// Loaded on both sides of a trial. It starts every request with a tag of its run, so that no run reads another's cache.
import { randomUUID } from "node:crypto";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { getText } from "../../src/utils/text.ts";

export default function isolateCache(pi: ExtensionAPI): void {
	const tag = `(run ${randomUUID().slice(0, 8)})`;
	pi.on("context_with_system", ({ messages: [system] }) => {
		if (system?.role !== "system") return;
		// Some providers put the tools first, and others the system prompt.
		const [tool, ...others] = system.toolsAdded ?? [];
		system.content = `${tag} ${getText(system.content)}`;
		if (tool) system.toolsAdded = [{ ...tool, description: `${tag} ${tool.description}` }, ...others];
	});
}
