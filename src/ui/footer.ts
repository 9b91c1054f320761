import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { getNoticeWidth, getPaint, ignoreErrors, setStatus } from "../hooks/notifications.ts";
import type { ExtensionRuntime } from "../hooks/runtime.ts";
import type { PlanningContext } from "../planning-context.ts";
import { DEFAULT_WIDTH } from "../utils/layout.ts";
import { formatFooter, getRemainingTtl } from "./status/footer-text.ts";

/** Makes the timer fire just after the countdown text changes, rather than just before. */
const TIMER_MARGIN_MS = 50;
const SPINNER_INTERVAL_MS = 120;

/** This extension's status in pi's footer. It is set only when its text changes. */
export class Footer {
	private readonly runtime: ExtensionRuntime;
	private spinnerFrame = 0;
	private text: string | undefined;
	private timer: ReturnType<typeof setTimeout> | undefined;

	constructor(runtime: ExtensionRuntime) {
		this.runtime = runtime;
	}

	show(ctx: ExtensionContext, existingContext?: PlanningContext): void {
		this.stop();
		ignoreErrors(() => {
			const context = ctx.hasUI ? (existingContext ?? this.runtime.createContext(ctx)) : undefined;
			const { activity } = this.runtime;
			const isNarrow = getNoticeWidth(ctx) < DEFAULT_WIDTH;
			const text = context && formatFooter(context, activity, this.spinnerFrame, getPaint(ctx), isNarrow);
			this.spinnerFrame = activity.isDigesting ? this.spinnerFrame + 1 : 0;
			if (text !== this.text) setStatus(ctx, text);
			this.text = text;
			const timeLeft = context && text && activity.isIdle && getRemainingTtl(context);
			const countdownMs = timeLeft && timeLeft !== "cold" ? timeLeft.changesIn + TIMER_MARGIN_MS : undefined;
			const delayMs = text && activity.isDigesting ? SPINNER_INTERVAL_MS : countdownMs;
			if (delayMs) this.timer = setTimeout(() => this.show(ctx), delayMs).unref();
		});
	}

	/** Cancels the refresh timer until the next `show`. */
	stop(): void {
		clearTimeout(this.timer);
	}
}
