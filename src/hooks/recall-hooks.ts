import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ExtensionContext, ToolCallEvent, ToolCallEventResult } from "@earendil-works/pi-coding-agent";
import { DEFAULT_MAX_BYTES, DEFAULT_MAX_LINES } from "../pi-host.ts";
import { createPassRecord } from "../planning/elision-planner.ts";
import type { SessionState } from "../planning-context.ts";
import { answerRecall, type RecallAnswer } from "../recall/recall-answer.ts";
import { readPage } from "../recall/recall-pages.ts";
import { searchForModel } from "../recall/search-answer.ts";
import { type GuardLookups, guardCall } from "../recall/write-guard.ts";
import type { Call } from "../session/message-parts.ts";
import { getRecallId, getSearchQuery } from "../session/placeholders.ts";
import type { ExtensionRuntime } from "./runtime.ts";

const REDIRECTION_PATTERN = /(?:>|\btee )\s*['"]?([^\s'"<>|;&]+)/;
/** Larger files are not read, since no tool call rewrites one in full. */
const MAX_FILE_BYTES = 5_000_000;

/** Serves recalls and searches through `read`, and blocks calls that would write a placeholder to a file. */
export class RecallServer {
	private readonly runtime: ExtensionRuntime;

	constructor(runtime: ExtensionRuntime) {
		this.runtime = runtime;
	}

	guardWrite(ctx: ExtensionContext, { toolName: tool, input }: ToolCallEvent): ToolCallEventResult | undefined {
		const session = this.runtime.syncSession(ctx);
		if (!session.journal.hasSentPlaceholders) return undefined;
		const reason = guardCall({ tool, input }, createGuardLookups({ tool, input }, session, ctx));
		return reason ? { block: true, reason } : undefined;
	}

	/** Returns the result that replaces the error from pi's `read`, which fails because a recall path is not a file. */
	serveRecall(ctx: ExtensionContext, call: Call): RecallAnswer | undefined {
		const [id, query] = [getRecallId(call), getSearchQuery(call)];
		const context = (id ?? query) === undefined ? undefined : this.runtime.createContext(ctx);
		if (!context) return undefined;
		if (id === undefined)
			return { content: [{ type: "text", text: searchForModel(context, query ?? "") }], isError: false };
		const page = readPage(context.session.transcript, id, call.input, {
			lines: DEFAULT_MAX_LINES,
			bytes: DEFAULT_MAX_BYTES,
		});
		const { changes, ...result } = answerRecall(context, page);
		if (changes) this.runtime.appendRecord(ctx, createPassRecord(context, "recall", changes));
		return result;
	}

	/**
	 * A recall never reaches `tool_result` if a `tool_call` hook blocks it or it fails a custom `read` tool's schema. It
	 * opens no file and returns only text that the model may be sent, so it is served here: it replaces the error result
	 * or, for a nested call, is appended to the script's result.
	 */
	serveBlockedRecall(ctx: ExtensionContext, result: AgentMessage): { message: AgentMessage } | undefined {
		if (result.role !== "toolResult") return undefined;
		const getContent = (call: Call | undefined): RecallAnswer["content"] => {
			const answer = call && this.serveRecall(ctx, call);
			return answer && !answer.isError ? answer.content : [];
		};
		if (result.isError && result.toolName === "read") {
			const content = getContent(this.runtime.syncSession(ctx).transcript.findOpenCall(result.toolCallId));
			return content.length > 0 ? { message: { ...result, content, isError: false } } : undefined;
		}
		const failedCalls = result.nestedCalls?.calls.filter(({ status }) => status === "error") ?? [];
		const content = failedCalls.flatMap((call) => getContent({ tool: call.name, input: call.arguments ?? {} }));
		return content.length > 0 ? { message: { ...result, content: [...result.content, ...content] } } : undefined;
	}
}

function createGuardLookups({ input }: Call, { transcript }: SessionState, { cwd }: ExtensionContext): GuardLookups {
	const redirectionPath = typeof input.command === "string" ? REDIRECTION_PATTERN.exec(input.command)?.[1] : undefined;
	const path = input.path ?? input.file_path ?? redirectionPath;
	const isInFile = (text: string): boolean => {
		const file = resolve(cwd, transcript.files.normalizePath(String(path)));
		try {
			const stats = statSync(file);
			return stats.isFile() && stats.size <= MAX_FILE_BYTES && readFileSync(file, "utf8").includes(text);
		} catch {
			return false;
		}
	};
	const wasReturned = (text: string): boolean =>
		transcript.parts.some((part) => part.kind === "output" && !part.isError && part.text.includes(text));
	return {
		isKnownId: (id) => transcript.findPart(id) !== undefined,
		isExistingText: (text) => isInFile(text) || wasReturned(text),
	};
}
