import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, Usage } from "@earendil-works/pi-ai";
import type { SessionEntry, SessionHeader } from "@earendil-works/pi-coding-agent";
import { MINUTE_MS } from "../utils/math.ts";
import { wasAnswered } from "./message-size.ts";

/** The `customType` of the message that holds the facts after a summary. It is sent as a part of the summary. */
export const FACTS_TYPE = "context-diet-facts";

/** The `details` of a compaction whose summary is our log. */
export const OWN_SUMMARY_DETAILS = { type: "context-diet-fold" };

export function isOwnSummary(entry: SessionEntry): boolean {
	return entry.type === "compaction" && Object(entry.details).type === OWN_SUMMARY_DETAILS.type;
}

export function isFactsEntry(entry: SessionEntry): boolean {
	return entry.type === "custom_message" && entry.customType === FACTS_TYPE;
}

export function isFactsMessage(message: AgentMessage): message is Extract<AgentMessage, { role: "custom" }> {
	return message.role === "custom" && message.customType === FACTS_TYPE;
}

export function getReply(entry: SessionEntry): AssistantMessage | undefined {
	return entry.type === "message" && entry.message.role === "assistant" ? entry.message : undefined;
}

/**
 * The creation time of `entry` or, for a reply, the start of its request. A reply's timestamp comes from its adapter,
 * and is ignored if it is more than a minute before `notBefore` or after the entry's.
 */
export function getEntryTime(entry: SessionEntry, notBefore = 0): number {
	const entryTime = Date.parse(entry.timestamp);
	const startTime = getReply(entry)?.timestamp ?? entryTime;
	return startTime < notBefore - MINUTE_MS || startTime > entryTime + MINUTE_MS ? entryTime : startTime;
}

/** Whether an entry is a request or a warm that renewed the provider's cache. */
export function renewsCache(entry: SessionEntry): boolean {
	const reply = getReply(entry);
	return reply ? wasAnswered(reply) : entry.type === "usage" && entry.kind === "cache_warm";
}

export function getUsage(entry: SessionEntry): Usage | undefined {
	const source = entry.type === "message" ? entry.message : entry;
	return "usage" in source ? source.usage : undefined;
}

/** The dollars that an entry adds to pi's total. */
export function getEntryCost(entry: SessionEntry): number {
	return getUsage(entry)?.cost?.total || 0;
}

/** Whether `entry` was created in this session. A fork starts with copies of its parent's entries. */
export function isOwnEntry(entry: SessionEntry, header: SessionHeader): boolean {
	// Older versions of pi named the parent `branchedFrom`.
	return !(header.parentSession || "branchedFrom" in header) || entry.timestamp >= header.timestamp;
}
