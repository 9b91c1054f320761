import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { PlanningContext, SessionState } from "../planning-context.ts";
import { createDeliveryRecord } from "../session/delivered-messages.ts";
import { findAlteredPrompts, hasSameParts } from "../session/message-integrity.ts";
import type { IndexedMessage, MessagePart } from "../session/message-parts.ts";
import { isSent, wasAnswered } from "../session/message-size.ts";
import { findMissingTexts, getPartTexts, getPayloadTexts } from "../session/payload-search.ts";
import type { RequestMessages } from "../session/request-messages.ts";
import { collectStrings } from "../utils/objects.ts";
import { getTextBlocks } from "../utils/text.ts";
import { setFinalPayloadListener } from "./final-payload.ts";
import type { ExtensionRuntime } from "./runtime.ts";

/** How much of one branch this process has checked. */
interface CheckProgress {
	/** By provider, the number of transcript messages compared with those that our hook receives. */
	comparedCounts: Map<string, number>;
	/** By provider, the number of transcript messages searched for in a payload. */
	searchedCounts: Map<string, number>;
}

interface TrackedRequest {
	context: PlanningContext;
	messages: AgentMessage[];
	/** The messages that the request sends for the first time. */
	newMessages: IndexedMessage[];
	/** The payload that the provider adapter received, after every hook. Undefined if it could not be observed. */
	payload?: unknown;
}

/** Journals the parts that other extensions change or remove, and the messages that are delivered to the provider. */
export class ExtensionChangeDetector {
	private readonly runtime: ExtensionRuntime;
	private readonly progress = new WeakMap<SessionState, CheckProgress>();
	private request: TrackedRequest | undefined;
	/** The last completed request, retained only for digests. */
	private lastRequest: TrackedRequest | undefined;
	/** By provider, the messages delivered in this run. They apply immediately, and are stored when the run ends. */
	private readonly pendingDeliveries = new Map<string, IndexedMessage[]>();

	constructor(runtime: ExtensionRuntime) {
		this.runtime = runtime;
	}

	observeMessage(ctx: ExtensionContext, message: AgentMessage): void {
		if (message.role !== "assistant") return;
		this.checkPayload(ctx, message);
		// Runs before the final reply is stored: pi would treat an entry between that reply and a prompt as a split turn.
		if (message.stopReason !== "toolUse") this.flushDeliveries(ctx);
	}

	/** Checks the messages that are new to this process. `alteredParts` are edited parts already found to be altered. */
	checkRequest(
		ctx: ExtensionContext,
		context: PlanningContext,
		request: RequestMessages,
		alteredParts: Iterable<MessagePart>,
	): void {
		const { transcript } = context.session;
		const progress = this.getProgress(context.session);
		const { provider } = context.profile.model;
		const unchecked = getSentMessages(context, progress.comparedCounts.get(provider) ?? 0);
		const parts = request.findAltered(unchecked.flatMap((indexed) => indexed.parts));
		const prompts = findAlteredPrompts(unchecked, request.messages).map((id) => ({ id }));
		this.recordAltered(ctx, [...alteredParts, ...parts, ...prompts]);
		progress.comparedCounts.set(provider, transcript.messages.length);
		// With no downstream hook, a message that reaches our hook intact is delivered.
		if (context.interceptors !== "downstream")
			this.addDeliveries(
				ctx,
				provider,
				unchecked.filter((indexed) => isNewAndIntact(context, request, indexed)),
			);
		this.request = { context, messages: [], newMessages: getSentMessages(context, transcript.lastReplyIndex) };
		// Only the first payload is this request's. Later ones belong to cache warms.
		setFinalPayloadListener(ctx, (payload) => {
			if (this.request) this.request.payload ??= payload;
		});
	}

	/** Stores the edited messages of the request last passed to `checkRequest`. */
	setSentMessages(messages: AgentMessage[]): void {
		if (this.request) this.request.messages = messages;
	}

	/** Journals the `parts` that are not yet recorded as altered. Returns true if there were any. */
	recordAltered(ctx: ExtensionContext, parts: { id: string }[]): boolean {
		if (parts.length === 0) return false;
		const { altered } = this.runtime.syncSession(ctx).journal;
		const ids = [...new Set(parts.map(({ id }) => id))].filter((id) => !altered.has(id));
		if (ids.length > 0) this.runtime.appendRecord(ctx, { type: "altered", ids });
		return ids.length > 0;
	}

