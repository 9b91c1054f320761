// The extension on pi's own session store, with its handlers called as pi calls them and a clock that follows the
// session.

import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Message } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { convertToLlm, ExtensionRunner, SessionManager } from "@mariozechner/pi-coding-agent";
import contextDiet from "../index.ts";
import { EXTENSION_NAME } from "../src/extension-name.ts";
import { importServices } from "../src/registration.ts";
import { sumBy } from "../src/utils/math.ts";
import { GENERATED_MODEL, generateTurns } from "./generate-session.ts";

type Handler = (event: object, ctx: ExtensionContext) => unknown;

export const clock = { now: 0 };
// pi stamps its entries with `new Date()`.
globalThis.Date = new Proxy(Date, {
	construct: (real, args) => Reflect.construct(real, args.length ? args : [clock.now]),
});
Date.now = () => clock.now;

await importServices();

export class BenchmarkHost {
	readonly store = SessionManager.inMemory("/project");
	readonly handlers = new Map<string, Handler[]>();
	readonly turns: Generator<Message[], never>;
	readonly pi = {
		on: (name: string, handler: Handler) => this.handlers.set(name, [...(this.handlers.get(name) ?? []), handler]),
		appendEntry: (type: string, data: unknown) => this.store.appendCustomEntry(type, data),
		getActiveTools: () => ["read"],
		getSettings: () => ({}),
		registerCommand() {},
		registerFlag() {},
		getFlag() {},
		registerEntryRenderer() {},
		registerToolRenderer() {},
		appendUsage() {},
	} as unknown as ExtensionAPI;
	readonly ctx = {
		sessionManager: this.store,
		model: GENERATED_MODEL,
		modelRegistry: { find: () => GENERATED_MODEL },
		cwd: "/project",
		hasUI: true,
		ui: { setStatus() {}, notify: console.error },
	} as unknown as ExtensionContext;

	constructor(turns: number, seed: number) {
		this.turns = generateTurns(seed, 60);
		// Through JSON, so that strings are laid out as in a session read from its file.
		for (let turn = 0; turn < turns; turn++) this.appendMessages(JSON.parse(JSON.stringify(this.turns.next().value)));
		// pi's runner, which tells the extension that it is the only one.
		const extension = { flags: new Map([[EXTENSION_NAME, {}]]), handlers: new Map() };
		new ExtensionRunner([extension] as never, {} as never, "/project", this.store, {} as never).createContext();
		contextDiet(this.pi);
	}

	appendMessages(messages: Message[]): void {
		clock.now = messages.at(-1)?.timestamp ?? clock.now;
		for (const message of messages) this.store.appendMessage(message);
	}

	emitEvent(name: string, event: object = {}): number {
		return measureMs(() => this.handlers.get(name)?.map((handler) => handler(event, this.ctx)));
	}

	/** Milliseconds for one request: in our handlers, and in pi's clone of the history. */
	measureRequest(): { ours: number; clone: number } {
		const history = this.store.buildSessionContext().messages;
		let messages = history;
		const clone = measureMs(() => (messages = structuredClone(history)));
		const editMs = this.emitEvent("context", { messages }) + this.emitEvent("context_with_system", { messages });
		const payload = buildPayload(messages);
		const breakpointMs = this.emitEvent("before_provider_request", { payload });

		return { clone, ours: editMs + breakpointMs };
	}

	/** Like `measureRequest`, plus the handlers of the preceding turn. */
	measureTurn(): { ours: number; clone: number } {
		const messages = this.turns.next().value;
		const messageEndTimes = messages.map((message) => {
			const ms = this.emitEvent("message_end", { message });
			this.appendMessages([message]);
			return ms;
		});
		const call = { toolName: "write", input: { path: "a.ts", content: JSON.stringify(messages) } };
		const toolEvents = [
			["tool_execution_start", call],
			["tool_call", call],
			["tool_result", call],
		] as const;
		const handlerMs =
			sumBy(messageEndTimes, Number) + sumBy(toolEvents, ([name, event]) => this.emitEvent(name, event));
		const { ours, clone } = this.measureRequest();
		return { ours: ours + handlerMs, clone };
	}
}

/** As much of Anthropic's format as the breakpoint hook and the check for other extensions' changes read. */
function buildPayload(messages: AgentMessage[]): object {
	const blocks = convertToLlm(messages).map((message): Record<string, unknown>[] =>
		message.role === "toolResult"
			? [{ tool_use_id: message.toolCallId, content: message.content }]
			: [{ content: message.content }],
	);
	Object.assign(blocks.at(-1)?.[0] ?? {}, { cache_control: { type: "ephemeral" } });
	return { messages: blocks.map((content) => ({ content })) };
}

export function measureMs(work: () => unknown): number {
	const startTime = performance.now();
	work();
	return performance.now() - startTime;
}

export function getMedian(values: number[]): number {
	return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}
