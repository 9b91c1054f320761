// The extension's entry. It is in the package's root because pi names an extension after its entry's directory.
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { type HookTable, registerExtension } from "./src/registration.ts";

/** Every hook, in the order of a turn. The handlers of one event run from first to last. */
const HOOKS: HookTable = {
	session_start: [
		({ runtime }, _event, ctx) => runtime.startSession(ctx),
		({ missRecorder }, _event, ctx) => missRecorder.observeHooks(ctx),
		({ footer }, _event, ctx) => footer.show(ctx),
		({ command }, _event, ctx) => command.addAutocomplete(ctx),
		({ command }, _event, ctx) => command.showFirstStartHint(ctx),
	],
	input: [
		({ runtime }) => runtime.clearPiSettings(),
		({ scheduler }) => scheduler.cancelTimer(),
		({ facts }, event) => facts.observeInput(event),
	],
	before_agent_start: [
		({ facts }, _event, ctx) => ({ message: facts.getPendingMessage(ctx) }),
		({ refusals }, _event, ctx) => void refusals.rollBack(ctx),
	],
	agent_start: [
		({ runtime }) => runtime.clearPiSettings(),
		({ scheduler }) => scheduler.cancelTimer(),
		({ facts }) => facts.startRun(),
	],
	context: [({ facts }, event, ctx) => facts.appendToSummary(event, ctx), ({ warming }) => warming.cancelTimer()],
	// This follows every extension's `context` handler, so a redactor there sees the history as in plain pi.
	context_with_system: [
		({ digester }) => digester.observeRequest(),
		({ missRecorder }, _event, ctx) => missRecorder.startRequest(ctx),
		({ facts }, event) => facts.removeMessages(event),
		({ requests }, event, ctx) => requests.editRequest(event, ctx),
	],
	before_provider_request: [({ breakpoints }, { payload }, ctx) => breakpoints.writeBreakpoints(ctx, payload)],
	// A failed request is sent again first without the breakpoints, and only then without its pass.
	message_end: [
		({ changeDetector }, { message }, ctx) => changeDetector.observeMessage(ctx, message),
		({ missRecorder }, { message }, ctx) => missRecorder.observeMessage(ctx, message),
		({ breakpoints }, { message }, ctx) => breakpoints.observeMessage(ctx, message),
		({ refusals }, { message }, ctx) => refusals.observeMessage(ctx, message),
		({ recall }, { message }, ctx) => recall.serveBlockedRecall(ctx, message),
	],
	tool_execution_start: [({ digester }, _event, ctx) => digester.start(ctx, "tools")],
	tool_call: [({ recall }, event, ctx) => recall.guardWrite(ctx, event)],
	tool_result: [({ recall }, { toolName, input }, ctx) => recall.serveRecall(ctx, { tool: toolName, input })],
	agent_end: [
		({ changeDetector }, _event, ctx) => changeDetector.flushDeliveries(ctx),
		({ facts }) => facts.endRun(),
		({ runtime }, _event, ctx) => runtime.setActivity(ctx, { isIdle: true }),
	],
	agent_settled: [
		({ digester }, { aborted }, ctx) => (aborted ? digester.stop() : digester.start(ctx, "settled")),
		({ scheduler }, { aborted }, ctx) => scheduler.scheduleCompaction(ctx, aborted),
	],
	cache_warming_decision: [({ warming }, event, ctx) => warming.decide(event, ctx)],
	// Background work stops before a compaction starts.
	session_before_compact: [
		({ digester }) => digester.invalidatePrefix(),
		({ scheduler }) => scheduler.cancelTimer(),
		({ warming }) => warming.cancelTimer(),
		({ compaction }, event, ctx) => compaction.prepare(event, ctx),
	],
	// The facts are sent after they have been journalled.
	session_compact: [
		({ compaction }, event, ctx) => compaction.recordResult(event, ctx),
		({ facts }, event, ctx) => facts.sendAfterCompaction(event, ctx),
	],
	session_compact_failed: [
		({ scheduler }) => scheduler.recordFailure(),
		({ compaction }, { errorMessage = "" }) => compaction.recordFailure(errorMessage),
	],
	model_select: [
		({ digester }) => digester.invalidatePrefix(),
		({ warming }) => warming.cancelTimer(),
		({ footer }, _event, ctx) => footer.show(ctx),
	],
	thinking_level_select: [({ digester }) => digester.invalidatePrefix(), ({ footer }, _event, ctx) => footer.show(ctx)],
	session_before_tree: [
		({ digester }) => digester.invalidatePrefix(),
		({ scheduler }) => scheduler.cancelTimer(),
		({ warming }) => warming.cancelTimer(),
	],
	session_tree: [({ footer }, _event, ctx) => footer.show(ctx)],
	session_shutdown: [
		({ digester }) => digester.invalidatePrefix(),
		({ scheduler }) => scheduler.cancelTimer(),
		({ warming }) => warming.cancelTimer(),
		({ footer }) => footer.stop(),
	],
};

export default function contextDiet(pi: ExtensionAPI): void {
	registerExtension(pi, HOOKS);
}
