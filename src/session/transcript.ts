import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ToolCall, ToolResultMessage } from "@earendil-works/pi-ai";
import type { ContextEditEntry, SessionEntry } from "@earendil-works/pi-coding-agent";
import type { ModelProfile, ModelProfiles } from "../models/model-profiles.ts";
import { isPlainReasoning } from "../models/providers.ts";
import { sumBy } from "../utils/math.ts";
import { asWritable } from "../utils/read-only.ts";
import { type Content, getText } from "../utils/text.ts";
import { DialogueWords } from "./dialogue-words.ts";
import { FileIndex, isNewerVersion } from "./file-index.ts";
import {
	type ArgumentsPart,
	type Call,
	getCalls,
	getCommand,
	getFirstChange,
	type IndexedMessage,
	isBound,
	type MessagePart,
	type MessageTotals,
	type OutputPart,
	type ThinkingPart,
	WRITING_TOOLS,
} from "./message-parts.ts";
import {
	addToTotals,
	countContentChars,
	countValueChars,
	countVisibleChars,
	EMPTY_TOTALS,
	estimateSignedReasoningChars,
	hasUserRole,
	isSent,
	wasAnswered,
} from "./message-size.ts";
import { RoleIndex } from "./part-roles.ts";
import { getEntryTime, isFactsEntry, isOwnSummary } from "./session-entries.ts";
import { SystemPrompt } from "./system-prompt.ts";
import { UsageIndex } from "./usage-index.ts";

const MUTATING_TOOL = /write|edit|patch|replace/i;

interface OpenCall {
	call: ToolCall;
	owner: IndexedMessage;
	block: number;
	written: ArgumentsPart | undefined;
	/** The size of the reasoning that the call's signature carries. */
	signatureChars: number;
}

/** The original history of one branch, indexed incrementally. It is independent of edits. */
export class Transcript {
	readonly messages: IndexedMessage[] = [];
	readonly parts: MessagePart[] = [];
	readonly thinkingParts: ThinkingPart[] = [];
	/**
	 * For the latest compaction: the first message index that it kept, its summary's size, and `boundChars` at the time.
	 */
	firstLiveIndex = 0;
	summaryChars = 0;
	boundCharsAtCompaction = 0;
	/** The latest summary that is not one of our logs, and the first message index after the range that it covers. */
	modelSummary = { summary: "", upTo: 0 };
	/** The load of all messages, and the size of their bound reasoning. */
	totals: MessageTotals = EMPTY_TOTALS;
	boundChars = 0;
	turn = 0;
	/** The message indexes of the latest reply, even an aborted one, and of the prompt that started this run. */
	lastReplyIndex = -1;
	runStartIndex = 0;
	/** Whether the latest reply has tool calls, so that its run continues. */
	isInToolLoop = false;
	/** The latest reply with signed reasoning, which a run must not lose. */
	lastSignedReply: IndexedMessage | undefined;
	/** The index of the last message that a chat template renders with the user role. */
	lastUserIndex = -1;
	/** The model that was last selected or last answered. Sizes exclude the plain reasoning that its template omits. */
	templateModel: ModelProfile | undefined;
	/** For each change to the sizes of earlier reasoning, the first affected message index. */
	readonly resizeIndexes: number[] = [];

	readonly models: ModelProfiles;
	readonly files: FileIndex;
	readonly roles = new RoleIndex();
	readonly usage: UsageIndex;
	readonly dialogueWords = new DialogueWords();
	readonly system = new SystemPrompt();
	private readonly indexByEntryId = new Map<string, number>();
	private readonly latestResultByCall = new Map<string, OutputPart>();
	private openCalls: OpenCall[] = [];
	/** The plain reasoning of `model` before the message at `endIndex` has a size of zero. */
	private omitted: { model: ModelProfile | undefined; endIndex: number } = { model: undefined, endIndex: 0 };
	/** By message index, the cumulative characters of omitted reasoning, inclusive. Messages past the end add none. */
	private readonly omittedCharTotals: number[] = [];

	constructor(models: ModelProfiles, cwd: string) {
		this.models = models;
		this.files = new FileIndex(cwd);
		this.usage = new UsageIndex(this.messages);
	}

