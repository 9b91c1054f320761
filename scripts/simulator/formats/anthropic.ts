import {
	type CacheBreakpoint,
	createCallPart,
	createContentPart,
	createReasoningPart,
	createToolsPart,
	type Format,
	getRoleKind,
	memoizeByIdentity,
	type Part,
	toBlocks,
	type WireBlock,
} from "../format.ts";

interface Block extends WireBlock {
	cache_control?: CacheBreakpoint;
	signature: string;
	id: string;
	name: string;
	input: unknown;
	tool_use_id: string;
	content?: string | WireBlock[];
}

interface Body {
	tools?: { cache_control?: CacheBreakpoint }[];
	system?: string | Block[];
	messages: { role: string; content: string | Block[] }[];
	thinking?: { block_binding?: { prefix_mismatch_behavior?: string } };
}

const getMessageParts = memoizeByIdentity(({ role, content }: { role: string; content?: string | Block[] }): Part[] =>
	toBlocks(content).map((block) => ({ ...createPart(role, block), breakpoint: block.cache_control })),
);

export const anthropic: Format<Body> = {
	historyField: "messages",
	getParts: ({ tools = [], system, messages }) => [
		...tools.map((tool) => ({ ...createToolsPart(tool), breakpoint: tool.cache_control })),
		...[{ role: "system", content: system }, ...messages].flatMap(getMessageParts),
	],
	dropsStaleReasoning: ({ thinking }) => thinking?.block_binding?.prefix_mismatch_behavior === "drop_block",
	*createEvents({ id, model, signature, text, calls }, { prompt, read, write, writeLong, output }) {
		const usage = {
			input_tokens: prompt - read - write,
			cache_read_input_tokens: read,
			cache_creation_input_tokens: write,
			cache_creation: { ephemeral_1h_input_tokens: writeLong },
		};
		yield { type: "message_start", message: { id, model, usage } };
		const thinking = [
			{ type: "thinking", thinking: "" },
			{ type: "thinking_delta", thinking: "Thinking." },
			{ type: "signature_delta", signature },
		];
		const textEvents = [
			{ type: "text", text: "" },
			{ type: "text_delta", text },
		];
		const uses = calls.map((call) => [
			{ type: "tool_use", id: call.id, name: call.name, input: {} },
			{ type: "input_json_delta", partial_json: JSON.stringify(call.arguments) },
		]);
		const blocks = [...(signature ? [thinking] : []), ...(text ? [textEvents] : []), ...uses];
		for (const [index, [content_block, ...deltas]] of blocks.entries()) {
			yield { type: "content_block_start", index, content_block };
			for (const delta of deltas) yield { type: "content_block_delta", index, delta };
			yield { type: "content_block_stop", index };
		}
		const stop_reason = calls.length > 0 ? "tool_use" : "end_turn";
		yield { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: output } };
		yield { type: "message_stop" };
	},
};

function createPart(role: string, block: Block): Part {
	if (block.type === "thinking") return createReasoningPart(block.signature);
	if (block.type === "tool_use") return createCallPart(block.id, block.name, block.input);
	return block.type === "tool_result"
		? createContentPart("result", block.tool_use_id, block.content)
		: createContentPart(getRoleKind(role), role, [block]);
}
