// What pi's adapters build from a request whose old reasoning was dropped. No request leaves the process.
import { expect, test } from "bun:test";
import { streamSimple } from "@earendil-works/pi-ai/compat";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import {
	createFakePi,
	createPlainThinking,
	createSignedThinking,
	createTextBlock,
	generateLog,
} from "../support/fake-pi.ts";
import { claude, deepseek, gemini, gpt } from "../support/models.ts";

const claim = { "https://api.openai.com/auth": { chatgpt_account_id: "account" } };
const apiKey = `e30.${btoa(JSON.stringify(claim))}.none`;

/** Four turns of reasoning and a call, of which the last keeps its reasoning where any is dropped. */
async function buildPayloadAfterDrop(model, createBlocks, getCallFields = () => ({})) {
	const pi = createFakePi(
		{ thinkingDrop: true, thinkingKeep: 1 },
		{ model: { ...model, baseUrl: "http://127.0.0.1:9" } },
	);
	for (let turn = 0; turn < 4; turn++) {
		const call = {
			type: "toolCall",
			id: `call_${turn}`,
			name: "bash",
			arguments: { command: "make" },
			...getCallFields(turn),
		};
		pi.reply([...createBlocks(turn), call]).append({
			role: "toolResult",
			toolCallId: call.id,
			toolName: "bash",
			content: [createTextBlock(generateLog("out"))],
		});
	}
	const payloads = [];
	const onPayload = (built) => {
		payloads.push(built);
		throw new Error("captured");
	};
	await streamSimple(
		pi.model,
		{ messages: convertToLlm(pi.reply().resume()) },
		{ apiKey, reasoning: "medium", onPayload },
	).result();
	return payloads[0];
}

test("Anthropic gets only the newest block, with its own signature, and every call has its result", async () => {
	const { messages } = await buildPayloadAfterDrop(claude, (turn) => [createSignedThinking(turn)]);
	const filterBlocks = (type) => messages.flatMap(({ content }) => content).filter((block) => block.type === type);
	expect(filterBlocks("thinking")).toEqual([{ type: "thinking", thinking: "About 3", signature: "signature-3" }]);
	expect(JSON.stringify(messages)).not.toContain("About 0");
	expect(filterBlocks("tool_result").map((block) => block.tool_use_id)).toEqual(
		filterBlocks("tool_use").map((block) => block.id),
	);
});

test.each([
	["openai", "openai-responses"],
	["openai-codex", "openai-codex-responses"],
])("%s gets no item id whose reasoning is missing", async (provider, api) => {
	const createBlocks = (turn) => [
		{
			type: "thinking",
			thinking: "",
			thinkingSignature: JSON.stringify({ type: "reasoning", id: `rs_${turn}`, encrypted_content: "x" }),
		},
		{ ...createTextBlock("Running."), textSignature: JSON.stringify({ v: 1, id: `msg_real${turn}` }) },
	];
	const { input } = await buildPayloadAfterDrop({ ...gpt, provider, api }, createBlocks, (turn) => ({
		id: `call_${turn}|fc_${turn}`,
	}));
	expect(input.map(({ id }) => id).filter((id) => /^(rs_|fc_|msg_real)/.test(id))).toEqual([
		"rs_3",
		"msg_real3",
		"fc_3",
	]);
	const getCallIds = (type) => input.filter((part) => part.type === type).map((part) => part.call_id);
	expect(getCallIds("function_call")).toEqual(["call_0", "call_1", "call_2", "call_3"]);
	expect(getCallIds("function_call_output")).toEqual(getCallIds("function_call"));
});

test("Claude over Completions gets reasoning_details only for the newest block", async () => {
	const createDetails = (turn) =>
		JSON.stringify([{ type: "reasoning.text", text: `About ${turn}`, signature: `s${turn}` }]);
	const model = { ...claude, provider: "openrouter", api: "openai-completions" };
	const { messages } = await buildPayloadAfterDrop(model, (turn) => [
		{ ...createSignedThinking(turn), thinkingSignature: createDetails(turn) },
	]);
	expect(messages.flatMap((message) => message.reasoning_details ?? []).map(({ signature }) => signature)).toEqual([
		"s3",
	]);
});

test("DeepSeek keeps reasoning_content on every reply", async () => {
	const { messages } = await buildPayloadAfterDrop(deepseek, (turn) => [createPlainThinking(`About ${turn}`)]);
	expect(messages.filter((message) => message.tool_calls).map((message) => message.reasoning_content)).toEqual(
		[0, 1, 2, 3].map((turn) => `About ${turn}`),
	);
});

test("Gemini keeps every thought and every call's signature", async () => {
	const signature = { thoughtSignature: "c2lnbmVk" };
	const { contents } = await buildPayloadAfterDrop(
		gemini,
		(turn) => [{ type: "thinking", thinking: `About ${turn}` }],
		() => signature,
	);
	const parts = contents.flatMap((content) => content.parts);
	expect(parts.filter((part) => part.thought)).toHaveLength(4);
	expect(parts.filter((part) => part.functionCall)).toMatchObject([signature, signature, signature, signature]);
});