	add(entry: SessionEntry): void {
		this.indexByEntryId.set(entry.id, this.messages.length);
		if (entry.type === "message") this.addMessage(entry, entry.message);
		else if (entry.type === "custom_message") this.addText(entry, entry.content);
		else if (entry.type === "branch_summary") this.addText(entry, entry.summary);
		else if (entry.type === "context_edit") this.applyContextEdit(entry);
		else if (entry.type === "compaction") {
			this.firstLiveIndex = this.indexByEntryId.get(entry.firstKeptEntryId) ?? this.messages.length;
			this.summaryChars = entry.summary.length;
			this.boundCharsAtCompaction = this.boundChars;
			if (!isOwnSummary(entry)) this.modelSummary = { summary: entry.summary, upTo: this.firstLiveIndex };
		} else if (entry.type === "model_change")
			this.templateModel = this.models.registerListed(entry.provider, entry.modelId);
		this.updateReasoningSizes();
	}

	findMessage(entryId: string): IndexedMessage | undefined {
		return this.messages[this.indexByEntryId.get(entryId) ?? -1];
	}

	/** The part with `id`, unless pi withholds its message. */
	findPart(id: string): MessagePart | undefined {
		const indexed = this.findMessage(id) ?? this.findMessage(id.slice(0, id.lastIndexOf("-")));
		return indexed?.isWithheld ? undefined : indexed?.parts.find((part) => part.id === id);
	}

	/** The call with `toolCallId`, if it has no result yet. */
	findOpenCall(toolCallId: string): Call | undefined {
		const { call } = this.openCalls.find(({ call }) => call.id === toolCallId) ?? {};
		return call && { tool: call.name, input: call.arguments ?? {} };
	}

	/** The total characters of the messages before `index`. */
	getOffset(index: number): number {
		const last = this.messages.at(-1);
		return this.messages[index]?.offset ?? (last ? last.offset + last.chars : 0);
	}

	/** Like `getOffset`, but includes omitted reasoning, which pi counts when it chooses a compaction's cut point. */
	getStoredOffset(index: number): number {
		return this.getOffset(index) + (this.omittedCharTotals[Math.min(index, this.omittedCharTotals.length) - 1] ?? 0);
	}

	/**
	 * Whether `part` is reasoning that is not in the prompt, because another model wrote it or the chat template omits
	 * it.
	 */
	isOmitted(part: MessagePart): boolean {
		const { model, endIndex } = this.omitted;
		if (part.kind !== "thinking" || !model) return false;
		return part.author !== model || (part.isPlain && part.owner.index < endIndex);
	}

	/** Whether `part` is in the next request. */
	isLive(part: MessagePart): boolean {
		return part.owner.index >= this.firstLiveIndex && !part.owner.isWithheld;
	}

	/** The number of assistant turns since `part` was added. */
	getAge(part: MessagePart): number {
		return this.turn - part.owner.turn;
	}

	/** pi sends reasoning only to the model that wrote it, so a change of model changes every size. */
	private updateReasoningSizes(): void {
		const { templateModel: model, omitted: previous, thinkingParts, messages, omittedCharTotals } = this;
		const endIndex = { all: 0, run: this.lastUserIndex + 1, none: messages.length }[model?.reasoning.scope ?? "all"];
		if (endIndex === previous.endIndex && model === previous.model) return;
		this.omitted = { model, endIndex };
		const start = model === previous.model ? Math.min(endIndex, previous.endIndex) : 0;
		let firstResizedIndex: number | undefined;
		for (const part of thinkingParts.slice(thinkingParts.findLastIndex(({ owner }) => owner.index < start) + 1)) {
			const deltaChars = (this.isOmitted(part) ? 0 : part.storedChars) - part.chars;
			if (part.owner.isWithheld || deltaChars === 0) continue;
			asWritable(part).chars += deltaChars;
			asWritable(part.owner).chars += deltaChars;
			firstResizedIndex ??= part.owner.index;
		}
		if (firstResizedIndex === undefined) return;
		this.resizeIndexes.push(firstResizedIndex);
		let offset = this.getOffset(firstResizedIndex);
		for (const indexed of messages.slice(firstResizedIndex)) {
			asWritable(indexed).offset = offset;
			offset += indexed.chars;
		}
		omittedCharTotals.length = Math.min(omittedCharTotals.length, firstResizedIndex);
		for (const { parts } of messages.slice(omittedCharTotals.length)) {
			const chars = sumBy(parts, (part) =>
				part.kind === "thinking" && part.isPlain ? part.content.thinking.length - part.chars : 0,
			);
			omittedCharTotals.push((omittedCharTotals.at(-1) ?? 0) + chars);
		}
	}

