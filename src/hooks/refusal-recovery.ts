import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { planLimitPass } from "../compaction/limit-pass.ts";
import { getRollbackChanges } from "../elision/required-changes.ts";
import { mayBeRefusal } from "../models/provider-errors.ts";
import { isContextOverflow } from "../pi-host.ts";
import { createPassRecord } from "../planning/elision-planner.ts";
import { toSingleLine } from "../utils/text.ts";
import { warnUser } from "./notifications.ts";
import type { Resender } from "./resender.ts";
import type { ExtensionRuntime } from "./runtime.ts";

/**
 * Recovers from a failed request. If it had edits that its route has never accepted, it is retried without them, and if
 * that succeeds the route gets no further pass. After a context overflow, it is retried if a pass can make it fit.
 */
export class RefusalRecovery {
	private readonly runtime: ExtensionRuntime;
	private readonly resender: Resender;
	/** The route (`provider/model`) of the pending retry without the edits. */
	private probedRoute: string | undefined;

	constructor(runtime: ExtensionRuntime, resender: Resender) {
		this.runtime = runtime;
		this.resender = resender;
	}

	observeMessage(ctx: ExtensionContext, message: AgentMessage): void {
		if (message.role !== "assistant") return;
		const wasProbe = this.probedRoute === getRoute(message);
		this.probedRoute = undefined;
		if (isRefusal(message)) this.resender.schedule((settlingCtx) => this.rollBack(settlingCtx));
		else if (message.stopReason === "error" && isContextOverflow(message) && !wasProbe) {
			this.resender.schedule((settlingCtx) => this.canFitRequest(settlingCtx));
		} else if (wasProbe && message.stopReason !== "error" && message.stopReason !== "aborted") {
			this.runtime.appendRecord(ctx, { type: "refused", model: getRoute(message) });
			warnUser(
				ctx,
				`${toSingleLine(message.model, 60)} rejected a request with elided output, so it was sent again without that pass. ` +
					"Nothing more is elided for this model in this session; /context-diet now retries.",
			);
		}
	}

	/**
	 * Removes the unaccepted edits if the last reply was a refusal, and returns whether there were any. It also runs at
	 * the next prompt, for a run that could not be continued.
	 */
	rollBack(ctx: ExtensionContext): boolean {
		const context = this.runtime.createContext(ctx);
		if (!context) return false;
		const reply = context.session.transcript.messages.findLast(({ message }) => message.role === "assistant")?.message;
		if (reply?.role !== "assistant" || !isRefusal(reply) || getRoute(reply) !== context.profile.key) return false;
		const changes = getRollbackChanges(context);
		if (changes.size === 0) return false;
		this.runtime.appendRecord(ctx, createPassRecord(context, "refused", changes));
		this.probedRoute = context.profile.key;
		return true;
	}

	private canFitRequest(ctx: ExtensionContext): boolean {
		const context = this.runtime.createContext(ctx);
		return context !== undefined && !this.runtime.getPause(context.config) && planLimitPass(context) !== undefined;
	}
}

function isRefusal(reply: AssistantMessage): boolean {
	return reply.stopReason === "error" && mayBeRefusal(reply.errorMessage ?? "") && !isContextOverflow(reply);
}

function getRoute({ provider, model }: AssistantMessage): string {
	return `${provider}/${model}`;
}
