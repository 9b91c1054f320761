import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type {
	CompactionResult,
	ExtensionContext,
	SessionBeforeCompactEvent,
	SessionCompactEvent,
} from "@earendil-works/pi-coding-agent";
import { isCompactionUnnecessary } from "../compaction/compaction-scheduler.ts";
import { buildSummary } from "../compaction/summary-builder.ts";
import { findMissingFacts, isEmptySummary } from "../compaction/summary-facts.ts";
import { fitSummaryInput, type Preparation, splitAtActualTurnStart } from "../compaction/summary-input.ts";
import { convertToLlm, isContextOverflow, serializeConversation } from "../pi-host.ts";
import { getContextWindow, type PlanningContext } from "../planning-context.ts";
import { RequestMessages } from "../session/request-messages.ts";
import { OWN_SUMMARY_DETAILS } from "../session/session-entries.ts";
import { pluralize } from "../utils/format.ts";
import { findOtherHandlers } from "./final-payload.ts";
import { warnUser } from "./notifications.ts";
import type { ExtensionRuntime } from "./runtime.ts";

/** The prefix that pi adds to the cause of a failed compaction. */
const FAILURE_PREFIX = /^(?:[\w -]+ failed: )+/;
/** The start of pi's error for a summary that reached its output token limit. */
const TOKEN_CAP_ERROR = "generation hit the token cap";
const SAFETY_FACTOR_STEP = 1.4;

/** The return type of a `session_before_compact` handler. */
type BeforeCompactResult = { cancel?: boolean; readonly compaction?: CompactionResult };

/**
 * Supplies a summary without a model call if one fits. Otherwise it truncates the input of pi's summary call to fit the
 * context window, and afterwards restores the facts that the summary omitted.
 */
export class CompactionHandler {
	private readonly runtime: ExtensionRuntime;
	/**
	 * The compaction in progress. Later hooks mutate `preparation`, so it ends as the input that pi summarised. `lost` is
	 * the number of truncated messages.
	 */
	private current: { preparation: Preparation; lost: number; earlierFacts: string } | undefined;
	private safetyFactor = 1;

	constructor(runtime: ExtensionRuntime) {
		this.runtime = runtime;
	}

	prepare(event: SessionBeforeCompactEvent, ctx: ExtensionContext): BeforeCompactResult | undefined {
		const { runtime } = this;
		const { preparation } = event;
		Object.assign(preparation, splitAtActualTurnStart(preparation));
		this.current = undefined;
		try {
			const context = runtime.createContext(ctx);
			if (!context) return undefined;
			const { safeCompaction } = context.config;
			const mayCancel =
				safeCompaction && event.reason === "threshold" && runtime.canPredictRequest(ctx, context.config);
			if (mayCancel && isCompactionUnnecessary(context)) {
				const text =
					"a compaction was skipped because pi's token count included elided text. Later ones with this cause are also skipped.";
				runtime.notifyOnce(ctx, "needless compaction", text);
				return { cancel: true };
			}
			if (safeCompaction) this.fitPreparation(event, context);
			return this.supplySummary(event, ctx, context);
		} catch (error) {
			runtime.reportError(ctx, "pi's summary request was left as it was", error);
		}
		return undefined;
	}

	recordResult({ fromExtension, reason }: SessionCompactEvent, ctx: ExtensionContext): void {
		const { runtime } = this;
		const current = fromExtension ? undefined : this.current;
		[this.current, this.safetyFactor] = [undefined, 1];
		const context = runtime.createContext(ctx);
		// The event's entry is the first one with this summary text, which may not be the latest compaction.
		const summary = context?.session.compactions.at(-1)?.entry.summary ?? "";
		const canRead = context !== undefined && runtime.getPause(context.config)?.intent !== "restore";
		const facts =
			context && current && findMissingFacts(context, summary, current.preparation, { ...current, canRead });
		const isForced = reason === "threshold" || reason === "overflow";
		runtime.appendRecord(ctx, {
			type: "compacted",
			forced: isForced,
			facts: facts?.text ?? "",
			needsMessage: true,
			restored: facts?.count ?? 0,
		});
		if (current?.lost)
			warnUser(
				ctx,
				`${pluralize(current.lost, "old message")} had to be truncated or omitted to fit the summary request.`,
			);
		if (current && isEmptySummary(summary)) {
			warnUser(ctx, "the model's summary was empty. The earlier summary and your last messages are sent instead.");
		}
		runtime.notifyChange(ctx);
	}

	recordFailure(errorMessage: string): void {
		this.current = undefined;
		const cause = errorMessage.replace(FAILURE_PREFIX, "");
		const reply = { stopReason: "error", errorMessage: cause } as AssistantMessage;
		if (isContextOverflow(reply) || cause.startsWith(TOKEN_CAP_ERROR)) this.safetyFactor *= SAFETY_FACTOR_STEP;
	}

	private supplySummary(
		{ preparation, reason }: SessionBeforeCompactEvent,
		ctx: ExtensionContext,
		context: PlanningContext,
	): BeforeCompactResult | undefined {
		const { firstKeptEntryId, tokensBefore } = preparation;
		const { transcript, pendingCompaction } = context.session;
		const isUserRequest = reason === "manual" && (pendingCompaction?.cause ?? "user") === "user";
		if (isUserRequest || !context.canBuildSummary || !this.runtime.canPredictRequest(ctx, context.config))
			return undefined;
		const summary = buildSummary(
			context,
			transcript.findMessage(firstKeptEntryId)?.index ?? transcript.messages.length,
		);
		if (summary === undefined) return undefined;
		this.runtime.recordLimits(ctx, context);
		const compaction = { summary, firstKeptEntryId, tokensBefore, details: OWN_SUMMARY_DETAILS };
		if (!findOtherHandlers(ctx, "session_before_compact").after) return { compaction };
		// A later handler may redact `preparation`. pi reads `compaction` after the last handler, so the getter returns
		// undefined if it has changed, and pi's model summarises the redacted input. Truncated text cannot be checked.
		const serializedInput = JSON.stringify(preparation);
		if (this.current?.lost) return undefined;
		return {
			get compaction() {
				return JSON.stringify(preparation) === serializedInput ? compaction : undefined;
			},
		};
	}

	private fitPreparation(
		{ preparation, customInstructions = "" }: SessionBeforeCompactEvent,
		context: PlanningContext,
	): void {
		const { transcript, journal } = context.session;
		const applyEdits = (messages: AgentMessage[]): AgentMessage[] => {
			if (!context.config.folds) return messages;
			const request = new RequestMessages(transcript, messages);
			return request.applyEdits(journal, new Set(request.findAltered(journal.edits.keys())));
		};
		preparation.messagesToSummarize = applyEdits(preparation.messagesToSummarize);
		preparation.turnPrefixMessages = applyEdits(preparation.turnPrefixMessages);
		const { history, turnPrefix } = fitSummaryInput(preparation, {
			profile: context.profile,
			contextWindow: getContextWindow(context),
			serialize: (message) => serializeConversation(convertToLlm([message])),
			instructions: customInstructions,
			safetyFactor: this.safetyFactor,
		});
		preparation.messagesToSummarize = history.messages;
		preparation.turnPrefixMessages = turnPrefix.messages;
		this.current = {
			preparation,
			lost: history.truncatedCount + turnPrefix.truncatedCount,
			earlierFacts: context.session.journal.facts.text,
		};
	}
}
