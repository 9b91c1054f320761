import { isDeepStrictEqual } from "node:util";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { describeMissCost, getMissKey, MISS_CAUSE_LABELS, type MissCause } from "../cache/miss-causes.ts";
import { isCacheMiss } from "../cache/miss-tracker.ts";
import {
	findChangedParameters,
	findMessageChange,
	type PayloadSections,
	splitPayload,
} from "../cache/payload-sections.ts";
import { createFingerprints, findPrefixChange } from "../cache/prefix-fingerprint.ts";
import { getTokens } from "../models/pricing.ts";
import type { SessionState } from "../planning-context.ts";
import type { ComparisonRecord, PrefixRecord } from "../session/journal-records.ts";
import { toSingleLine } from "../utils/text.ts";
import { setHookObserver } from "./final-payload.ts";
import { findMessageEditor, getPrefixSteps, type HookTrace, HookTracer } from "./hook-tracer.ts";
import type { ExtensionRuntime } from "./runtime.ts";

const AVOIDABLE_CAUSES: MissCause[] = ["system", "tools", "message", "parameters"];
const MIN_NOTICE_MISS_COUNT = 3;
/** The number of requests whose messages are traced after a changed message has caused a miss. */
const TRACED_REQUEST_COUNT = 100;

interface ObservedRequest {
	sections: PayloadSections;
	trace: HookTrace;
}

/**
 * Journals the evidence for the causes of cache misses. Each request's system prompt and tools are hashed. Its messages
 * are compared with the previous request's only after a miss that nothing else explains.
 */
export class MissRecorder {
	private readonly runtime: ExtensionRuntime;
	private readonly tracer = new HookTracer();
	private isAwaitingPayload = false;
	private request: ObservedRequest | undefined;
	/** The last request with usage, and the index of its reply in `session`. */
	private previous: (ObservedRequest & { session: SessionState; replyIndex: number }) | undefined;
	private remainingTracedRequests = 0;

	constructor(runtime: ExtensionRuntime) {
		this.runtime = runtime;
	}

	observeHooks(ctx: ExtensionContext): void {
		setHookObserver(ctx, {
			createProbe: (eventType) => this.tracer.createProbe(eventType),
			onPayload: (payload) => {
				// Only the first payload is this request's. Later ones belong to cache warms.
				const sections = this.isAwaitingPayload ? splitPayload(payload) : undefined;
				if (sections) this.request = { sections, trace: this.tracer.getTrace() };
				this.isAwaitingPayload = false;
			},
		});
	}

	startRequest(ctx: ExtensionContext): void {
		[this.isAwaitingPayload, this.request] = [true, undefined];
		this.observeHooks(ctx);
		if (this.runtime.lastConfig.enabled) this.notifyRepeatedMisses(ctx);
	}

	/** Runs before `reply` is stored, so that its records precede it on the branch. */
	observeMessage(ctx: ExtensionContext, reply: AgentMessage): void {
		if (reply.role !== "assistant") return;
		const { request } = this;
		this.request = undefined;
		if (!request || !(getTokens(reply.usage).prompt > 0)) return;
		try {
			const session = this.runtime.syncSession(ctx);
			const storedPrefix = session.missTracker.prefix;
			const fingerprints = createFingerprints(request.sections, storedPrefix);
			const prefix: PrefixRecord = { type: "prefix", ...fingerprints, hooks: getPrefixSteps(request.trace) };
			const hasPrefixChange = storedPrefix && findPrefixChange(storedPrefix, prefix);
			if (!storedPrefix || hasPrefixChange || !isDeepStrictEqual(storedPrefix.hooks, prefix.hooks))
				this.saveRecord(ctx, prefix);
			const comparison = hasPrefixChange ? undefined : this.compareAfterMiss(session, request, reply);
			if (comparison) this.saveRecord(ctx, comparison);
			this.remainingTracedRequests = comparison?.message ? TRACED_REQUEST_COUNT : this.remainingTracedRequests - 1;
			this.tracer.tracesMessages = this.remainingTracedRequests > 0;
			this.previous = { ...request, session, replyIndex: session.transcript.messages.length };
		} catch (error) {
			this.runtime.reportError(ctx, "the cause of a cache miss may not be recorded", error);
		}
	}

	private compareAfterMiss(
		session: SessionState,
		{ sections, trace }: ObservedRequest,
		reply: AssistantMessage,
	): ComparisonRecord | undefined {
		const { previous } = this;
		const { missTracker, changes } = session;
		const baseline = missTracker.previous?.request;
		if (previous?.session !== session || baseline?.indexedReply.index !== previous.replyIndex) return undefined;
		const modelKey = `${reply.provider}/${reply.model}`;
		const isExplained = changes.rewrite || changes.isCompacted || baseline.profile.key !== modelKey;
		const hasCache = missTracker.cachingModels.has(modelKey) || reply.usage.cacheRead > 0;
		if (isExplained || !hasCache || !isCacheMiss(baseline.tokens.prompt, getTokens(reply.usage))) return undefined;
		const change = findMessageChange(previous.sections.messages, sections.messages);
		const extension = change && findMessageEditor(previous.trace, trace);
		return {
			type: "compared",
			parameters: findChangedParameters(previous.sections, sections),
			...(change && { message: { ...change, ...(extension && { extension }) } }),
		};
	}

	/** While the diet is off, the session file is not written. */
	private saveRecord(ctx: ExtensionContext, record: PrefixRecord | ComparisonRecord): void {
		if (this.runtime.lastConfig.enabled) this.runtime.appendRecord(ctx, record);
		else this.runtime.applyRecord(ctx, record);
	}

	private notifyRepeatedMisses(ctx: ExtensionContext): void {
		for (const total of this.runtime.syncSession(ctx).missTracker.totals.values()) {
			if (total.count < MIN_NOTICE_MISS_COUNT || !AVOIDABLE_CAUSES.includes(total.cause)) continue;
			const source = total.extension ? ` by the extension ${toSingleLine(total.extension, 60)}` : "";
			const text = `${total.count} prompt cache misses (${describeMissCost(total)} so far) have one cause: ${MISS_CAUSE_LABELS[total.cause]}${source}. See /context-diet cache.`;
			this.runtime.notifyOnce(ctx, `cache miss ${getMissKey(total)}`, text);
		}
	}
}
