import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ThinkingContent, ToolCall } from "@earendil-works/pi-ai";
import type { ModelProfile } from "../models/model-profiles.ts";
import { collectStrings } from "../utils/objects.ts";
import type { Content, TextSize } from "../utils/text.ts";

/** The approximate size of an image in characters of text, after pi has downscaled it. */
export const IMAGE_CHARS = 4000;

export const WRITING_TOOLS: ReadonlySet<string> = new Set(["write", "edit"]);

/** One message of the branch. Sizes are in characters, so that a better calibration corrects them all. */
export interface IndexedMessage {
	/** The id of its session entry. */
	readonly id: string;
	readonly index: number;
	readonly message: AgentMessage;
	/** The number of assistant turns up to and including this message. */
	readonly turn: number;
	/** The total characters of all earlier messages, and the characters of this one. */
	readonly offset: number;
	readonly chars: number;
	/** The totals of all earlier messages, in the measures that limit a request or its summary. */
	readonly totalsBefore: MessageTotals;
	/** The characters of earlier reasoning that is bound to its prefix (see `isBound`). */
	readonly boundCharsBefore: number;
	/** The creation time in epoch milliseconds. For a reply, the start of its request. */
	readonly time: number;
	readonly parts: readonly MessagePart[];
	/** For a reply, the results of its calls. */
	readonly results: readonly OutputPart[];
	/** Whether pi omits this message from requests or sends a replacement. */
	readonly isWithheld: boolean;
}

/** `chars` and `extraBytes` measure the text that pi's summariser would be sent. */
export interface MessageTotals extends TextSize {
	images: number;
	imageBytes: number;
}

/** A part of a message that an edit can replace. */
export type MessagePart = OutputPart | ArgumentsPart | ThinkingPart;

interface PartBase {
	/** The session entry's id, followed by `-<block>` for a part of a reply. */
	readonly id: string;
	readonly owner: IndexedMessage;
	readonly chars: number;
	/** The tool name used for statistics and protection. */
	readonly tool: string;
	/** The later result that holds the same content or a newer version of its file, or in which its command passed. */
	readonly supersededBy?: OutputPart;
}

export interface Call {
	tool: string;
	input: Readonly<Record<string, unknown>>;
}

/** A tool's result, or the output of a user's `!cmd`. */
export interface OutputPart extends PartBase {
	readonly kind: "output";
	readonly input: Call["input"];
	readonly content: Content;
	readonly text: string;
	readonly hasImages: boolean;
	readonly isError: boolean;
	/**
	 * The matching call: its reply, its block index there, its `ArgumentsPart` if any, and its size without that part.
	 */
	readonly call:
		| { owner: IndexedMessage; block: number; written: ArgumentsPart | undefined; chars: number }
		| undefined;
	/** The previous result of the same call, and whether there is a later one. */
	readonly previous: OutputPart | undefined;
	readonly wasRunAgain?: true;
}

/** The content that a write or edit call carries. */
export interface ArgumentsPart extends PartBase {
	readonly kind: "arguments";
	readonly block: number;
	readonly input: ToolCall["arguments"];
	readonly succeeded: boolean;
}

export interface ThinkingPart extends PartBase {
	readonly kind: "thinking";
	readonly block: number;
	readonly content: ThinkingContent;
	readonly author: ModelProfile;
	/** The size in a prompt that includes this part. `chars` is zero while it is omitted. */
	readonly storedChars: number;
	/** Plain text can be rewritten. Signed or encrypted reasoning can only be dropped. */
	readonly isPlain: boolean;
}

/** Whether an edit to any earlier message makes the provider drop `part`. */
export function isBound(part: MessagePart): boolean {
	return part.kind === "thinking" && !part.isPlain && part.author.rules.bindsReasoning;
}

/** Whether `left` precedes `right` in a request. */
export function isBefore(left: MessagePart, right: MessagePart): boolean {
	const getBlockIndex = (part: MessagePart): number => (part.kind === "output" ? 0 : part.block);
	return left.owner === right.owner ? getBlockIndex(left) < getBlockIndex(right) : left.owner.index < right.owner.index;
}

export function findEarliest(parts: Iterable<MessagePart>): MessagePart | undefined {
	let first: MessagePart | undefined;
	for (const part of parts) if (!first || isBefore(part, first)) first = part;
	return first;
}

/** The `ArgumentsPart` of a successful write or edit, and otherwise `result` itself. */
export function getContentPart(result: OutputPart): OutputPart | ArgumentsPart {
	return (!result.isError && result.call?.written) || result;
}

/** The parts of `reply`, followed by its results. */
export function getTurnParts(reply: IndexedMessage): MessagePart[] {
	return [...reply.parts, ...reply.results];
}

export function getPath(part: MessagePart): string | undefined {
	return part.kind !== "thinking" && typeof part.input.path === "string" ? part.input.path : undefined;
}

export function getCommand(part: MessagePart): string | undefined {
	return part.kind === "output" && typeof part.input.command === "string" ? part.input.command : undefined;
}

/** The path, command or other arguments of `part`. For reasoning, its turn. */
export function getSubject(part: MessagePart): string {
	return part.kind === "thinking" ? `in turn ${part.owner.turn}` : getCallSubject(part.input);
}

export function getCallSubject(input: Call["input"]): string {
	const subject = input.path ?? input.command;
	return typeof subject === "string" ? subject : collectStrings(input).join(" ");
}

/** The call of `part`, followed by the nested calls that it made as a script. */
export function getCalls(part: OutputPart | ArgumentsPart): Call[] {
	const { message } = part.owner;
	if (message.role !== "toolResult" || !message.nestedCalls) return [part];
	return [part, ...message.nestedCalls.calls.map((call) => ({ tool: call.name, input: call.arguments ?? {} }))];
}

/** An edit call's first change. Older sessions have one pair at the top level instead of an `edits` array. */
export function getFirstChange(input: Call["input"]): { oldText?: unknown; newText?: unknown } {
	return (Array.isArray(input.edits) ? input.edits[0] : input) ?? {};
}

/** The file content or output in `part`. For an edit call, the inserted text. */
export function getShownText(part: OutputPart | ArgumentsPart): string {
	if (part.kind === "output") return part.text;
	const { content, edits = [part.input] } = part.input;
	return typeof content === "string"
		? content
		: [edits]
				.flat()
				.map((edit) => Object(edit).newText)
				.join("\n");
}

/** All changes of an edit call. The model wrote them, so a field can be missing or of any type. */
export function getEditChanges(input: Call["input"]): { oldText?: unknown; newText?: unknown }[] {
	return [input.edits ?? input].flat().map((change) => Object(change));
}
