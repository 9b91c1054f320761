import type { SystemMessage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { createScaledPricer, type TokenCounts } from "../models/pricing.ts";
import type { Journal } from "../session/journal.ts";
import type { ComparisonRecord, PrefixRecord } from "../session/journal-records.ts";
import type { Transcript } from "../session/transcript.ts";
import { formatCount, pluralize } from "../utils/format.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import { MIN_SAMPLE_TOKENS } from "./estimate-accuracy.ts";
import { addMiss, type CacheMiss, type MissExplanation, type MissTotal } from "./miss-causes.ts";
import { findPrefixChange } from "./prefix-fingerprint.ts";
import type { RequestRecord } from "./request-record.ts";

/** What the branch has recorded since the last request with usage. */
interface MissEvidence {
	isCompacted?: boolean;
	hasContextEdit?: boolean;
	systemMessages: SystemMessage[];
	comparison?: ComparisonRecord;
}

/** Whether a request read fewer of `reusableTokens` than the granularity of a provider's cache explains. */
export function isCacheMiss(reusableTokens: number, { prompt, read }: TokenCounts): boolean {
	return Math.min(reusableTokens, prompt) - read >= MIN_SAMPLE_TOKENS;
}

/** Lists the requests of a branch that lost cached tokens, each with the cause that the branch's entries show. */
export class MissTracker {
	readonly misses: CacheMiss[] = [];
	/** By `getMissKey`. */
	readonly totals = new Map<string, MissTotal>();
	readonly usage = { requests: 0, promptTokens: 0, readTokens: 0 };
	/** The models, by `provider/id`, that have reported a cache read or write. */
	readonly cachingModels = new Set<string>();
	/** The latest fingerprints of the system prompt and the tools. */
	prefix: PrefixRecord | undefined;
	/** The last request with usage, and its fingerprints. */
	previous: { request: RequestRecord; prefix: PrefixRecord | undefined } | undefined;

	private readonly transcript: ReadOnly<Transcript>;
	private readonly journal: ReadOnly<Journal>;
	private evidence: MissEvidence = { systemMessages: [] };

	constructor(transcript: ReadOnly<Transcript>, journal: ReadOnly<Journal>) {
		this.transcript = transcript;
		this.journal = journal;
	}

	observeRecord(record: PrefixRecord | ComparisonRecord): void {
		if (record.type === "prefix") this.prefix = record;
		else this.evidence.comparison = record;
	}

	observeEntry(entry: SessionEntry): void {
		const { evidence } = this;
		if (entry.type === "compaction") evidence.isCompacted = true;
		else if (entry.type === "message" && entry.message.role === "system") evidence.systemMessages.push(entry.message);
		else if (entry.type === "context_edit") {
			const index = this.transcript.findMessage(entry.targetId)?.index ?? Number.POSITIVE_INFINITY;
			evidence.hasContextEdit ||= index < (this.previous?.request.indexedReply.index ?? 0);
		}
	}

	observeRequest(request: RequestRecord): void {
		const { tokens, profile, reply } = request;
		if (tokens.prompt === 0) return;
		this.usage.requests++;
		this.usage.promptTokens += tokens.prompt;
		this.usage.readTokens += tokens.read;
		if (tokens.read + reply.usage.cacheWrite > 0) this.cachingModels.add(profile.key);
		if (this.previous) this.checkRequest(request, this.previous.request);
		this.previous = { request, prefix: this.prefix };
		this.evidence = { systemMessages: [] };
	}

	private checkRequest(request: RequestRecord, previous: RequestRecord): void {
		const { tokens, profile, reply, time } = request;
		const reusableTokens = this.getReusableTokens(request, previous);
		if (!isCacheMiss(reusableTokens, tokens)) return;
		const explanation = this.explainMiss(request, previous, reusableTokens);
		// A model that has reported no cache use may have no cache to lose.
		const isCachePlausible = profile.cost.cacheRead > 0 && explanation.cause !== "unknown";
		if (!this.cachingModels.has(profile.key) && !isCachePlausible) return;
		const getPrice = createScaledPricer(reply.usage, profile);
		const excessCost = Math.max(0, getPrice(tokens) - getPrice({ ...tokens, read: reusableTokens })) || 0;
		const miss = {
			turn: this.transcript.turn,
			time,
			model: profile.key,
			...explanation,
			tokens: reusableTokens - tokens.read,
			dollars: profile.isSubscription ? 0 : excessCost,
			listDollars: profile.isSubscription ? excessCost : 0,
		};
		this.misses.push(miss);
		addMiss(this.totals, miss);
	}

	/** The tokens of `request` before its new messages. They are estimated if the history has been rewritten. */
	private getReusableTokens(request: RequestRecord, previous: RequestRecord): number {
		const { tokens, changes, sentChars, charsPerToken } = request;
		const firstNewIndex = Math.max(previous.indexedReply.index, this.transcript.firstLiveIndex);
		const isRewritten = changes.rewrite || this.evidence.isCompacted;
		const newChars = isRewritten ? Math.max(0, sentChars - this.journal.getSentChars(firstNewIndex)) : 0;
		return Math.min(previous.tokens.prompt, tokens.prompt - Math.round(newChars / charsPerToken));
	}

	/** Of several causes, returns one that would have lost the cache without the others, and else the earliest change. */
	private explainMiss(request: RequestRecord, previous: RequestRecord, reusableTokens: number): MissExplanation {
		const { profile, changes, prediction, tokens, overhead = 0 } = request;
		const { isCompacted, comparison, hasContextEdit } = this.evidence;
		if (profile !== previous.profile) return { cause: "model", details: [`${previous.profile.key} → ${profile.key}`] };
		if (isCompacted) return { cause: "compaction", details: [] };
		// Another session can keep the system prompt cached, but a read of most messages disproves an expiry.
		if (prediction.hasExpired && tokens.read <= (overhead + reusableTokens) / 2)
			return { cause: "ttl", details: [describeIdleTime(prediction.idleMinutes)] };
		const [previousLevel, level] = [previous.changes.thinkingLevel, changes.thinkingLevel];
		if (previousLevel && previousLevel !== level && profile.rules.levelChangeInvalidatesCache)
			return { cause: "thinking", details: [`${previousLevel} → ${level}`] };
		const prefixChange = this.explainPrefixChange(request);
		if (prefixChange) return prefixChange;
		if (changes.rewrite) {
			const { parts, restored } = changes.rewrite;
			return { cause: "pass", details: [`edited ${pluralize(parts.length + restored.length, "item")}`] };
		}
		if (comparison?.message) {
			const { index, role, extension } = comparison.message;
			return { cause: "message", details: [`message ${index + 1} (${role})`], extension };
		}
		if (hasContextEdit && !comparison) return { cause: "message", details: ["a context_edit entry"] };
		if (comparison?.parameters.length) return { cause: "parameters", details: comparison.parameters };
		if (prediction.discardedFromIndex !== undefined) return { cause: "reasoning", details: [] };
		const details = prediction.idleMinutes >= 1 ? [describeIdleTime(prediction.idleMinutes)] : [];
		return { cause: comparison ? "provider" : "unknown", details };
	}

	/** Uses the payload's fingerprints or, if the payloads were not compared, pi's system messages. */
	private explainPrefixChange({ profile }: RequestRecord): MissExplanation | undefined {
		const { systemMessages, comparison } = this.evidence;
		const change = this.previous?.prefix && this.prefix && findPrefixChange(this.previous.prefix, this.prefix);
		if (change || comparison) return change;
		const { supportsMidConvoSystemMessages, supportsMidConvoToolChanges } = Object(profile.model.compat);
		const toolDetails = systemMessages.flatMap(({ toolsAdded = [], toolsRemoved = [] }) => [
			...toolsAdded.map(({ name }) => `added ${name}`),
			...toolsRemoved.map(({ name }) => `removed ${name}`),
		]);
		if (toolDetails.length > 0 && !supportsMidConvoToolChanges) return { cause: "tools", details: toolDetails };
		if (systemMessages.length === 0 || supportsMidConvoSystemMessages) return undefined;
		const sectionNames = new Set(systemMessages.flatMap(({ sections }) => Object.keys(sections ?? {})));
		return { cause: "system", details: [...sectionNames].map((name) => `changed <${name}>`) };
	}
}

function describeIdleTime(minutes: number): string {
	return minutes < 120 ? `idle for ${Math.round(minutes)} min` : `idle for ${formatCount(minutes / 60)} h`;
}
