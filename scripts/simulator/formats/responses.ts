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

type Content = string | (WireBlock & { prompt_cache_breakpoint?: CacheBreakpoint })[];

type Item =
	| { type: "reasoning"; encrypted_content: string }
	| { type: "function_call"; call_id: string; name: string; arguments: string }
	| { type?: "message" | "function_call_output"; role?: string; call_id?: string; output?: Content; content?: Content };

const ENDINGS: Record<string, string> = { user: "user", developer: "system", system: "system" };

const getItemPart = memoizeByIdentity(createPart);

export const responses: Format<{ tools?: object[]; input: Item[] }> = {
	historyField: "input",
	getParts: ({ tools = [], input }) => [createToolsPart(tools), ...input.map(getItemPart)],
	dropsStaleReasoning: () => true,
	*createEvents({ id, signature, text, calls, reasoningTokens }, { prompt, read, write, output }) {
		yield { type: "response.created", response: { id } };
		const items = [
			signature && { type: "reasoning", id: `rs_${id}`, summary: [], encrypted_content: signature },
			text && { type: "message", id: `msg_${id}`, role: "assistant", content: [{ type: "output_text", text }] },
			...calls.map((call) => ({
				type: "function_call",
				id: `fc_${call.id}`,
				call_id: call.id,
				name: call.name,
				arguments: JSON.stringify(call.arguments),
			})),
		].filter(Boolean);
		for (const [output_index, item] of items.entries()) yield { type: "response.output_item.done", output_index, item };
		const usage = {
			input_tokens: prompt,
			input_tokens_details: { cached_tokens: read, cache_write_tokens: write },
			output_tokens: output,
			output_tokens_details: { reasoning_tokens: reasoningTokens },
			total_tokens: prompt + output,
		};
		yield { type: "response.completed", response: { id, status: "completed", usage } };
	},
};

function createPart(item: Item): Part {
	if (item.type === "reasoning") return createReasoningPart(item.encrypted_content);
	if (item.type === "function_call") return createCallPart(item.call_id, item.name, JSON.parse(item.arguments));
	const content = item.output ?? item.content;
	const breakpoint = toBlocks(content).find((block) => block.prompt_cache_breakpoint)?.prompt_cache_breakpoint;
	const ending = item.call_id ? "results" : ENDINGS[item.role ?? ""];
	const kind = item.call_id ? "result" : getRoleKind(item.role);
	return { ...createContentPart(kind, item.call_id ?? item.role, content), breakpoint, ending };
}