	private addText(entry: SessionEntry, content: string | Content): void {
		const timestamp = Date.parse(entry.timestamp);
		this.addMessage(entry, { role: "custom", customType: entry.type, content, display: false, timestamp });
	}

	private addMessage(entry: SessionEntry, message: AgentMessage): void {
		const index = this.messages.length;
		const isWithheld = !isSent(message) || isFactsEntry(entry);
		if (message.role === "assistant" && !isWithheld) this.turn++;
		const chars = isWithheld ? 0 : countVisibleChars(message);
		const indexed: IndexedMessage = {
			id: entry.id,
			index,
			message,
			turn: this.turn,
			offset: this.getOffset(index),
			chars,
			totalsBefore: this.totals,
			boundCharsBefore: this.boundChars,
			time: getEntryTime(entry, this.messages.at(-1)?.time),
			parts: [],
			results: [],
			isWithheld,
		};
		this.totals = addToTotals(this.totals, message);
		this.messages.push(indexed);
		if (!isWithheld && hasUserRole(message)) this.lastUserIndex = index;

		if (message.role === "assistant") this.addReply(indexed, message);
		else if (message.role === "system") this.system.add(message);
		else if (message.role === "toolResult") this.addResult(indexed, message);
		else if (message.role === "bashExecution" && !isWithheld) {
			const call = { tool: "bash", input: { command: message.command } };
			const isError = message.cancelled || Boolean(message.exitCode);
			this.addOutput(indexed, call, [{ type: "text", text: message.output }], isError);
		} else if (message.role === "user" && !this.isInToolLoop) this.runStartIndex = index;
		this.parts.push(...indexed.parts);
		this.roles.add(indexed);
		if (message.role === "user") this.files.addMentions(getText(message.content ?? ""), this.turn);
	}

	private addReply(indexed: IndexedMessage, reply: AssistantMessage): void {
		this.openCalls = [];
		this.isInToolLoop = false;
		if (wasAnswered(reply)) this.lastReplyIndex = indexed.index;
		if (indexed.isWithheld) return;
		const author = this.models.registerAuthor(reply);
		this.templateModel = author;
		let signedChars = estimateSignedReasoningChars(reply, indexed.chars, author);
		// Dropping a thinking block leaves the signature, so this size belongs to the reply and its first signed call.
		let signatureChars = 0;
		if (author.rules.billsSignatures) [signatureChars, signedChars] = [signedChars, 0];
		asWritable(indexed).chars += signatureChars;
		for (const [block, content] of (reply.content ?? []).entries()) {
			if (content.type === "text") continue;
			const base = { id: `${indexed.id}-${block}`, owner: indexed, block };
			if (content.type === "toolCall") {
				const written = createArgumentsPart(content, base);
				if (written) asWritable(indexed).parts.push(written);
				const carriedChars = content.thoughtSignature ? signatureChars : 0;
				signatureChars -= carriedChars;
				this.openCalls.push({ call: content, owner: indexed, block, written, signatureChars: carriedChars });
				this.isInToolLoop = true;
				continue;
			}
			const isPlain = isPlainReasoning(content, reply);
			// Usage reports one total for a reply's signed blocks. They are always dropped together.
			const chars = isPlain ? content.thinking.length : signedChars;
			if (!isPlain) [signedChars, this.lastSignedReply] = [0, indexed];
			const thinkingPart: ThinkingPart = {
				kind: "thinking",
				tool: "thinking",
				chars,
				storedChars: chars,
				content,
				author,
				isPlain,
				...base,
			};
			asWritable(indexed).parts.push(thinkingPart);
			this.thinkingParts.push(thinkingPart);
			asWritable(indexed).chars += chars;
			if (isBound(thinkingPart)) this.boundChars += chars;
		}
	}

