// Chooses the positions of cache breakpoints, so that a pass rewrites only the history after the prefix that earlier
// passes have finalised.

import type { IndexedMessage } from "../session/message-parts.ts";
import type { CacheContext } from "./cache-context.ts";
import { getOverheadTokens, getPrefixTokens, predictCache } from "./cache-context.ts";

/**
 * The number of blocks or turns that a provider looks back from the end of a request, minus 1 for what an adapter adds.
 */
const MAX_LOOKBACK_DISTANCE = 19;

/** The key of the notice that disables a model's cache breakpoints for the session. */
export function getRefusalKey({ profile }: CacheContext): string {
	return `markers refused ${profile.key}`;
}

export function maySetBreakpoints(context: CacheContext): boolean {
	const { session, profile, config } = context;
	return (
		config.cacheMarkers &&
		profile.rules.breakpointFormat !== undefined &&
		!session.journal.notices.has(getRefusalKey(context))
	);
}

/**
 * The results that get a cache breakpoint in the next request, most useful first: one to read the longest cached prefix
 * that a pass has left unchanged, and one to write the prefix that no later pass will need to edit. Only a request
 * after a pass or a cold start needs any.
 */
export function planBreakpoints(
	context: CacheContext,
	findPendingIndex: (fromIndex: number) => number,
): IndexedMessage[] {
	const { transcript, changes } = context.session;
	const isCold = predictCache(context).coldCause !== undefined;
	if (!(changes.rewrite || isCold) || !maySetBreakpoints(context)) return [];
	const fromIndex = isCold ? transcript.firstLiveIndex : (changes.rewrite?.fromIndex ?? 0);
	const readBreakpoint = isCold ? undefined : findCachedResult(context, fromIndex);
	const writeBreakpoint = findResultGroupEnd(context, findPendingIndex(fromIndex));
	return [readBreakpoint, writeBreakpoint && writeBreakpoint.index >= fromIndex ? writeBreakpoint : undefined].filter(
		(result) => result !== undefined,
	);
}

/** The results that had a cache breakpoint in an earlier request to this model, since the last compaction. */
export function getEarlierBreakpoints({ session: { cache, transcript }, profile }: CacheContext): IndexedMessage[] {
	return [...cache.getBreakpoints(profile)].flatMap((messageCount) => transcript.messages[messageCount - 1] ?? []);
}

/** The cached prefix that a provider can still read after the history is edited from a given message index. */
export interface ReusablePrefix {
	/**
	 * The message tokens that are reusable by the provider family's rules, and whether that requires an added breakpoint.
	 */
	documentedTokens: number;
	needsBreakpoint: boolean;
	/** The reusable tokens, including the system prompt: as expected from this route's samples, and in the worst case. */
	expectedTokens: number;
	minTokens: number;
}

export function createPrefixEstimator(context: CacheContext): (fromIndex: number) => ReusablePrefix {
	const { session, profile } = context;
	const { accuracy } = session.cache.getStats(profile);
	const overhead = getOverheadTokens(context);
	const estimatePrefix = (messageCount: number, needsBreakpoint: boolean): ReusablePrefix => {
		const documentedTokens =
			messageCount > session.transcript.firstLiveIndex ? getPrefixTokens(context, messageCount) - overhead : 0;
		const estimateAccuracy = needsBreakpoint ? accuracy.marker : accuracy.prefix;
		const expectedTokens = overhead + estimateAccuracy.getDiscount() * documentedTokens;
		// Without a sample, only a first-party provider is trusted, and not for breakpoints: a proxy may accept and ignore
		// them.
		const isReliable = estimateAccuracy.wasLastAccurate() ?? (profile.rules.isFirstParty && !needsBreakpoint);
		return { documentedTokens, needsBreakpoint, expectedTokens, minTokens: isReliable ? expectedTokens : overhead };
	};
	if (predictCache(context).losesPrefixOnEdit)
		return (fromIndex) => ({ ...estimatePrefix(fromIndex, false), expectedTokens: 0, minTokens: 0 });
	if (!profile.rules.lookback) return (fromIndex) => estimatePrefix(fromIndex, false);
	const canAddBreakpoint = context.hasBreakpointCapacity && maySetBreakpoints(context);
	const minLookbackPrefix = findLookbackStart(context);
	return (fromIndex) => {
		const entryLength = session.cache.findCacheEntry(profile, fromIndex) ?? 0;
		return entryLength >= minLookbackPrefix
			? estimatePrefix(entryLength, false)
			: estimatePrefix(canAddBreakpoint ? (findCachedResult(context, fromIndex)?.index ?? -1) + 1 : 0, true);
	};
}

/**
 * The last message of the longest cached prefix of at most `maxMessageCount` messages that ends in a result, since only
 * results can be found by id in a payload.
 */
function findCachedResult(context: CacheContext, maxMessageCount: number): IndexedMessage | undefined {
	const { cache, transcript } = context.session;
	for (
		let entryLength = cache.findCacheEntry(context.profile, maxMessageCount);
		entryLength;
		entryLength = cache.findCacheEntry(context.profile, entryLength - 1)
	) {
		const lastMessage = transcript.messages[entryLength - 1];
		if (lastMessage && canHaveBreakpoint(context, lastMessage)) return lastMessage;
	}
	return undefined;
}

/** The last result before `endIndex` that is the final result of its turn. */
function findResultGroupEnd(context: CacheContext, endIndex: number): IndexedMessage | undefined {
	const { messages, firstLiveIndex } = context.session.transcript;
	for (let index = Math.min(endIndex, messages.length - 1) - 1; index >= firstLiveIndex; index--) {
		const indexedMessage = messages[index];
		if (
			indexedMessage &&
			canHaveBreakpoint(context, indexedMessage) &&
			messages[index + 1]?.message.role !== "toolResult"
		)
			return indexedMessage;
	}
	return undefined;
}

/** Whether `indexedMessage` is a result that is sent as a message, or the last result in a log. */
function canHaveBreakpoint(
	{ session: { journal, transcript } }: CacheContext,
	indexedMessage: IndexedMessage,
): boolean {
	const [result] =
		indexedMessage.isWithheld || indexedMessage.message.role !== "toolResult" ? [] : indexedMessage.parts;
	if (result?.kind !== "output") return false;
	if (!result.call || !journal.isFolded(result.call.owner)) return true;
	const next = transcript.messages[indexedMessage.index + 1];
	return !next || !journal.isFolded(next) || next.results.some((nextResult) => journal.edits.get(nextResult)?.opensLog);
}

/** The length in messages of the shortest prefix that the provider finds without a breakpoint. */
function findLookbackStart({ session: { transcript }, profile }: CacheContext): number {
	let distance = 0;
	const isTooFar = ({ message }: IndexedMessage): boolean => {
		if (profile.rules.lookback === "turns") distance += message.role === "toolResult" ? 0 : 1;
		else distance += message.role === "assistant" ? (message.content?.length ?? 0) : 1;
		return distance > MAX_LOOKBACK_DISTANCE;
	};
	return transcript.messages.findLastIndex(isTooFar) + 1;
}
