// Writes cache breakpoints into a provider's payload. Anything that is not in the expected format is left unchanged.
import type { ProviderRules } from "../models/providers.ts";
import { isContainer } from "../utils/objects.ts";

type JsonObject = Record<string, unknown>;

export interface BreakpointFormat {
	/** The number of breakpoints that can be added to `payload`, or undefined if it has another format. */
	getCapacity(payload: JsonObject): number | undefined;
	/**
	 * Returns a function that sets a breakpoint on the result for `toolCallId`, and returns whether it found that result.
	 * The caller must check `getCapacity` first.
	 */
	createWriter(payload: JsonObject): (toolCallId: string) => boolean;
	/**
	 * Whether a breakpoint changes its message, so that every later request must repeat it. Repeated breakpoints use no
	 * capacity.
	 */
	isPersistent: boolean;
}

/** Claude's limit, on every route. */
const CLAUDE_MAX_BREAKPOINTS = 4;
/** A request may have more breakpoints, but only the last ones write a cache entry. */
const OPENAI_MAX_WRITING_BREAKPOINTS = 3;
const OPENAI_RESULT_TYPES = ["function_call_output", "custom_tool_call_output"];
/** pi shortens a long Responses id to this many characters of its `call_id` and a hash. */
const COMPLETIONS_ID_PREFIX_LENGTH = 31;

/** `cache_control` on a content block, in a payload of the Messages API or of Chat Completions. */
const ANTHROPIC_FORMAT: BreakpointFormat = {
	isPersistent: false,
	getCapacity(payload) {
		if (!Array.isArray(payload.messages)) return undefined;
		// If pi sets no breakpoint on any message, the route may not accept breakpoints.
		return getConversationBlocks(payload).some(hasCacheControl)
			? CLAUDE_MAX_BREAKPOINTS - countCacheControls(payload) + findRedundantBreakpoints(payload).length
			: 0;
	},
	createWriter: (payload) => (toolCallId) => {
		const id = sanitizeId(toolCallId);
		const block =
			getConversationBlocks(payload).findLast(({ tool_use_id }) => tool_use_id === id) ??
			ensureToolMessageBlock(payload, toolCallId);
		if (!block) return false;
		// A longer TTL may not follow a shorter one, so the new breakpoint copies the TTL of the next one.
		const blocks = getConversationBlocks(payload);
		const nextBreakpoint = blocks.slice(blocks.indexOf(block)).find(hasCacheControl);
		if (!nextBreakpoint) return false;
		if (block !== nextBreakpoint && countCacheControls(payload) >= CLAUDE_MAX_BREAKPOINTS)
			delete findRedundantBreakpoints(payload)[0]?.cache_control;
		block.cache_control = nextBreakpoint.cache_control;
		return true;
	},
};

/** A `cachePoint` block after the content that it covers, in a payload of Bedrock's Converse API. */
const BEDROCK_FORMAT: BreakpointFormat = {
	isPersistent: false,
	getCapacity(payload) {
		if (!Array.isArray(payload.messages)) return undefined;
		const messageBlocks = getContentBlocks(payload.messages);
		// pi sets none for a model that cannot cache, or with caching turned off.
		if (!messageBlocks.some(isCachePoint)) return 0;
		const tools = filterObjects(isContainer(payload.toolConfig) && payload.toolConfig.tools);
		const blocks = [...tools, ...filterObjects(payload.system), ...messageBlocks];
		return CLAUDE_MAX_BREAKPOINTS - blocks.filter(isCachePoint).length;
	},
	createWriter: (payload) => (toolCallId) => {
		const id = sanitizeId(toolCallId);
		const messages = filterObjects(payload.messages);
		const messageIndex = messages.findLastIndex(({ content }) =>
			filterObjects(content).some(({ toolResult }) => isContainer(toolResult) && toolResult.toolUseId === id),
		);
		const content = messages[messageIndex]?.content;
		if (!Array.isArray(content)) return false;
		// One message holds all results of a turn, and pi's own breakpoint was at its end. The TTL order is as above.
		const lastBlock = filterObjects(content).slice(-1);
		const nextBreakpoint = [...lastBlock, ...getContentBlocks(messages.slice(messageIndex + 1))].find(isCachePoint);
		if (nextBreakpoint && nextBreakpoint !== lastBlock[0]) content.push({ ...nextBreakpoint });
		return nextBreakpoint !== undefined;
	},
};

