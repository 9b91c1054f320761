import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ToolCall } from "@earendil-works/pi-ai";
import type { SessionBeforeCompactEvent } from "@earendil-works/pi-coding-agent";
import type { ModelProfile } from "../models/model-profiles.ts";
import { countValueChars, countVisibleChars } from "../session/message-size.ts";
import { SUMMARY_PROMPT_TOKENS } from "../session/pi-compaction.ts";
import { isFactsMessage } from "../session/session-entries.ts";
import { sumBy } from "../utils/math.ts";
import { getText, measureText, splitHeadAndTail } from "../utils/text.ts";

export type Preparation = SessionBeforeCompactEvent["preparation"];
export type SummaryInput = Pick<Preparation, "messagesToSummarize" | "turnPrefixMessages" | "previousSummary">;

/** The minimum tokens that a summary needs in addition to its input, including pi's own margin. */
const MIN_OUTPUT_TOKENS = 8192;
/** The tokens reserved for the summary if the input must be truncated. */
const TARGET_OUTPUT_TOKENS = 32_000;
/** Truncated input fills this share of the available tokens. The remainder covers estimation errors. */
const TARGET_FILL_RATIO = 0.9;
/** Arguments of up to this length, such as a path or a command, are kept because they identify the call. */
const MAX_KEPT_ARGUMENT_CHARS = 300;
const TURN_START_ROLES = new Set(["user", "bashExecution", "custom", "branchSummary"]);
const OMISSION_TEXT = "[left out to fit]";
const GAP_MESSAGE: AgentMessage = {
	role: "user",
	content: "[Earlier messages were left out here, to fit the summary request.]",
	timestamp: 0,
};

export interface FitOptions {
	profile: ModelProfile;
	contextWindow: number;
	/** Serialises `message` as pi does for the summary request. */
	serialize(message: AgentMessage): string;
	/** The user's instructions for the summary. */
	instructions: string;
	/** Estimates are multiplied by this. It grows when a request that seemed to fit has overflowed. */
	safetyFactor: number;
}

export interface FitResult {
	messages: AgentMessage[];
	/** The number of messages whose dialogue text was truncated or removed. */
	truncatedCount: number;
}

/**
 * pi summarises the start of a split turn in a separate request, and mistakes the facts message for the start of a
 * turn. Returns the split that pi would have made without that message.
 */
export function splitAtActualTurnStart(preparation: Preparation): Partial<Preparation> {
	const { messagesToSummarize: history, turnPrefixMessages: prefix } = preparation;
	if (!prefix[0] || !isFactsMessage(prefix[0])) return {};
	const turnStartIndex = history.findLastIndex(
		(message) => TURN_START_ROLES.has(message.role) && !isFactsMessage(message),
	);
	const messages = [...history, ...prefix];
	const turnPrefixMessages = turnStartIndex === -1 ? [] : messages.splice(turnStartIndex);
	return { messagesToSummarize: messages, turnPrefixMessages, isSplitTurn: turnStartIndex !== -1 };
}

/** The input of pi's two summary requests, each truncated only if it would not fit. No message is mutated. */
export function fitSummaryInput(
	input: SummaryInput,
	options: FitOptions,
): { history: FitResult; turnPrefix: FitResult } {
	const { calibrator } = options.profile;
	const contextWindow = options.contextWindow || Number.POSITIVE_INFINITY;
	const countTextTokens = (text: string): number =>
		options.safetyFactor * calibrator.toTokensByScript(measureText(text));
	const countMessageTokens = (message: AgentMessage): number => countTextTokens(`${options.serialize(message)}\n\n`);
	const fitMessages = (messages: AgentMessage[], additionalText: string): FitResult => {
		const getAvailableTokens = (outputTokens: number): number =>
			contextWindow -
			Math.min(outputTokens, contextWindow / 4) -
			SUMMARY_PROMPT_TOKENS -
			countTextTokens(options.instructions + additionalText);
		const sizedMessages = messages.map((message) => ({ message, tokens: countMessageTokens(message) }));
		const budgetTokens = TARGET_FILL_RATIO * getAvailableTokens(TARGET_OUTPUT_TOKENS) - countMessageTokens(GAP_MESSAGE);
		// If `budgetTokens` is not positive, truncation cannot help, and pi reports the provider's own error.
		const fits = sumBy(sizedMessages, ({ tokens }) => tokens) <= getAvailableTokens(MIN_OUTPUT_TOKENS);
		return fits || budgetTokens <= 0
			? { messages, truncatedCount: 0 }
			: truncateToBudget(sizedMessages, budgetTokens, countMessageTokens);
	};
	return {
		history: fitMessages(input.messagesToSummarize, input.previousSummary ?? ""),
		turnPrefix: fitMessages(input.turnPrefixMessages, ""),
	};
}