	private addResult(indexed: IndexedMessage, result: ToolResultMessage): void {
		// Ids can repeat or be empty, so a result is matched to the first open call with its id.
		const callIndex = this.openCalls.findIndex(({ call }) => call.id === result.toolCallId);
		const [openCall] = callIndex === -1 ? [] : this.openCalls.splice(callIndex, 1);
		const call = { tool: result.toolName, input: openCall?.call.arguments ?? {} };
		const output = this.addOutput(indexed, call, result.content ?? [], result.isError);
		if (openCall) {
			const chars =
				call.tool.length + countValueChars(call.input) - (openCall.written?.chars ?? 0) + openCall.signatureChars;
			asWritable(output).call = { owner: openCall.owner, block: openCall.block, written: openCall.written, chars };
			asWritable(openCall.owner).results.push(output);
		}
		for (const { tool, input } of getCalls(output)) {
			const path = input.path ?? input.file_path;
			if (MUTATING_TOOL.test(tool) && typeof path === "string") this.files.addChange(path, this.turn);
		}
		this.files.addCommand(getCommand(output) ?? "", this.turn);
		if (output.isError) return;
		if (openCall?.written) asWritable(openCall.written).succeeded = true;
		const view = output.tool === "read" ? output : openCall?.written;
		if (view) this.files.addView(view, output);
	}

	private addOutput(indexed: IndexedMessage, call: Call, content: Content, isError: boolean): OutputPart {
		const key = WRITING_TOOLS.has(call.tool) ? undefined : getCallKey(call);
		const previous = key === undefined ? undefined : this.latestResultByCall.get(key);
		const output: OutputPart = {
			kind: "output",
			id: indexed.id,
			owner: indexed,
			tool: call.tool,
			chars: countContentChars(content),
			input: call.input,
			content,
			text: getText(content),
			hasImages: content.some((block) => block.type === "image"),
			isError,
			call: undefined,
			previous,
		};
		if (previous) asWritable(previous).wasRunAgain = true;
		if (previous && supersedesResult(output, previous)) asWritable(previous).supersededBy ??= output;
		if (key !== undefined) this.latestResultByCall.set(key, output);
		asWritable(indexed).parts.push(output);
		return output;
	}

	private applyContextEdit({ targetId, replacement }: ContextEditEntry): void {
		const indexed = this.findMessage(targetId);
		if (!indexed) return;
		asWritable(indexed).isWithheld = true;
		const removedChars = indexed.chars - (replacement ? countValueChars(replacement.content) : 0);
		asWritable(indexed).chars -= removedChars;
		for (const later of this.messages.slice(indexed.index + 1)) asWritable(later).offset -= removedChars;
		// A stub or a fact would repeat the path or command of a withheld call.
		for (const result of indexed.results) asWritable(result).input = {};
	}
}

/**
 * A repeated call can return different content while `previous` is still needed: the next page, a later poll, a result
 * to compare.
 */
function supersedesResult(result: OutputPart, previous: OutputPart): boolean {
	if (previous.isError && !result.isError) return true;
	if (previous.hasImages || (result.isError && !previous.isError)) return false;
	return result.text.includes(previous.text) || (!result.isError && isNewerVersion(result, previous));
}

/**
 * Accepts only pi's own argument schemas. A placeholder in a replacement tool's call would teach the model a wrong
 * schema.
 */
function createArgumentsPart(
	call: ToolCall,
	base: Pick<ArgumentsPart, "id" | "owner" | "block">,
): ArgumentsPart | undefined {
	const input = call.arguments ?? {};
	const { path, content } = input;
	const text = call.name === "write" ? content : call.name === "edit" ? getFirstChange(input).newText : undefined;
	if (typeof path !== "string" || typeof text !== "string") return undefined;
	const chars = countValueChars(input) - countValueChars(input.path);
	return { kind: "arguments", tool: call.name, chars, input, succeeded: false, ...base };
}

/** Equivalent calls have equal keys. The key of a shell command ignores its timeout. */
function getCallKey({ tool, input }: Call): string {
	return tool === "bash" && typeof input.command === "string" ? input.command : `${tool}\0${JSON.stringify(input)}`;
}