/** `prompt_cache_breakpoint` on a content block, in a payload of the Responses API. */
const OPENAI_FORMAT: BreakpointFormat = {
	isPersistent: true,
	getCapacity: (payload) => getOpenAiCapacity(payload.input),
	createWriter(payload) {
		const results = filterObjects(payload.input).filter(({ type }) => OPENAI_RESULT_TYPES.includes(String(type)));
		const resultsByCallId = new Map(results.map((item) => [item.call_id, item]));
		return (toolCallId) =>
			setOpenAiBreakpoint(ensureLastBlock(resultsByCallId.get(toolCallId.split("|")[0]), "output", "input_text"));
	},
};

/** The same field in a payload of Chat Completions. */
const OPENAI_COMPLETIONS_FORMAT: BreakpointFormat = {
	isPersistent: true,
	getCapacity: (payload) => getOpenAiCapacity(payload.messages),
	createWriter: (payload) => (toolCallId) => setOpenAiBreakpoint(ensureToolMessageBlock(payload, toolCallId)),
};

export const BREAKPOINT_FORMATS: Record<NonNullable<ProviderRules["breakpointFormat"]>, BreakpointFormat> = {
	anthropic: ANTHROPIC_FORMAT,
	bedrock: BEDROCK_FORMAT,
	openai: OPENAI_FORMAT,
	"openai-completions": OPENAI_COMPLETIONS_FORMAT,
};

function filterObjects(list: unknown): JsonObject[] {
	return Array.isArray(list) ? list.filter(isContainer) : [];
}

function getContentBlocks(messages: unknown): JsonObject[] {
	return filterObjects(messages).flatMap(({ content, output }) => filterObjects(output ?? content));
}

/** A call's id as pi sends it to Claude. */
function sanitizeId(toolCallId: string): string {
	return toolCallId.replace(/[^\w-]/g, "_").slice(0, 64);
}

/** The last block of `message[field]`. A string cannot hold a breakpoint, so it is first replaced with a block. */
function ensureLastBlock(message: JsonObject | undefined, field: string, blockType: string): JsonObject | undefined {
	if (typeof message?.[field] === "string") message[field] = [{ type: blockType, text: message[field] }];
	return filterObjects(message?.[field]).at(-1);
}

/** `ensureLastBlock` for the Chat Completions result of `toolCallId`, which may be a Responses id: `call_id|item_id`. */
function ensureToolMessageBlock({ messages }: JsonObject, toolCallId: string): JsonObject | undefined {
	const [callId = "", itemId] = toolCallId.split("|");
	const idPrefix = itemId === undefined ? undefined : `${sanitizeId(callId)}_`.slice(0, COMPLETIONS_ID_PREFIX_LENGTH);
	const message = filterObjects(messages).findLast(
		({ tool_call_id: id }) => id === toolCallId || (idPrefix && typeof id === "string" && id.startsWith(idPrefix)),
	);
	return ensureLastBlock(message, "content", "text");
}

function getOpenAiCapacity(messages: unknown): number | undefined {
	if (!Array.isArray(messages)) return undefined;
	const breakpoints = getContentBlocks(messages).filter((block) => block.prompt_cache_breakpoint);
	return OPENAI_MAX_WRITING_BREAKPOINTS - breakpoints.length;
}

function setOpenAiBreakpoint(block: JsonObject | undefined): boolean {
	if (block) block.prompt_cache_breakpoint = { mode: "explicit" };
	return block !== undefined;
}

function isCachePoint(block: JsonObject): boolean {
	return Boolean(block.cachePoint);
}

function hasCacheControl(block: JsonObject): boolean {
	return Boolean(block.cache_control);
}

/** In Chat Completions the system prompt is the first message. */
function getSystemMessage({ messages }: JsonObject): JsonObject | undefined {
	const message: unknown = Array.isArray(messages) ? messages[0] : undefined;
	return isContainer(message) && (message.role === "system" || message.role === "developer") ? message : undefined;
}

function getConversationBlocks(payload: JsonObject): JsonObject[] {
	return getContentBlocks(filterObjects(payload.messages).slice(getSystemMessage(payload) ? 1 : 0));
}

function countCacheControls(payload: JsonObject): number {
	const { tools, system, messages } = payload;
	const blocks = [payload, ...filterObjects(tools), ...filterObjects(system), ...getContentBlocks(messages)];
	return blocks.filter(hasCacheControl).length;
}

/** The blocks whose breakpoints can be removed: the system prompt's last breakpoint covers everything before it. */
function findRedundantBreakpoints(payload: JsonObject): JsonObject[] {
	const systemBreakpoints = filterObjects(payload.system ?? getSystemMessage(payload)?.content).filter(hasCacheControl);
	return systemBreakpoints.length > 0
		? [...filterObjects(payload.tools).filter(hasCacheControl), ...systemBreakpoints.slice(0, -1)]
		: [];
}
