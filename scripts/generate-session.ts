// Seeded sessions shaped like coding work, for the benchmark.
import type { AssistantMessage, Message, ToolCall } from "@earendil-works/pi-ai";

export const GENERATED_MODEL = {
	id: "claude-opus-4-8",
	name: "Generated",
	provider: "anthropic",
	api: "anthropic-messages",
	baseUrl: "https://example.invalid",
	reasoning: true,
	input: ["text" as const],
	cost: { input: 5, output: 25, cacheRead: 0.5, cacheWrite: 6.25 },
	contextWindow: 200_000,
	maxTokens: 32_000,
};

const WORDS = "const value return import from error test passed function index state await result config path".split(
	" ",
);
const TURN_MS = 10_000;
const PAUSE_MS = 3_600_000;

/** Yields each turn's messages. There is a prompt every 12 turns, and a one-hour pause every `pauseEvery` turns. */
export function* generateTurns(seed: number, pauseEvery: number): Generator<Message[], never> {
	let state = seed;
	const randomInt = (limit: number): number => {
		state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
		return Math.floor((state / 2 ** 32) * limit);
	};
	const generateLine = (): string =>
		Array.from({ length: 3 + randomInt(8) }, () => WORDS[randomInt(WORDS.length)]).join(" ");
	const generateText = (lines: number): string => Array.from({ length: 1 + randomInt(lines) }, generateLine).join("\n");
	const generateToolCall = (path: string): [string, ToolCall["arguments"], string] => {
		const kind = randomInt(10);
		if (kind < 3) return ["read", { path }, generateText(300)];
		if (kind < 7) return ["bash", { command: `npm test -- ${path}` }, generateText(80)];
		if (kind < 9)
			return ["edit", { path, edits: [{ oldText: generateText(10), newText: generateText(20) }] }, `Edited ${path}.`];
		return ["write", { path, content: generateText(150) }, `Wrote ${path}.`];
	};

	let [timestamp, cached, prompt] = [Date.UTC(2026, 0, 1), 0, 3000];
	for (let turn = 0; ; turn++) {
		const isAfterPause = turn % pauseEvery === 0;
		timestamp += isAfterPause ? PAUSE_MS : TURN_MS;
		const [name, input, output] = generateToolCall(`src/file-${randomInt(200)}.ts`);
		const replyText = generateLine();
		const tokens = {
			input: 0,
			output: Math.ceil((replyText + JSON.stringify(input)).length / 3.5),
			cacheRead: isAfterPause ? 0 : cached,
		};
		const cacheWrite = prompt - tokens.cacheRead;
		const cost = {
			input: 0,
			output: tokens.output * 25e-6,
			cacheRead: tokens.cacheRead * 0.5e-6,
			cacheWrite: cacheWrite * 6.25e-6,
		};
		const reply: AssistantMessage = {
			role: "assistant",
			content: [
				{ type: "text", text: replyText },
				{ type: "toolCall", id: `call_${turn}`, name, arguments: input },
			],
			api: GENERATED_MODEL.api,
			provider: GENERATED_MODEL.provider,
			model: GENERATED_MODEL.id,
			usage: {
				...tokens,
				cacheWrite,
				totalTokens: prompt + tokens.output,
				cost: { ...cost, total: cost.output + cost.cacheRead + cost.cacheWrite },
			},
			stopReason: "toolUse",
			timestamp,
		};
		yield [
			...(isAfterPause || turn % 12 === 0 ? [{ role: "user" as const, content: generateLine(), timestamp }] : []),
			reply,
			{
				role: "toolResult",
				toolCallId: `call_${turn}`,
				toolName: name,
				content: [{ type: "text", text: output }],
				isError: false,
				timestamp,
			},
		];
		cached = prompt;
		prompt += tokens.output + Math.ceil(output.length / 3.5);
	}
}
