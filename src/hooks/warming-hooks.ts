import type { CacheWarmingDecisionEvent, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Phase } from "../models/model-profiles.ts";
import { decideWarming, wouldBaselineWarm } from "../planning/warming-arbiter.ts";
import type { PlanningContext } from "../planning-context.ts";
import { MINUTE_MS } from "../utils/math.ts";
import { ignoreErrors } from "./notifications.ts";
import type { ExtensionRuntime } from "./runtime.ts";
import { endsAtOwnEntry, isLatestSession } from "./session-file.ts";

/**
 * Decides each cache warm that pi proposes, and journals differences from plain pi for the ledger. pi proposes none if
 * warming is off in its settings.
 */
export class WarmingHandler {
	private readonly runtime: ExtensionRuntime;
	private timer: ReturnType<typeof setTimeout> | undefined;

	constructor(runtime: ExtensionRuntime) {
		this.runtime = runtime;
	}

	decide(
		event: CacheWarmingDecisionEvent,
		ctx: ExtensionContext,
	): { action: CacheWarmingDecisionEvent["action"] } | undefined {
		const { runtime } = this;
		const context = runtime.createContext(ctx);
		if (!context) return undefined;
		const phase = ctx.isIdle() ? "idle" : "streaming";
		const isArbitrating = context.config.warmArbitration && !runtime.getPause(context.config);
		const baselineWouldWarm = wouldBaselineWarm(context, phase, event.action);
		// A warm appends an entry, which must not hide later writes by another pi process.
		const isSuperseded = isArbitrating && (!endsAtOwnEntry(ctx) || (!baselineWouldWarm && !isLatestSession(ctx)));
		const action = isSuperseded
			? "stop"
			: isArbitrating
				? decideWarming(context, phase, event.action).action
				: event.action;
		if (action === "stop" && baselineWouldWarm) this.recordSkippedWarm(ctx, context, phase);
		if (action === "warm" && !baselineWouldWarm) runtime.appendRecord(ctx, { type: "warm", only: "ours" });
		return action === event.action ? undefined : { action };
	}

	/** pi emits no further event after "stop", so a timer records each warm that plain pi would still have made. */
	private recordSkippedWarm(ctx: ExtensionContext, context: PlanningContext, phase: Phase): void {
		this.cancelTimer();
		if (!endsAtOwnEntry(ctx)) return;
		this.runtime.appendRecord(ctx, { type: "warm", only: "plain" });
		const { warmer } = context.profile;
		if (!warmer) return;
		const intervalMs = warmer.intervalMinutes * MINUTE_MS;
		const remainingMs = (context.session.lastRequest?.time ?? 0) + warmer.maxMinutes[phase] * MINUTE_MS - Date.now();
		// `ctx` throws if the session is disposed before the timer fires.
		if (intervalMs <= remainingMs)
			this.timer = setTimeout(
				() => ignoreErrors(() => this.recordSkippedWarm(ctx, context, phase)),
				intervalMs,
			).unref();
	}

	cancelTimer(): void {
		clearTimeout(this.timer);
	}
}
