import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import {
	getAgentDir,
	getHostFeatures,
	hasTrustRequiringProjectResources,
	ProjectTrustStore,
	parseArgs,
} from "../pi-host.ts";

/** `unasked` is a directory that pi trusts only because it contains nothing that pi itself would load. */
export type Trust = "trusted" | "unasked" | "refused";

export function getProjectTrust(pi: ExtensionAPI, ctx: ExtensionContext, hadPiResources: boolean): Trust {
	if (!getHostFeatures(pi).hasProjectTrust) return "unasked";
	if (!ctx.isProjectTrusted()) return "refused";
	if (hadPiResources || parseArgs(process.argv.slice(2)).projectTrustOverride) return "trusted";
	const defaultTrust = pi.getSettings().defaultProjectTrust;
	if (new ProjectTrustStore(getAgentDir()).get(ctx.cwd) ?? defaultTrust === "always") return "trusted";
	return defaultTrust === "never" ? "refused" : "unasked";
}

/** Whether pi had to make a trust decision. Call it at start-up: a later `git pull` can add files that pi never saw. */
export function hasPiResources(pi: ExtensionAPI, ctx: ExtensionContext): boolean {
	return getHostFeatures(pi).hasProjectTrust && hasTrustRequiringProjectResources(ctx.cwd);
}