	/** Returns the messages of the last request, if its final payload contained all of their text. */
	getIntactRequest(): AgentMessage[] | undefined {
		const { messages = [], payload } = this.lastRequest ?? {};
		if (!payload) return undefined;
		const sections = Object.assign({}, ...messages.map((message) => message.role === "system" && message.sections));
		const texts = [...collectStrings(sections), ...messages.filter(isSent).flatMap(getPayloadTexts)];
		return findMissingTexts(payload, texts).size === 0 ? messages : undefined;
	}

	private checkPayload(ctx: ExtensionContext, reply: AssistantMessage): void {
		const { request } = this;
		[this.request, this.lastRequest] = [undefined, this.runtime.lastConfig.thinking ? request : undefined];
		if (!request?.payload || request.context.interceptors !== "downstream") return;
		const { context, newMessages, payload } = request;
		const { edits } = context.session.journal;
		const newParts = newMessages.flatMap(({ id, message, parts }) => [
			{ id, texts: message.role === "user" ? getTextBlocks(message.content) : [] },
			...parts.filter((part) => !edits.has(part)).map((part) => ({ id: part.id, texts: getPartTexts(part) })),
		]);
		const candidates = wasAnswered(reply) ? this.takeUndeliveredMessages(context, reply.provider) : [];
		const messageTexts = candidates.map((indexed) => ({ indexed, texts: getPayloadTexts(indexed.message) }));
		const missing = findMissingTexts(
			payload,
			[...messageTexts, ...newParts].flatMap(({ texts }) => texts),
		);
		const isMissing = ({ texts }: { texts: string[] }): boolean => texts.some((text) => missing.has(text));
		this.recordAltered(ctx, newParts.filter(isMissing));

		this.addDeliveries(
			ctx,
			reply.provider,
			messageTexts.flatMap((entry) => (isMissing(entry) ? [] : entry.indexed)),
		);
	}

	private addDeliveries(ctx: ExtensionContext, provider: string, delivered: IndexedMessage[]): void {
		if (delivered.length === 0) return;
		this.runtime.applyRecord(ctx, createDeliveryRecord(provider, delivered));
		const pending = this.pendingDeliveries.getOrInsertComputed(provider, () => []);
		for (const indexed of delivered) pending.push(indexed);
	}

	/** Returns the unedited messages not yet recorded as delivered to `provider`, and advances `searchedCounts`. */
	private takeUndeliveredMessages({ session }: PlanningContext, provider: string): IndexedMessage[] {
		const { transcript, journal, changes } = session;
		const { searchedCounts } = this.getProgress(session);
		const isUndelivered = (indexed: IndexedMessage): boolean =>
			indexed.index >= transcript.firstLiveIndex &&
			!indexed.isWithheld &&
			!journal.delivered.has(provider, indexed) &&
			!journal.isFolded(indexed) &&
			!indexed.parts.some((part) => part.kind !== "thinking" && journal.edits.has(part));
		const restored = changes.rewrite?.restored.map(({ owner }) => owner) ?? [];
		const messages = [...restored, ...transcript.messages.slice(searchedCounts.get(provider))];
		searchedCounts.set(provider, transcript.messages.length);
		return messages.filter(isUndelivered).sort((a, b) => a.index - b.index);
	}

	flushDeliveries(ctx: ExtensionContext): void {
		const deliveries = this.runtime.lastConfig.enabled ? [...this.pendingDeliveries] : [];
		this.pendingDeliveries.clear();
		for (const [provider, messages] of deliveries)
			this.runtime.appendRecord(ctx, createDeliveryRecord(provider, messages));
	}

	private getProgress(session: SessionState): CheckProgress {
		return this.progress.getOrInsertComputed(session, () => ({ comparedCounts: new Map(), searchedCounts: new Map() }));
	}
}

function isNewAndIntact(
	{ session: { journal }, profile }: PlanningContext,
	request: RequestMessages,
	indexed: IndexedMessage,
): boolean {
	if (journal.delivered.has(profile.model.provider, indexed) || journal.altered.has(indexed.id)) return false;
	return indexed.message.role !== "assistant" || hasSameParts(indexed.message, request.getCopy(indexed));
}

function getSentMessages({ session: { transcript } }: PlanningContext, fromIndex: number): IndexedMessage[] {
	return transcript.messages
		.slice(Math.max(fromIndex, transcript.firstLiveIndex))
		.filter((indexed) => !indexed.isWithheld);
}
