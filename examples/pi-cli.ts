// The paths of the two pi versions in node_modules.
import { execFileSync } from "node:child_process";
import { join } from "node:path";

export const ROOT = join(import.meta.dirname, "..");
export const EXTENSION = join(ROOT, "index.ts");
export const CURRENT_PI = join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js");
export const OLD_PI = join(ROOT, "node_modules/@mariozechner/pi-coding-agent/dist/cli.js");

/** Flags that keep the user's own extensions, skills and instructions out of a temporary pi. */
export const ONLY_NAMED_RESOURCES = ["--no-extensions", "--no-skills", "--no-context-files"];

export function getNodeVersion(node: string): string {
	return execFileSync(node, ["-p", "process.versions.node"], { encoding: "utf8" }).trim();
}
