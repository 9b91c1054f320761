// A recording as steps to play: the user's prompts and compactions, and the agent's turns with their results.
import type { AssistantMessage, ImageContent, ToolCall, ToolResultMessage } from "@earendil-works/pi-ai";
import {
	type Block,
	estimateTokens,
	getBlocks,
	getPromptTokens,
	getTexts,
	getToolCalls,
	getVisibleContent,
} from "./messages.ts";
import type { Recording } from "./recording.ts";

const MIN_REASONING_TOKENS = 10;
const COMPACTED_AFTER_MS = 60_000;

export interface Prompt {
	kind: "prompt";
	at: number;
	text: string;
	images: ImageContent[];
}

export interface Turn {
	kind: "turn";
	at: number;
	message: AssistantMessage;
	text: string;
	reasoningTokens: number;
	output: number;
	calls: (Pick<ToolCall, "id" | "name" | "arguments"> & { result?: ToolResultMessage })[];
}

export type Step = Prompt | Turn | { kind: "compact"; at: number };

export interface Script {
	/** The first is a prompt and the last a turn. */
	steps: Step[];
	charsPerToken: number;
	/** The tokens of the recorded system prompt and tools. */
	overheadTokens: number;
}

/** Throws if the recording has no playable reply. */
export function buildScript({ branch, charsPerToken }: Recording): Script {
	const steps: Step[] = [];
	// All user content between two turns is merged into one prompt.
	const appendPrompt = (at: number, blocks: Block[]): void => {
		const last = steps.at(-1);
		const prompt: Prompt = last?.kind === "prompt" ? last : { kind: "prompt", at, text: "User:", images: [] };
		if (prompt !== last) steps.push(prompt);
		prompt.at = at;
		prompt.text += blocks.map((block) => ` ${getTexts([block]).join()}`).join("");
		prompt.images.push(...blocks.filter((block) => block.type === "image"));
	};
	for (const entry of branch) {
		const [last, at] = [steps.at(-1), Date.parse(entry.timestamp)];
		if (entry.type === "compaction" && last?.kind === "turn")
			steps.push({ kind: "compact", at: last.at + COMPACTED_AFTER_MS });
		if (entry.type === "custom_message") appendPrompt(at, getBlocks(entry));
		if (entry.type !== "message") continue;
		const { message } = entry;
		if (message.role === "user") appendPrompt(at, getBlocks(message));
		else if (message.role === "bashExecution" && !message.excludeFromContext) {
			appendPrompt(at, getBlocks({ content: `${message.command}\n${message.output}` }));
		} else if (message.role === "toolResult") {
			const call = steps.findLast(isTurn)?.calls.find(({ id, result }) => id === message.toolCallId && !result);
			if (call) call.result = message;
		} else if (message.role === "assistant" && wasAnswered(message)) {
			if (last?.kind === "prompt") last.at = message.timestamp;
			else if (!isTurn(last) || last.calls.length === 0)
				appendPrompt(message.timestamp, getBlocks({ content: "Go on." }));
			steps.push(buildTurn(message, charsPerToken));
		}
	}
	const [prompt, first] = [steps[0], steps.find(isTurn)];
	if (prompt?.kind !== "prompt" || !first) throw new Error("it holds no reply with usage figures");
	if (!steps.every((step) => Number.isFinite(step.at + (isTurn(step) ? step.output : 0))))
		throw new Error("a reply lacks its time or its usage figures");
	const overheadTokens = Math.max(0, getPromptTokens(first.message.usage) - prompt.text.length / charsPerToken);
	return { steps: steps.slice(0, steps.findLastIndex(isTurn) + 1), charsPerToken, overheadTokens };
}

export function isTurn(step: Step | undefined): step is Turn {
	return step?.kind === "turn";
}

function wasAnswered({ stopReason, usage }: AssistantMessage): boolean {
	return stopReason !== "error" && stopReason !== "aborted" && getPromptTokens(usage) > 0;
}

/** Reasoning is often summarised or encrypted, so its size is the reply's output minus its visible tokens. */
function buildTurn(message: AssistantMessage, charsPerToken: number): Turn {
	const blocks = getBlocks(message);
	const visible = Math.round(estimateTokens(getVisibleContent(message), charsPerToken));
	const hasReasoned = blocks.some(({ type }) => type === "thinking");
	const reasoningTokens = hasReasoned ? Math.max(MIN_REASONING_TOKENS, message.usage.output - visible) : 0;
	const calls = getToolCalls(message)
		.filter(({ name }) => /^[\w-]+$/.test(name))
		.map((call) => ({ id: call.id, name: call.name, arguments: call.arguments ?? {} }));
	const text = getTexts(blocks).join("\n").trim() || (calls.length > 0 ? "" : "Done.");
	return {
		kind: "turn",
		at: message.timestamp,
		message,
		text,
		reasoningTokens,
		output: visible + reasoningTokens,
		calls,
	};
}
