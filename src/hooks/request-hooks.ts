import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { removeWithheldText } from "../compaction/summary-builder.ts";
import { planPass } from "../planning/elision-planner.ts";
import type { PlanningContext } from "../planning-context.ts";
import { RequestMessages } from "../session/request-messages.ts";
import type { BreakpointWriter } from "./breakpoint-hooks.ts";
import type { ExtensionChangeDetector } from "./extension-change-detector.ts";
import { getNotices } from "./notices.ts";
import type { ExtensionRuntime } from "./runtime.ts";

/** Plans a pass before each request, and applies the journal's edits to its messages. */
export class RequestEditor {
	private readonly runtime: ExtensionRuntime;
	private readonly changeDetector: ExtensionChangeDetector;
	private readonly breakpoints: BreakpointWriter;

	constructor(runtime: ExtensionRuntime, changeDetector: ExtensionChangeDetector, breakpoints: BreakpointWriter) {
		this.runtime = runtime;
		this.changeDetector = changeDetector;
		this.breakpoints = breakpoints;
	}

	/** Never mutates `messages`, so after an error the request is sent unedited. */
	editRequest(
		{ messages }: { messages: AgentMessage[] },
		ctx: ExtensionContext,
	): { messages: AgentMessage[] } | undefined {
		try {
			const context = this.runtime.createContext(ctx);
			return { messages: context ? this.editMessages(ctx, context, messages) : messages };
		} catch (error) {
			this.runtime.reportError(ctx, "a request was sent unchanged", error);
			return undefined;
		}
	}

	private editMessages(ctx: ExtensionContext, context: PlanningContext, messages: AgentMessage[]): AgentMessage[] {
		const { runtime, changeDetector } = this;
		const { transcript, journal } = context.session;
		const request = new RequestMessages(transcript, messages);
		const alteredParts = new Set(context.interceptors === "none" ? [] : request.findAltered(journal.edits.keys()));
		try {
			changeDetector.checkRequest(ctx, context, request, alteredParts);
			this.recordPass(ctx, context, request);
			for (const [key, text] of getNotices(context)) runtime.notifyOnce(ctx, key, text);
			this.breakpoints.plan(ctx, context, request.logCallIds);
		} catch (error) {
			runtime.reportError(ctx, "nothing new was elided", error);
		}
		runtime.setActivity(ctx, { isIdle: false }, context);
		const editedMessages = request
			.applyEdits(journal, alteredParts)
			.map((message) => restrictSummary(context, message));
		changeDetector.setSentMessages(editedMessages);
		return editedMessages;
	}

	/** Plans again if another extension has altered a part that the pass would edit. */
	private recordPass(ctx: ExtensionContext, context: PlanningContext, request: RequestMessages): void {
		const { runtime, changeDetector } = this;
		const pass = planPass(context, runtime.getPause(context.config)?.intent ?? "edit");
		const parts = pass?.edits.flatMap(({ id }) => context.session.transcript.findPart(id) ?? []) ?? [];
		if (changeDetector.recordAltered(ctx, request.findAltered(parts))) this.recordPass(ctx, context, request);
		else if (pass) {
			// Store deliveries first, so that after a crash the pass's excerpts are still known to be sendable.
			changeDetector.flushDeliveries(ctx);
			runtime.recordLimits(ctx, context);
			runtime.appendRecord(ctx, pass);
		}
	}
}

/** Removes withheld text from a summary, which may have been built for a provider from which nothing was withheld. */
export function restrictSummary(context: PlanningContext, message: AgentMessage): AgentMessage {
	if (message.role !== "compactionSummary" || context.interceptors === "none") return message;
	return { ...message, summary: removeWithheldText(context, message.summary) };
}
