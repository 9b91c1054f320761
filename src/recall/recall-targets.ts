import type { ToolCall } from "@earendil-works/pi-ai";
import { getSubject, type IndexedMessage, type MessagePart } from "../session/message-parts.ts";
import { getText } from "../utils/text.ts";

/** History that a recall path can refer to: a message part, or the remainder of a message. */
export interface RecallTarget {
	id: string;
	owner: IndexedMessage;
	part?: MessagePart;
	text: string;
	/** A short description of its origin, such as the tool and its subject. */
	describeSource(): string;
}

export function createRecallTarget(part: MessagePart): RecallTarget {
	return {
		id: part.id,
		owner: part.owner,
		part,
		text: getOriginalText(part),
		describeSource: () => `${part.tool} ${getSubject(part)}`,
	};
}

/** The recall targets for all content of `owner` except reasoning. A message that pi withholds has none. */
export function getRecallTargets(owner: IndexedMessage): RecallTarget[] {
	const { id, message, parts, isWithheld } = owner;
	if (isWithheld || message.role === "system") return [];
	const targets = parts.filter(({ kind }) => kind !== "thinking").map(createRecallTarget);
	if (message.role === "user" || message.role === "custom") {
		const source = message.role === "user" ? "a prompt" : "a message from an extension, or a branch's summary";
		targets.push({ id, owner, text: getText(message.content ?? ""), describeSource: () => source });
	} else if (message.role === "assistant") {
		const lines: string[] = [];
		message.content?.forEach((block, index) => {
			const hasArgumentsPart = parts.some((part) => part.kind === "arguments" && part.block === index);
			if (block.type === "text") lines.push(block.text);
			else if (block.type === "toolCall" && !hasArgumentsPart) lines.push(formatCall(block));
		});
		targets.push({ id, owner, text: lines.join("\n"), describeSource: () => "a reply" });
	}
	return targets;
}

/** Formats a call with all its arguments. Strings are not escaped, so that a script can be copied from the text. */
function formatCall({ name, arguments: input = {} }: ToolCall): string {
	const entries = Object.entries(input ?? {});
	const formatValue = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));
	if (entries.length === 1) return `${name} ${formatValue(entries[0]?.[1])}`;
	return [name, ...entries.map(([key, value]) => `${key}: ${formatValue(value)}`)].join("\n");
}

export function getOriginalText(part: MessagePart): string {
	if (part.kind === "output") return part.text;
	if (part.kind === "thinking") return part.content.thinking;
	const { path: _, content, ...otherArguments } = part.input;
	const isOnlyContent = typeof content === "string" && Object.keys(otherArguments).length === 0;
	return isOnlyContent ? content : JSON.stringify(part.input, null, 1);
}
