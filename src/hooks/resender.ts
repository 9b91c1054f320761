import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { ExtensionRuntime } from "./runtime.ts";

/** Modifies the next request, and returns true if it should be sent. */
type Recovery = (ctx: ExtensionContext) => boolean;

/** Retries a failed request in a modified form, after pi's own retries have ended. */
export class Resender {
	private readonly runtime: ExtensionRuntime;
	private recoveries: Recovery[] = [];

	constructor(runtime: ExtensionRuntime) {
		this.runtime = runtime;
	}

	/** If the run ends in an error, recoveries are tried in the order of scheduling, until one returns true. */
	schedule(recovery: Recovery): void {
		const { runtime } = this;
		if (!runtime.features.canResend || this.recoveries.push(recovery) > 1) return;
		// A handler for this event stops pi's idle warming, so it is registered only until it has run.
		const unsubscribe = runtime.pi.on("agent_before_settle", ({ outcome, entries }, ctx) => {
			unsubscribe?.();
			const recoveries = this.recoveries.splice(0);
			const failedReply = runtime.syncSession(ctx).transcript.messages.at(-1);
			if (outcome !== "error" || failedReply?.message.role !== "assistant") return undefined;
			if (!recoveries.some((recover) => recover(ctx))) return undefined;
			return {
				entries: [...entries, { type: "context_edit", targetId: failedReply.id, replacement: null }],
				continue: true,
			};
		});
	}
}