interface SizedMessage {
	message: AgentMessage | undefined;
	tokens: number;
}

/**
 * Omits, oldest first and only until `budgetTokens` is met: output and long arguments, then the agent's messages, then
 * the user's. Values are omitted entirely, because a downstream redactor might not recognise a fragment of a secret.
 * The exception is a message that exceeds `budgetTokens` by itself.
 */
function truncateToBudget(
	sizedMessages: SizedMessage[],
	budgetTokens: number,
	countMessageTokens: (message: AgentMessage) => number,
): FitResult {
	let excessTokens = sumBy(sizedMessages, ({ tokens }) => tokens) - budgetTokens;
	const shrinkMessages = (
		reduceMessage: (message: AgentMessage, tokens: number) => AgentMessage | undefined,
	): SizedMessage[] =>
		sizedMessages.filter((sized) => {
			const message = excessTokens > 0 && sized.message ? reduceMessage(sized.message, sized.tokens) : sized.message;
			const tokens = message === sized.message ? sized.tokens : message ? countMessageTokens(message) : 0;
			if (tokens >= sized.tokens) return false;
			excessTokens -= sized.tokens - tokens;
			return Object.assign(sized, { message, tokens });
		});
	shrinkMessages(omitOutput);
	const truncatedMessages = new Set([
		...shrinkMessages((message, tokens) =>
			tokens > budgetTokens ? truncateMessage(message, budgetTokens / tokens / 2) : message,
		),
		...shrinkMessages((message) => (message.role === "user" ? message : undefined)),
		...shrinkMessages(() => undefined),
	]);
	const gapIndex = sizedMessages.findIndex(({ message }) => !message);
	return {
		messages: sizedMessages.flatMap(({ message }, index) => message ?? (index === gapIndex ? GAP_MESSAGE : [])),
		truncatedCount: truncatedMessages.size,
	};
}

function omitOutput(message: AgentMessage): AgentMessage {
	switch (message.role) {
		case "toolResult":
			return { ...message, content: [{ type: "text", text: OMISSION_TEXT }] };
		case "bashExecution":
			return { ...message, output: OMISSION_TEXT };
		case "assistant": {
			const content = message.content.map((block) => (block.type === "toolCall" ? omitLongArguments(block) : block));
			return { ...message, content };
		}
		default:
			return message;
	}
}

function omitLongArguments(call: ToolCall): ToolCall {
	const entries = Object.entries(call.arguments ?? {});
	const keptEntries = entries.map(([key, value]) => [
		key,
		countValueChars(value) > MAX_KEPT_ARGUMENT_CHARS ? OMISSION_TEXT : value,
	]);
	return { ...call, arguments: Object.fromEntries(keptEntries) };
}

/** Returns `message` with only `keptShare` of its text, taken from its start and its end. */
function truncateMessage(message: AgentMessage, keptShare: number): AgentMessage {
	const truncateText = (text: string): string =>
		splitHeadAndTail(text, keptShare * countVisibleChars(message)).join(`\n${OMISSION_TEXT}\n`);
	if (message.role === "user" || message.role === "custom")
		return { ...message, content: truncateText(getText(message.content)) };
	return message.role === "branchSummary" ? { ...message, summary: truncateText(message.summary) } : message;
}
