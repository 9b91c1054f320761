// What the wire formats have in common: a request is a flat list of parts, and a reply the events of a stream.
import { collectStrings } from "../../src/utils/objects.ts";
import type { Answer } from "./agent.ts";
import type { VisibleContent } from "./messages.ts";

export interface CacheBreakpoint {
	ttl?: string;
}

export type PartKind = "system" | "user" | "assistant" | "reasoning" | "call" | "result";

export interface Part extends VisibleContent {
	kind: PartKind;
	/** Identifies the part across requests, together with `texts`. */
	key: string;
	breakpoint?: CacheBreakpoint | undefined;
	/** Set on signed reasoning. */
	signature?: string;
	/** The kind of group that it belongs to, where the provider stores an entry after such a group. */
	ending?: string | undefined;
}

export interface Reply extends Answer {
	id: string;
	model: string;
	/** Its reasoning, if any: as a signature, and as plain text. */
	signature?: string;
	reasoning?: string;
}

export type Usage = Record<"prompt" | "output" | "read" | "write" | "writeLong", number>;

export interface Format<Body = never> {
	/** The body's field that holds the array of messages. */
	historyField: string;
	getParts(body: Body): Part[];
	/** Whether reasoning that an edit has invalidated is dropped, rather than refused. */
	dropsStaleReasoning(body: Body): boolean;
	createEvents(reply: Reply, usage: Usage): Iterable<{ type?: string; [field: string]: unknown }>;
}

export interface WireBlock {
	type: string;
	text?: string;
}

/** Caches `convert` by object identity. `BodyParser` returns the same object for an unchanged message. */
export function memoizeByIdentity<Input extends object, Output>(
	convert: (input: Input) => Output,
): (input: Input) => Output {
	const outputs = new WeakMap<Input, Output>();
	return (input) => outputs.getOrInsertComputed(input, convert);
}

export function getRoleKind(role: string | undefined): PartKind {
	if (role === "system" || role === "developer") return "system";
	return role === "assistant" ? "assistant" : "user";
}

export function toBlocks<Block extends WireBlock>(content: string | Block[] | null | undefined): Block[] {
	return typeof content === "string" ? [{ type: "text", text: content } as Block] : (content ?? []);
}

export function createContentPart(
	kind: PartKind,
	key: string | undefined,
	content: string | WireBlock[] | null | undefined,
): Part {
	const blocks = toBlocks(content);
	const images = blocks.filter(({ type }) => type.includes("image")).length;
	return { kind, key: `${key}:${images}`, texts: blocks.flatMap(({ text }) => text ?? []), images };
}

export function createToolsPart(tools: object): Part {
	return createContentPart(
		"system",
		"tools",
		JSON.stringify(tools, (key, value) => (key === "cache_control" ? undefined : value)),
	);
}

export function createCallPart(id: string, name: string, input: unknown): Part {
	return { kind: "call", key: id, texts: [name, ...collectStrings(input)], images: 0 };
}

export function createReasoningPart(signature: string): Part {
	return { kind: "reasoning", key: signature, texts: [], images: 0, signature };
}
