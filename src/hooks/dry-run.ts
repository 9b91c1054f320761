// Builds the next request on a copy of the session state. It stores nothing, and calls no other extension.

import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { buildSessionContext } from "../pi-host.ts";
import { planPass } from "../planning/elision-planner.ts";
import type { PlanningContext } from "../planning-context.ts";
import type { Pass } from "../session/journal-records.ts";
import { isSent } from "../session/message-size.ts";
import { RequestMessages } from "../session/request-messages.ts";
import { isAltered } from "../session/visibility.ts";
import { FactsSender } from "./facts-hooks.ts";
import { restrictSummary } from "./request-hooks.ts";
import type { ExtensionRuntime } from "./runtime.ts";

export interface DryRun {
	/** The copied state, after `pass`. */
	context: PlanningContext;
	/** The pass that the request would make. */
	pass: Pass | undefined;
	/** The edited messages, without system messages and those that pi omits. */
	messages: AgentMessage[];
}

/** Returns the request that would be sent now, or undefined if no model is selected. */
export function buildNextRequest(liveRuntime: ExtensionRuntime, ctx: ExtensionContext): DryRun | undefined {
	const runtime = liveRuntime.createCopy();
	const facts = new FactsSender(runtime);
	const history = buildSessionContext(ctx.sessionManager.getEntries(), ctx.sessionManager.getLeafId()).messages;
	// `appendToSummary` mutates the summary message.
	const event = {
		messages: history.map((message) => (message.role === "compactionSummary" ? { ...message } : message)),
	};
	if (ctx.isIdle()) {
		// The next request follows a prompt, which ends the current run and may allow a deferred pass.
		const [timestamp, factsMessage] = [Date.now(), facts.getPendingMessage(ctx)];
		const base = { parentId: null, timestamp: new Date(timestamp).toISOString() };
		const message = { role: "user", content: "", timestamp } as const;
		runtime.applyEntry(ctx, { ...base, id: "next-prompt", type: "message", message });
		if (factsMessage) {
			runtime.applyEntry(ctx, { ...base, ...factsMessage, id: "next-facts", type: "custom_message" });
			event.messages.push({ ...factsMessage, role: "custom", timestamp });
		}
	}
	const context = runtime.createContext(ctx);
	if (!context) return undefined;
	facts.appendToSummary(event, ctx);
	const pass = planPass(context, runtime.getPause(context.config)?.intent ?? "edit");
	if (pass) runtime.applyRecord(ctx, pass);

	const { transcript, journal } = context.session;
	const alteredParts = new Set(journal.edits.keys().filter(({ id }) => isAltered(context, id)));
	const messages = new RequestMessages(transcript, (facts.removeMessages(event) ?? event).messages)
		.applyEdits(journal, alteredParts)
		.filter((message) => message.role !== "system" && isSent(message))
		.map((message) => restrictSummary(context, message));
	return { context, pass, messages };
}
