import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { BREAKPOINT_FORMATS, type BreakpointFormat } from "../cache/breakpoint-formats.ts";
import { getEarlierBreakpoints, getRefusalKey, maySetBreakpoints, planBreakpoints } from "../cache/breakpoints.ts";
import { findFirstPendingIndex } from "../elision/candidates.ts";
import type { ModelProfile } from "../models/model-profiles.ts";
import { parseHttpStatus } from "../models/provider-errors.ts";
import { isContextOverflow } from "../pi-host.ts";
import type { PlanningContext } from "../planning-context.ts";
import type { IndexedMessage } from "../session/message-parts.ts";
import { isContainer } from "../utils/objects.ts";
import { toSingleLine } from "../utils/text.ts";
import type { Resender } from "./resender.ts";
import type { ExtensionRuntime } from "./runtime.ts";

const FAILURE_SCORES = { refusal: 2, otherError: 1 };
/** The `failureScore` at which a successful retry disables breakpoints for the model. */
const MAX_FAILURE_SCORE = 2;
/** pi reports Bedrock's status 400 as "Validation error", without the number. */
const BREAKPOINT_ERROR_PATTERN = /cache_control|cache_breakpoint|cachePoint|^Validation error/;

interface BreakpointPlan {
	context: PlanningContext;
	format: BreakpointFormat;
	logCallIds: ReadonlyMap<IndexedMessage, string>;
	/** `kept` tool results had a breakpoint in earlier requests. `added` ones get theirs in this request. */
	kept: IndexedMessage[];
	added: IndexedMessage[];
	isSent: boolean;
}

/**
 * Writes cache breakpoints into the payload. A request that fails with breakpoints is retried without them. They are
 * treated as the cause if the retry succeeds after a refusal, or twice in a row after any other error.
 */
export class BreakpointWriter {
	private readonly runtime: ExtensionRuntime;
	private readonly resender: Resender;
	/** The breakpoints of the latest request, which a cache warm repeats. */
	private request: BreakpointPlan | undefined;
	/** True if a request with breakpoints has failed and no request has succeeded since. */
	private hasFailed = false;
	/** The sum of `FAILURE_SCORES` over consecutive failures of requests with breakpoints. */
	private failureScore = 0;
	private needsRetry = false;
	/** The models whose breakpoint capacity this process has measured in a payload. */
	private readonly measuredProfiles = new WeakSet<ModelProfile>();

	constructor(runtime: ExtensionRuntime, resender: Resender) {
		this.resender = resender;
		this.runtime = runtime;
	}

	/** Plans the breakpoints for the request that is being edited. */
	plan(ctx: ExtensionContext, context: PlanningContext, logCallIds: BreakpointPlan["logCallIds"]): void {
		const { runtime, hasFailed } = this;
		const { session, profile, config } = context;
		const pause = runtime.getPause(config);
		const format = profile.rules.breakpointFormat && BREAKPOINT_FORMATS[profile.rules.breakpointFormat];
		this.request = undefined;
		if (
			format &&
			maySetBreakpoints(context) &&
			runtime.acceptsBreakpoints(ctx, profile) &&
			pause?.intent !== "restore"
		) {
			const kept = format.isPersistent && !hasFailed ? getEarlierBreakpoints(context) : [];
			const added =
				hasFailed || pause
					? []
					: planBreakpoints(context, (fromIndex) => findFirstPendingIndex(context, fromIndex)).filter(
							(indexed) => !kept.includes(indexed),
						);
			this.request = { context, format, logCallIds, kept, added, isSent: false };
		}
		if (hasFailed && session.changes.breakpoints.length > 0) runtime.appendRecord(ctx, { type: "markers", after: [] });
	}

	writeBreakpoints(ctx: ExtensionContext, payload: unknown): void {
		const { request } = this;
		if (!request || !isContainer(payload)) return;
		const { context, format, kept, added } = request;
		const needsCapacity = added.length > 0 || !this.measuredProfiles.has(context.profile);
		const capacity = needsCapacity ? format.getCapacity(payload) : 0;
		if (capacity === undefined) return;
		if (needsCapacity) this.recordCapacity(ctx, context, capacity > 0);
		if (kept.length + added.length === 0) return;
		const writeBreakpoint = format.createWriter(payload);
		const tryWriteBreakpoint = (indexed: IndexedMessage): boolean => {
			const { message } = indexed;
			return message.role === "toolResult" && writeBreakpoint(request.logCallIds.get(indexed) ?? message.toolCallId);
		};
		request.kept = kept.filter(tryWriteBreakpoint);
		request.added = added.slice(0, Math.max(0, capacity)).filter(tryWriteBreakpoint);
		request.isSent = true;
		if (request.added.length > 0)
			this.runtime.appendRecord(ctx, { type: "markers", after: request.added.map(({ id }) => id) });
	}

	private recordCapacity(ctx: ExtensionContext, { session, profile }: PlanningContext, hasCapacity: boolean): void {
		this.measuredProfiles.add(profile);
		if (session.journal.modelsWithBreakpointCapacity.has(profile.key) === hasCapacity) return;
		this.runtime.appendRecord(ctx, { type: "room", model: profile.key, hasRoom: hasCapacity });
	}

	observeMessage(ctx: ExtensionContext, reply: AgentMessage): void {
		if (reply.role !== "assistant") return;
		const { stopReason, errorMessage = "" } = reply;
		const { request } = this;
		this.needsRetry = false;
		if (!request) return;
		const [added, kept] = request.isSent ? [request.added, request.kept] : [[], []];
		this.request = { ...request, kept: request.format.isPersistent ? [...kept, ...added] : [], added: [] };
		if (stopReason === "aborted") return;
		if (stopReason !== "error") {
			if (added.length + kept.length > 0) this.failureScore = 0;
			if (this.hasFailed && this.failureScore >= MAX_FAILURE_SCORE) this.disableBreakpoints(ctx, request.context);
			this.hasFailed = false;
			return;
		}
		const isRefusal =
			BREAKPOINT_ERROR_PATTERN.test(errorMessage) || [400, 422].includes(parseHttpStatus(errorMessage) ?? 0);
		// Breakpoints that the route has already accepted cause a retry only after a refusal.
		this.needsRetry = (added.length > 0 || (kept.length > 0 && isRefusal)) && !isContextOverflow(reply);
		this.failureScore = this.needsRetry
			? this.failureScore + (isRefusal ? FAILURE_SCORES.refusal : FAILURE_SCORES.otherError)
			: 0;
		if (!this.needsRetry) return;
		this.hasFailed = true;
		this.resender.schedule(() => this.needsRetry);
	}

	private disableBreakpoints(ctx: ExtensionContext, context: PlanningContext): void {
		const text =
			"rejected the cache breakpoints, so they are disabled for this session. Set cacheMarkers to false to disable them permanently.";
		this.runtime.notifyOnce(ctx, getRefusalKey(context), `${toSingleLine(context.profile.model.id, 60)} ${text}`);
		this.failureScore = 0;
	}
}
