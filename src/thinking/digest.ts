import type { AssistantMessage } from "@earendil-works/pi-ai";
import { predictCache } from "../cache/cache-context.ts";
import { isLocal } from "../models/model-profiles.ts";
import { getCost } from "../models/pricing.ts";
import type { PlanningContext } from "../planning-context.ts";
import { getPromptText } from "../session/message-integrity.ts";
import type { ThinkingPart } from "../session/message-parts.ts";
import { isDelivered } from "../session/visibility.ts";
import { sliceEnd, sliceStart, truncateText } from "../utils/text.ts";
import { findBlocksToDigest } from "./thinking-policies.ts";

const MAX_TASK_CHARS = 2000;
const LOCATOR_CHARS = 200;
/** The output tokens reserved for the model's reasoning before it writes the digest. */
const THINKING_RESERVE_TOKENS = 2048;

const DIGEST_INSTRUCTIONS =
	"Rewrite it as short notes to yourself. Keep every decision, every option you rejected and why, every fact you " +
	"established and every open question. Do not go on with the task and do not call a tool. " +
	"Reply with the notes inside <digest></digest> and nothing else.";

export interface DigestCall {
	part: ThinkingPart;
	/** Whether the prompt is appended to the last request, rather than sent alone. */
	usesCachedPrefix: boolean;
	prompt: string;
	maxTokens: number;
}

/** The call for the oldest block that needs a digest and whose digest can be requested now. */
export function getNextDigestCall(context: PlanningContext, hasPrefix: boolean): DigestCall | undefined {
	const lastReplyIndex = context.session.lastRequest?.indexedReply.index ?? 0;
	// Until a request has included a block, it is unknown whether another extension would redact it.
	for (const part of findBlocksToDigest(context).filter(({ owner }) => owner.index < lastReplyIndex)) {
		const call = planDigest(context, part, hasPrefix);
		if (call) return call;
	}
	return undefined;
}

/**
 * Whether `reply` says that the provider hides old reasoning, so that a block must be quoted in order to be digested.
 */
export function isNotVisible(reply: AssistantMessage): boolean {
	return /^\W*not visible\W*$/i.test(getReplyText(reply));
}

/** The cheaper of the two calls that request a digest of `part`, or undefined if neither is safe now. */
function planDigest(context: PlanningContext, part: ThinkingPart, hasPrefix: boolean): DigestCall | undefined {
	const { session, profile } = context;
	const { cache } = session;
	const { calibrator, model } = profile;
	const text = part.content.thinking;
	const maxTokens = Math.min(model.maxTokens, Math.ceil(calibrator.toTokens(text.length)) + THINKING_RESERVE_TOKENS);
	const prefixTokens = session.lastRequest?.counted.prompt ?? 0;
	const quotingPrompt = `This is reasoning that you wrote earlier.\n<reasoning>\n${text}\n</reasoning>\n${DIGEST_INSTRUCTIONS}`;
	const createCall = (usesCachedPrefix: boolean, prompt: string): (DigestCall & { cost: number }) | undefined => {
		const read = usesCachedPrefix ? prefixTokens : 0;
		const tokens = read + calibrator.toTokens(prompt.length);
		if (tokens + maxTokens > model.contextWindow) return undefined;
		return { part, usesCachedPrefix, prompt, maxTokens, cost: getCost(profile, { prompt: tokens, read }) };
	};

	const standaloneCall = createCall(false, `<task>\n${getTaskText(context, part)}\n</task>\n${quotingPrompt}`);
	if (predictCache(context).coldCause) return standaloneCall;
	// A standalone prompt would evict the session from a local server's cache. The block is quoted because the chat
	// template may hide old reasoning.
	if (isLocal(profile)) return hasPrefix ? createCall(true, quotingPrompt) : undefined;
	const isInPrefix = hasPrefix && cache.getStats(profile).hasHit;
	const locatorPrompt =
		`Find your earlier reasoning that starts with ${JSON.stringify(sliceStart(text, LOCATOR_CHARS))} and ends with ` +
		`${JSON.stringify(sliceEnd(text, LOCATOR_CHARS))}. If you cannot see all of it, reply "not visible". ${DIGEST_INSTRUCTIONS}`;
	const prefixCall = isInPrefix ? createCall(true, locatorPrompt) : undefined;
	return prefixCall && (!standaloneCall || prefixCall.cost < standaloneCall.cost) ? prefixCall : standaloneCall;
}

/** The digest in `reply`, or null if it is missing, truncated or longer than `acceptRatio` × `part.chars`. */
export function acceptDigest(reply: AssistantMessage, part: ThinkingPart, acceptRatio: number): string | null {
	const text = getReplyText(reply);
	const end = text.lastIndexOf("</digest>");
	const start = text.lastIndexOf("<digest>", end);
	if (reply.stopReason !== "stop" || start === -1 || end === -1) return null;
	const digest = text
		.slice(start + "<digest>".length, end)
		.trim()
		.toWellFormed();
	return digest && digest.length <= acceptRatio * part.chars ? digest : null;
}

function getReplyText({ content }: AssistantMessage): string {
	return content.map((block) => (block.type === "text" ? block.text : "")).join("");
}

function getTaskText(context: PlanningContext, part: ThinkingPart): string {
	const { transcript, journal } = context.session;
	const userPrompt = transcript.messages.findLast(
		({ index, message, isWithheld }) => index < part.owner.index && message.role === "user" && !isWithheld,
	);
	const maySend = userPrompt && isDelivered(context, userPrompt) && !journal.altered.has(userPrompt.id);
	return maySend ? truncateText(getPromptText(userPrompt.message) ?? "", MAX_TASK_CHARS) : "";
}
