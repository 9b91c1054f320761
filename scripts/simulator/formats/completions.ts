import type { WireMessage } from "../../../examples/scripted-provider.ts";
import {
	createCallPart,
	createContentPart,
	createToolsPart,
	type Format,
	getRoleKind,
	memoizeByIdentity,
	type Part,
} from "../format.ts";

const getMessageParts = memoizeByIdentity(
	({ role, content, reasoning_content, tool_call_id, tool_calls = [] }: WireMessage): Part[] => [
		...(reasoning_content ? [createContentPart("reasoning", "reasoning", reasoning_content)] : []),
		createContentPart(tool_call_id ? "result" : getRoleKind(role), tool_call_id ?? role, content),
		...tool_calls.map(({ id, function: call }) => createCallPart(id, call.name, JSON.parse(call.arguments))),
	],
);

export const completions: Format<{ tools?: object[]; messages: WireMessage[] }> = {
	historyField: "messages",
	getParts: ({ tools = [], messages }) => [createToolsPart(tools), ...messages.flatMap(getMessageParts)],
	dropsStaleReasoning: () => false,
	*createEvents({ id, model, reasoning, text, calls }, { prompt, read, output }) {
		const deltas = [
			reasoning && { reasoning_content: reasoning },
			text && { content: text },
			...calls.map((call, index) => ({
				tool_calls: [
					{
						index,
						id: call.id,
						type: "function",
						function: { name: call.name, arguments: JSON.stringify(call.arguments) },
					},
				],
			})),
		];
		for (const delta of deltas.filter(Boolean))
			yield { id, model, choices: [{ index: 0, delta, finish_reason: null }] };
		const usage = { prompt_tokens: prompt, completion_tokens: output, prompt_tokens_details: { cached_tokens: read } };
		yield {
			id,
			model,
			choices: [{ index: 0, delta: {}, finish_reason: calls.length > 0 ? "tool_calls" : "stop" }],
			usage,
		};
	},
};
