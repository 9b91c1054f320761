import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, Message } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isLocal } from "../models/model-profiles.ts";
import { getPromptTokens } from "../models/pricing.ts";
import { convertToLlm } from "../pi-host.ts";
import type { PlanningContext } from "../planning-context.ts";
import { DIGEST_USAGE_KIND } from "../session/journal-records.ts";
import { acceptDigest, type DigestCall, getNextDigestCall, isNotVisible } from "../thinking/digest.ts";
import { findBlocksToDigest } from "../thinking/thinking-policies.ts";
import { getErrorMessage } from "../utils/text.ts";
import type { ExtensionChangeDetector } from "./extension-change-detector.ts";
import { warnUser } from "./notifications.ts";
import type { ExtensionRuntime } from "./runtime.ts";

const MAX_FAILURE_COUNT = 3;
const MIN_BACKOFF_MS = 1000;

/** Requests digests while the model is not streaming for the session. */
export class Digester {
	private readonly runtime: ExtensionRuntime;
	private readonly changeDetector: ExtensionChangeDetector;
	/** True while the last request is still a prefix of the session. */
	private hasPrefix = false;
	/** True once a call over the prefix has missed the cache, or the model could not see its thinking block. */
	private hasPrefixFailed = false;
	private controller: AbortController | undefined;
	private timer: ReturnType<typeof setTimeout> | undefined;
	/** Serialises runs of `digestPendingBlocks`, so that calls never overlap. */
	private queue: Promise<void> = Promise.resolve();
	private failureCount = 0;
	/** How long tools must run before a call starts. It doubles when they finish first, since that call is wasted. */
	private startDelayMs = 0;

	constructor(runtime: ExtensionRuntime, changeDetector: ExtensionChangeDetector) {
		this.runtime = runtime;
		this.changeDetector = changeDetector;
	}

	observeRequest(): void {
		if (this.runtime.activity.isDigesting && this.timer)
			this.startDelayMs = Math.max(MIN_BACKOFF_MS, 2 * this.startDelayMs);
		this.stop();
		this.hasPrefix = true;
	}

	invalidatePrefix(): void {
		this.stop();
		this.hasPrefix = false;
	}

	stop(): void {
		clearTimeout(this.timer);
		this.controller?.abort();
		this.timer = undefined;
		this.controller = undefined;
	}

	start(ctx: ExtensionContext, phase: "tools" | "settled"): void {
		if (phase === "settled") this.stop();
		if (this.controller || !this.runtime.lastConfig.thinking || !this.runtime.features.canCallModel) return;
		this.controller = new AbortController();
		const signal = AbortSignal.any([this.controller.signal, ...(ctx.signal ? [ctx.signal] : [])]);
		const enqueueDigests = (): void => {
			// `ctx` throws once the session is disposed, and then there is nothing to record.
			this.queue = this.queue.then(() => this.digestPendingBlocks(ctx, signal)).catch(() => undefined);
		};
		if (phase === "settled") enqueueDigests();
		else this.timer = setTimeout(enqueueDigests, this.startDelayMs);
	}

	private async digestPendingBlocks(ctx: ExtensionContext, signal: AbortSignal): Promise<void> {
		const { runtime } = this;
		while (!signal.aborted && this.failureCount < MAX_FAILURE_COUNT) {
			const context = runtime.createContext(ctx);
			if (!context?.config.thinking || runtime.getPause(context.config)) return;
			const prefix = findBlocksToDigest(context).length > 0 ? this.getUsablePrefix(context) : undefined;
			const call = getNextDigestCall(context, prefix !== undefined);
			if (!call) return;
			const { part } = call;
			try {
				const reply = await this.requestDigest(ctx, context, call, prefix, signal);
				if (signal.aborted) return;
				if (reply.stopReason === "error" || reply.stopReason === "aborted") throw new Error(reply.errorMessage);
				this.failureCount = 0;
				if (call.usesCachedPrefix && !isLocal(context.profile) && isNotVisible(reply)) {
					this.hasPrefixFailed = true;
					continue;
				}
				runtime.appendRecord(ctx, {
					type: "digest",
					id: part.id,
					text: acceptDigest(reply, part, context.config.thinkingAcceptRatio),
				});
			} catch (error) {
				if (signal.aborted || ++this.failureCount < MAX_FAILURE_COUNT) return;
				warnUser(
					ctx,
					`reasoning digests are disabled for this session after ${MAX_FAILURE_COUNT} failed calls: ${getErrorMessage(error)}`,
				);
			} finally {
				runtime.notifyChange(ctx);
			}
		}
	}

	/** A digest call bypasses other extensions' hooks, so it reuses the last request only if none of them changed it. */
	private getUsablePrefix({ session, profile }: PlanningContext): AgentMessage[] | undefined {
		const isUsable =
			this.hasPrefix &&
			!session.changes.isCompacted &&
			session.journal.altered.size === 0 &&
			(isLocal(profile) || !this.hasPrefixFailed);
		return isUsable ? this.changeDetector.getIntactRequest() : undefined;
	}

	private async requestDigest(
		ctx: ExtensionContext,
		{ profile, session }: PlanningContext,
		call: DigestCall,
		prefix: AgentMessage[] | undefined,
		signal: AbortSignal,
	): Promise<AssistantMessage> {
		const { runtime } = this;
		const { pi } = runtime;
		const { model } = profile;
		const thinkingLevel = pi.getThinkingLevel();
		const promptMessage: Message = {
			role: "user",
			content: [{ type: "text", text: call.prompt }],
			timestamp: Date.now(),
		};
		const messages = [...convertToLlm((call.usesCachedPrefix && prefix) || []), promptMessage];
		const sessionOptions = {
			sessionId: ctx.sessionManager.getSessionId(),
			reasoning: thinkingLevel === "off" ? undefined : thinkingLevel,
			disableContinuation: true,
			transport: "sse" as const,
		};
		const options = {
			signal,
			maxTokens: call.maxTokens,
			...(call.usesCachedPrefix ? sessionOptions : { cacheRetention: "none" as const }),
		};

		runtime.setActivity(ctx, { isDigesting: true });
		try {
			const reply = await ctx.modelRegistry.streamSimple(model, { messages }, options).result();
			const { usage } = reply;
			if (getPromptTokens(usage) + usage.output === 0) return reply;
			if (call.usesCachedPrefix && usage.cacheRead < (session.lastRequest?.counted.prompt ?? 0) / 2)
				this.hasPrefixFailed = true;
			pi.appendUsage({ kind: DIGEST_USAGE_KIND, provider: model.provider, model: model.id, usage });
			return reply;
		} finally {
			runtime.setActivity(ctx, { isDigesting: false });
		}
	}
}
