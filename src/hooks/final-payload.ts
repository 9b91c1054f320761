// The only use of pi's internals. No documented event shows the payload after every hook, which hooks other
// extensions have, or what each changes. All are read from pi's extension runner, whose behaviour is left unchanged.

import type { ExtensionContext, ExtensionEvent } from "@earendil-works/pi-coding-agent";
import { EXTENSION_NAME } from "../extension-name.ts";
import { ExtensionRunner } from "../pi-host.ts";
import type { ExtensionSource } from "./extension-names.ts";

/** The runner's methods that can change a request, and the events that each dispatches. */
const DISPATCHED_EVENTS = {
	emitBeforeAgentStart: ["before_agent_start"],
	emitContext: ["context", "context_with_system"],
	emitBeforeProviderRequest: ["before_provider_request"],
} as const;
type EmitMethod = keyof typeof DISPATCHED_EVENTS;
type ProbedEvent = Extract<ExtensionEvent, { type: (typeof DISPATCHED_EVENTS)[EmitMethod][number] }>;

/** Called before and after the handlers of the extension `source`. It must not modify `event`. */
export type HookProbe = (source: ExtensionSource, position: "before" | "after", event: ProbedEvent) => void;

export interface HookObserver {
	/** Called at the start of each dispatch. */
	createProbe(eventType: string): HookProbe | undefined;
	onPayload(payload: unknown): void;
}

interface Runner extends Record<EmitMethod, (...args: unknown[]) => Promise<unknown>> {
	sessionManager: object;
	extensions?: {
		path: string;
		sourceInfo?: ExtensionSource;
		flags: Map<string, unknown>;
		handlers: Map<string, unknown[]>;
	}[];
	/** Called with the payload that the provider adapter receives. */
	[LISTENER]?: (payload: unknown) => void;
	[OBSERVER]?: HookObserver;
	/** On the prototype, so that a reloaded copy of this module finds it and does not wrap the methods again. */
	[RUNNERS]?: WeakMap<object, Runner>;
	createContext(): unknown;
}

const RUNNERS: unique symbol = Symbol.for("context-diet.runners");
const LISTENER: unique symbol = Symbol.for("context-diet.payloadListener");
const OBSERVER: unique symbol = Symbol.for("context-diet.hookObserver");

const runners = wrapRunner(ExtensionRunner?.prototype as unknown as Runner | undefined);

/** Sets the `listener` for this session's final payloads. It is never called if the runner is unavailable. */
export function setFinalPayloadListener(ctx: ExtensionContext, listener: (payload: unknown) => void): void {
	const runner = runners?.get(ctx.sessionManager);
	if (runner) runner[LISTENER] = listener;
}

/** Sets the `observer` of other extensions' handlers in this session. It is never called if the runner is unavailable. */
export function setHookObserver(ctx: ExtensionContext, observer: HookObserver): void {
	const runner = runners?.get(ctx.sessionManager);
	if (runner) runner[OBSERVER] = observer;
}

/** Whether extensions loaded before and after this one handle `event`. Both are true if the runner is unavailable. */
export function findOtherHandlers(ctx: ExtensionContext, event: string): { before: boolean; after: boolean } {
	const extensions = runners?.get(ctx.sessionManager)?.extensions ?? [];
	const ownIndex = extensions.findIndex(({ flags }) => flags?.has(EXTENSION_NAME));
	if (ownIndex === -1) return { before: true, after: true };
	const hasHandler = extensions.map(({ handlers }) => Boolean(handlers.get(event)?.length));
	return { before: hasHandler.slice(0, ownIndex).includes(true), after: hasHandler.includes(true, ownIndex + 1) };
}

/** Returns the runners by session manager, or undefined if `prototype` lacks the expected methods. */
function wrapRunner(prototype: Runner | undefined): WeakMap<object, Runner> | undefined {
	if (!prototype?.createContext || !prototype.emitBeforeProviderRequest) return undefined;
	if (prototype[RUNNERS]) return prototype[RUNNERS];
	const { createContext } = prototype;
	const bySessionManager = new WeakMap<object, Runner>();
	prototype[RUNNERS] = bySessionManager;
	prototype.createContext = function (...args) {
		if (this.sessionManager) bySessionManager.set(this.sessionManager, this);
		return createContext.apply(this, args);
	};
	for (const method of Object.keys(DISPATCHED_EVENTS) as EmitMethod[]) {
		const emit = prototype[method];
		if (!emit) continue;
		prototype[method] = async function (...args) {
			const removers = DISPATCHED_EVENTS[method].flatMap((eventType) => insertProbes(this, eventType));
			const result = await emit.apply(this, args).finally(() => {
				for (const removeProbes of removers) removeProbes();
			});
			if (method === "emitBeforeProviderRequest") {
				this[LISTENER]?.(result);
				this[OBSERVER]?.onPayload(result);
			}
			return result;
		};
	}
	return bySessionManager;
}

/**
 * Adds a handler that returns nothing before and after each other extension's handlers of `eventType`. Theirs are not
 * wrapped, since pi unsubscribes them by identity. Returns the functions that remove the added handlers.
 */
function insertProbes(runner: Runner, eventType: string): (() => void)[] {
	const probe = runner[OBSERVER]?.createProbe(eventType);
	return (runner.extensions ?? []).flatMap(({ path, sourceInfo, flags, handlers }) => {
		const list = handlers?.get(eventType);
		if (!probe || !list?.length || flags?.has(EXTENSION_NAME)) return [];
		const [before, after] = (["before", "after"] as const).map(
			(position) => (event: ProbedEvent) => void probe({ path, source: sourceInfo?.source ?? "" }, position, event),
		);
		// The array is replaced, not mutated: pi 0.73.1 may be iterating over it.
		handlers.set(eventType, [before, ...list, after]);
		const isOriginal = (handler: unknown): boolean => handler !== before && handler !== after;
		return () => handlers.set(eventType, handlers.get(eventType)?.filter(isOriginal) ?? []);
	});
}
