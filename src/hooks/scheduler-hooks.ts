import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { COOLDOWN_MS, checkSchedule } from "../compaction/compaction-scheduler.ts";
import { findReachedLimit } from "../compaction/history-limits.ts";
import type { CompactionCause } from "../session/journal-records.ts";
import { formatCount } from "../utils/format.ts";
import { ignoreErrors, notifyUser } from "./notifications.ts";
import { describeReason } from "./reasons.ts";
import type { ExtensionRuntime } from "./runtime.ts";

/** Time for the user to send a follow-up before an idle compaction starts. */
const IDLE_DELAY_MS = 3000;

/** Starts one of pi's manual compactions, which reports its own result. */
export function startCompaction(
	runtime: ExtensionRuntime,
	ctx: ExtensionContext,
	cause: CompactionCause,
	onEnd?: () => void,
): void {
	runtime.appendRecord(ctx, { type: "compacting", cause });
	notifyCompactionCause(ctx, cause);
	runtime.setActivity(ctx, { isCompacting: true });
	const finishCompaction = (): void => {
		runtime.setActivity(ctx, { isCompacting: false });
		onEnd?.();
	};
	ctx.compact({ onComplete: finishCompaction, onError: finishCompaction });
}

/** Sends a notice, except in the terminal UI, whose transcript shows `cause`, or if the user requested it. */
function notifyCompactionCause(ctx: ExtensionContext, cause: CompactionCause): void {
	if (ctx.mode !== "tui" && cause !== "user")
		notifyUser(ctx, `context-diet: compacting, because ${describeReason(cause)}.`);
}

/** Starts a pi compaction after a run, if a history limit or a configured threshold is reached. */
export class Scheduler {
	private readonly runtime: ExtensionRuntime;
	private timer: ReturnType<typeof setTimeout> | undefined;
	private failedAt = Number.NEGATIVE_INFINITY;

	constructor(runtime: ExtensionRuntime) {
		this.runtime = runtime;
	}

	cancelTimer(): void {
		clearTimeout(this.timer);
	}

	async scheduleCompaction(ctx: ExtensionContext, wasAborted: boolean): Promise<void> {
		this.cancelTimer();
		const limit = wasAborted || !ctx.isIdle() || ctx.hasPendingMessages() ? undefined : this.findLimitCause(ctx);
		// In print mode pi exits after this event, so wait for the compaction: plain pi must be able to resume the session.
		if (limit) return new Promise((resolve) => startCompaction(this.runtime, ctx, limit, resolve));
		if (!this.isCompactionDue(ctx)) return;
		const compactIfDue = (): void => {
			if (ctx.isIdle() && !ctx.hasPendingMessages() && this.isCompactionDue(ctx))
				startCompaction(this.runtime, ctx, "scheduled");
		};
		// `ctx` throws if the session is disposed before the timer fires.
		this.timer = setTimeout(() => ignoreErrors(compactIfDue), IDLE_DELAY_MS);
		this.timer.unref();
	}

	recordFailure(): void {
		this.failedAt = Date.now();
	}

	/** Returns the reached limit, if any. Returns undefined during the cooldown, or if auto-compaction is off. */
	private findLimitCause(ctx: ExtensionContext): CompactionCause | undefined {
		const context = this.runtime.createContext(ctx);
		const limit = context && findReachedLimit(context);
		if (!limit) return undefined;
		if (context.piCompaction.enabled) return context.now - this.failedAt >= COOLDOWN_MS ? limit : undefined;
		this.runtime.notifyOnce(
			ctx,
			`limit ${limit}`,
			`${describeReason(limit)}, and auto-compaction is off. Run /compact.`,
		);
		return undefined;
	}

	/** True if a scheduled compaction should start. Warns once if it would be futile. */
	private isCompactionDue(ctx: ExtensionContext): boolean {
		const context = this.runtime.lastConfig.compact ? this.runtime.createContext(ctx) : undefined;
		if (!context || context.now - this.failedAt < COOLDOWN_MS) return false;
		const scheduleStatus = checkSchedule(context, "idle");
		if (scheduleStatus === "futile") {
			const formattedTokens = formatCount(context.session.compactions.at(-1)?.tokensAfter ?? 0);
			const text = `the last compaction left ${formattedTokens} tokens, too close to the compaction threshold, so it is not retried. Raise the threshold or start a new session.`;
			this.runtime.notifyOnce(ctx, "futile compaction", text);
		}
		return scheduleStatus === "due";
	}
}
