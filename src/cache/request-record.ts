import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ModelProfile } from "../models/model-profiles.ts";
import type { TokenCounts } from "../models/pricing.ts";
import type { Rewrite } from "../session/journal.ts";
import type { ColdCause } from "../session/journal-records.ts";
import type { IndexedMessage, OutputPart } from "../session/message-parts.ts";

/** One request that a provider accepted. The session creates the record once, and every estimator reads it. */
export interface RequestRecord {
	readonly profile: ModelProfile;
	readonly time: number;
	readonly reply: AssistantMessage;
	/** The reply in the transcript. The request included all live messages before it. */
	readonly indexedReply: IndexedMessage;
	/** The provider's count, which is zero where it gave none. */
	readonly tokens: Required<TokenCounts>;
	/** The size of its messages, in characters. */
	readonly sentChars: number;
	/** The latest size that a provider has counted, with that request's messages and system prompt in characters. */
	readonly counted: { prompt: number; sentChars: number; systemChars: number };
	/** The prompt tokens in excess of the previous count plus the estimated change in the messages. */
	readonly surplus: number | undefined;
	/** Tokens besides the messages: the system prompt and the tools. Undefined until a provider has counted. */
	readonly overhead: number | undefined;
	/** The model's characters per token, as calibrated before this request. */
	readonly charsPerToken: number;
	readonly changes: PendingChanges;
	readonly prediction: CachePrediction;
}

/** What has happened on the branch since the last request. */
export interface PendingChanges {
	readonly rewrite: Rewrite | undefined;
	readonly isCompacted: boolean;
	/** Whether pi has changed the system prompt, a message or the branch. A miss is then no evidence about the cache. */
	readonly hasExternalChange: boolean;
	/** The cache breakpoints that this extension added, each as the number of messages before it. */
	readonly breakpoints: readonly number[];
	readonly hasPrompt: boolean;
	readonly thinkingLevel: string | undefined;
	/** The new results that re-fetched elided content. */
	readonly refetches: readonly OutputPart[];
}

/** The predicted cache state for a request, before any new edit. */
export interface CachePrediction {
	/** The reason why the whole cache is cold. Undefined if it may still be warm. */
	readonly coldCause: ColdCause | undefined;
	/**
	 * The message index from which the cache is invalid because the provider discards the last run's reasoning at a
	 * prompt.
	 */
	readonly discardedFromIndex: number | undefined;
	/**
	 * The first message index of that reasoning. `discardedFrom` is 0 instead if the model cannot reuse the prefix before
	 * it.
	 */
	readonly reasoningFromIndex: number | undefined;
	/** Whether any edit loses the whole cache, system prompt included. */
	readonly losesPrefixOnEdit: boolean;
	/** The size of the last request to this model up to `discardedFrom`, or zero if there was none since the last compaction. */
	readonly cachedTokens: number;
	readonly idleMinutes: number;
	readonly hasExpired: boolean;
	/** Whether the model seems to have no cache at all. */
	readonly isUncached: boolean;
	/** Whether a pass has edited the cached messages while another model was in use. */
	readonly isRewritten: boolean;
	/** The share of the estimated elided tokens by which this route's prompts have been observed to shrink. */
	readonly countedShare: number;
}
