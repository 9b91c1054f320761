import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type {
	CustomMessageEntry,
	ExtensionContext,
	InputEvent,
	SessionCompactEvent,
} from "@earendil-works/pi-coding-agent";
import { isVirtual } from "../models/model-profiles.ts";
import { FACTS_TYPE, isFactsMessage } from "../session/session-entries.ts";
import { getText } from "../utils/text.ts";
import type { ExtensionRuntime } from "./runtime.ts";

type FactsMessage = Pick<CustomMessageEntry, "customType" | "content" | "display">;

/**
 * Sends the facts after a summary. They are stored as a message, so that every extension's `context` hook receives them
 * regardless of load order, and are then moved to the end of the summary.
 */
export class FactsSender {
	private readonly runtime: ExtensionRuntime;
	private run = { isActive: false, hadSteer: false };

	constructor(runtime: ExtensionRuntime) {
		this.runtime = runtime;
	}

	startRun(): void {
		this.run = { isActive: true, hadSteer: false };
	}

	endRun(): void {
		this.run.isActive = false;
	}

	observeInput({ streamingBehavior }: InputEvent): void {
		this.run.hadSteer ||= streamingBehavior === "steer";
	}

	/**
	 * Store the result only just before a request. At the end of a run it would start a turn, or hide the final reply.
	 */
	getPendingMessage(ctx: ExtensionContext): FactsMessage | undefined {
		const { journal, changes } = this.runtime.syncSession(ctx);
		const { text, isSent, hasMessage } = journal.facts;
		const isPending = text && !hasMessage && (isSent || changes.isCompacted);
		return isPending ? { customType: FACTS_TYPE, content: text, display: false } : undefined;
	}

	sendAfterCompaction({ willRetry }: SessionCompactEvent, ctx: ExtensionContext): void {
		// pi dequeues no further message for a request that already has a queued user message, or that it is routing.
		const isTooLate = (this.run.hadSteer && ctx.hasPendingMessages()) || isVirtual(ctx.model);
		const message = (willRetry || (this.run.isActive && !isTooLate)) && this.getPendingMessage(ctx);
		if (message) this.runtime.pi.sendMessage(message, { deliverAs: "steer" });
	}

	appendToSummary({ messages }: { messages: AgentMessage[] }, ctx: ExtensionContext): void {
		const { text, isSent, hasMessage } = this.runtime.syncSession(ctx).journal.facts;
		const summary = isSent && text ? messages.find((message) => message.role === "compactionSummary") : undefined;
		if (summary) summary.summary += hasMessage ? getText(messages.findLast(isFactsMessage)?.content ?? "") : text;
	}

	/** Keeps a facts message that follows a final reply, since a request cannot end with an assistant message. */
	removeMessages({ messages }: { messages: AgentMessage[] }): { messages: AgentMessage[] } | undefined {
		if (!messages.some(isFactsMessage)) return undefined;
		return {
			messages: messages.filter((message, index) => !isFactsMessage(message) || isFinalReply(messages[index - 1])),
		};
	}
}

function isFinalReply(message: AgentMessage | undefined): boolean {
	return message?.role === "assistant" && message.stopReason === "stop";
}
