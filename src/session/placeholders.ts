import { collectStrings } from "../utils/objects.ts";
import type { Call } from "./message-parts.ts";

/** The prefix of every recall path. */
export const RECALL_SCHEME = "context-diet:";
export const SEARCH_HINT = `To search all that this conversation no longer shows, read ${RECALL_SCHEME}?some words`;

/** Tells the model what was elided and the path to recall it. Each character is billed on every request. */
export function formatPlaceholder(description: string, id: string): string {
	return `[elided ${description}: read ${RECALL_SCHEME}${id}]`;
}

/** Inserts `symbols` into `placeholder`. A symbol must not contain a space or a colon. */
export function addSymbols(placeholder: string, symbols: string[]): string {
	return symbols.length > 0 ? placeholder.replace(": read ", () => `; names ${symbols.join(" ")}: read `) : placeholder;
}

export function parseSymbols(placeholder: string): string[] {
	return /^[^\n:]*?; names ([^\n:]*): read /.exec(placeholder)?.[1]?.split(" ") ?? [];
}

/** The id that a call recalls, if it is a recall. */
export function getRecallId(call: Call): string | undefined {
	const target = getRecallTarget(call);
	return target !== undefined && /^(?!\?)[^/\\]*$/.test(target) ? target : undefined;
}

/** The query of `call`, if it is a search. */
export function getSearchQuery(call: Call): string | undefined {
	const target = getRecallTarget(call);
	return target?.startsWith("?") ? target.slice(1) : undefined;
}

/**
 * Another extension's `read` may name its path parameter differently, and models sometimes prefix a directory or an
 * `@`.
 */
function getRecallTarget({ tool, input }: Call): string | undefined {
	const path = tool === "read" ? collectStrings(input).find((text) => text.includes(RECALL_SCHEME)) : undefined;
	return path && /(?:^|[/\\@])context-diet:(.*)$/s.exec(path.trim())?.[1];
}

/** Replaces each substring of `text` that resembles one of our placeholders with an ellipsis. */
export function omitImitatedPlaceholders(text: string): string {
	return text.replace(/\[elided [^\]]*\]?/g, "…");
}
