// The text of `/context-diet preview`: one section for each message of a request.

import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ImageContent, Tool } from "@earendil-works/pi-ai";
import type { DryRun } from "../../hooks/dry-run.ts";
import { convertToLlm } from "../../pi-host.ts";
import type { PlanningContext } from "../../planning-context.ts";
import { isTrim } from "../../session/edit-kinds.ts";
import { isLog } from "../../session/fold-log.ts";
import type { IndexedMessage } from "../../session/message-parts.ts";
import { isOwnSummary } from "../../session/session-entries.ts";
import { isAltered } from "../../session/visibility.ts";
import { pluralize } from "../../utils/format.ts";
import { getText, toSingleLine } from "../../utils/text.ts";
import { describePass } from "./pass-text.ts";

const MARKS = ["stub", "log", "truncated", "edited", "modified by another extension"] as const;
type Mark = (typeof MARKS)[number];

const MAX_NAME_CHARS = 60;

export interface RequestSection {
	/** One printable line. */
	title: string;
	/** How the message differs from the one in the session. Undefined if it is sent unedited. */
	mark?: Mark | undefined;
	/** Returns the text as sent, which may contain control characters. */
	getText(): string;
}

/** Returns an overview, then the system prompt, the tools and each message of `dryRun`. */
export function getRequestSections(dryRun: DryRun, systemPrompt: string, tools: Tool[]): RequestSection[] {
	const { context, messages } = dryRun;
	const { transcript } = context.session;
	// Edited messages are copies without entry ids.
	const sourcesByKey = Map.groupBy(transcript.messages.slice(transcript.firstLiveIndex), ({ message }) =>
		getMessageKey(message),
	);
	const messageSections = messages.map((message, index): RequestSection => {
		const sources = sourcesByKey.get(getMessageKey(message)) ?? [];
		const mark = getMark(context, message, sources);
		return {
			title: `${index + 1}/${messages.length} ${describeRole(message)}${mark ? ` [${mark}]` : ""}`,
			mark,
			getText: () =>
				mark === "modified by another extension"
					? "(Not shown: another extension modified or removed this message in an earlier request.)"
					: formatContent(context, message, sources),
		};
	});
	return [
		{ title: "Preview of the next request", getText: () => describeRequest(dryRun, messageSections) },
		{ title: "system prompt", getText: () => systemPrompt },
		{ title: pluralize(tools.length, "tool"), getText: () => tools.map((tool) => JSON.stringify(tool)).join("\n") },
		...messageSections,
	];
}

export function formatSections(sections: RequestSection[]): string {
	return sections.map(({ title, getText }) => `=== ${title} ===\n${getText()}\n`).join("\n");
}

function describeRequest({ context, pass }: DryRun, sections: RequestSection[]): string {
	const sectionsByMark = Map.groupBy(sections, ({ mark }) => mark);
	const markCounts = MARKS.flatMap((mark) => {
		const count = sectionsByMark.get(mark)?.length;
		return count ? `${count} [${mark}]` : [];
	});
	return [
		`${[pluralize(sections.length, "message"), ...markCounts].join(", ")}. Model: ${toSingleLine(context.profile.key, 80)}.`,
		pass && `Includes a pending pass, which ${describePass({ reason: pass.reason, action: pass })}.`,
		"Nothing was sent or changed. Your next prompt is not shown; its text, a cache expiry or a compaction can change what is elided.",
		context.interceptors !== "none" && "Other extensions have request hooks, which were not run and may change this.",
	]
		.filter(Boolean)
		.join("\n");
}

function getMessageKey(message: AgentMessage): string {
	const callId = message.role === "toolResult" ? message.toolCallId : "";
	return `${message.role} ${message.timestamp} ${callId}`;
}

function describeRole(message: AgentMessage): string {
	if (message.role === "toolResult")
		return `${toSingleLine(message.toolName, MAX_NAME_CHARS)} ${message.isError ? "error" : "result"}`;
	if (message.role === "custom") return `extension message ${toSingleLine(message.customType, MAX_NAME_CHARS)}`;
	const names: Partial<Record<AgentMessage["role"], string>> = {
		bashExecution: "user shell command",
		compactionSummary: "compaction summary",
		branchSummary: "branch summary",
	};
	return names[message.role] ?? message.role;
}

/** `sources` are the session's messages with the key of `message`. */
function getMark(context: PlanningContext, message: AgentMessage, sources: IndexedMessage[]): Mark | undefined {
	const { journal, compactions } = context.session;
	if (message.role === "compactionSummary")
		return compactions.slice(-1).some(({ entry }) => isOwnSummary(entry)) ? "log" : undefined;
	const parts = sources.flatMap((source) => source.parts);
	if ([...sources, ...parts].some(({ id }) => isAltered(context, id))) return "modified by another extension";
	const edit = parts.map((part) => journal.edits.get(part)).find(Boolean);
	if (message.role === "assistant")
		return edit || sources.some((source) => journal.isFolded(source)) ? "edited" : undefined;
	if (!edit) return undefined;
	if (isTrim(edit)) return "truncated";
	if (message.role !== "toolResult") return "stub";
	// A folded result that is shorter than its stub is sent unedited.
	if (sources.some((source) => source.message === message)) return undefined;
	return isLog(getText(message.content)) ? "log" : "stub";
}

function formatContent(context: PlanningContext, message: AgentMessage, sources: IndexedMessage[]): string {
	const { session, profile } = context;
	const omitsReasoning = sources.some(({ parts }) => parts.some((part) => session.transcript.isOmitted(part)));
	const formatBlock = (block: AssistantMessage["content"][number] | ImageContent): string | string[] => {
		if (block.type === "text") return block.text;
		if (block.type === "toolCall") return `[tool call] ${block.name} ${JSON.stringify(block.arguments)}`;
		if (block.type === "thinking") return omitsReasoning ? [] : `[reasoning] ${block.thinking || "(encrypted)"}`;
		return profile.model.input.includes("image") ? `[image ${block.mimeType}]` : "(Image omitted: text-only model.)";
	};
	const content = convertToLlm([message])[0]?.content ?? "";
	return typeof content === "string" ? content : content.flatMap(formatBlock).join("\n");
}
