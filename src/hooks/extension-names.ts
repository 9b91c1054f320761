import { basename, dirname, extname } from "node:path";
import type { SourceInfo } from "@earendil-works/pi-coding-agent";

export type ExtensionSource = Pick<SourceInfo, "source" | "path">;

/** Returns the source of an npm or git package, or else the name of the extension's file or directory. */
export function getExtensionName({ source, path }: ExtensionSource): string {
	if (/^(?:npm|git):/.test(source)) return source;
	let name = path.slice(0, path.length - extname(path).length);
	while (/^(?:index|src|dist)$/.test(basename(name))) name = dirname(name);
	return basename(name);
}
