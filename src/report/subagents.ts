// Counts subagent usage exactly once, however it was recorded: in the subagent's session file, as replies in a tool
// result's `details`, as a tool result's `usage`, or as a usage entry.
import type { Usage } from "@earendil-works/pi-ai";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { getPromptTokens } from "../models/pricing.ts";
import { DIGEST_USAGE_KIND } from "../session/journal-records.ts";
import { getReply, getUsage } from "../session/session-entries.ts";
import { MINUTE_MS, sumBy } from "../utils/math.ts";
import { isContainer } from "../utils/objects.ts";

/** The maximum number of concurrent sessions that the subset-sum search for a total includes. */
const MAX_PARALLEL_SESSIONS = 10;
/** How long before the call that retrieves its total a background subagent may have ended. */
const MAX_BACKGROUND_AGE_MS = 24 * 60 * MINUTE_MS;
const MAX_DETAILS_DEPTH = 6;

const NO_MODEL = { provider: undefined, model: undefined };

interface Payment {
	time: number;
	tokens: number;
	isReply: boolean;
}

/** Usage that a session records for work done outside it. */
export interface ExternalUsage {
	/** "reply": one subagent reply. "total": a total that pi counts. "mention": a total found only in `details`. */
	kind: "reply" | "total" | "mention";
	usage: Usage;
	provider?: string | undefined;
	model?: string | undefined;
	/** The earliest start time of the work, and the time it was recorded. For a reply, both are its timestamp. */
	startTime: number;
	endTime: number;
}

/** Whether an entry's usage is that of work done outside the session. */
export function isExternalUsage(entry: SessionEntry): boolean {
	if (entry.type === "usage") return entry.kind !== "cache_warm" && entry.kind !== DIGEST_USAGE_KIND;
	return entry.type === "message" && entry.message.role === "toolResult" && entry.message.usage !== undefined;
}

/** Collects every session's payments and the external spends that it records. `Owner` identifies a spend's session. */
export class Subagents<Owner> {
	private readonly sessions: { owner: Owner; payments: Payment[] }[] = [];
	private readonly spends: { owner: Owner; entry: symbol; spend: ExternalUsage }[] = [];

	/** `isCounted` returns true for entries that belong to this session and to the report's period. */
	add(owner: Owner, entries: SessionEntry[], isCounted: (entry: SessionEntry) => boolean): void {
		const payments: Payment[] = [];
		let lastReplyTime = 0;
		for (const entry of entries) {
			const [reply, usage] = [getReply(entry), getUsage(entry)];
			if (reply) lastReplyTime = reply.timestamp;
			const spends = reply ? [] : findSpends(entry, lastReplyTime);
			if (!(usage || spends.length > 0) || !isCounted(entry)) continue;
			if (usage) {
				const time = reply?.timestamp ?? Date.parse(entry.timestamp);
				payments.push({ time, tokens: getTotalTokens(usage), isReply: reply !== undefined });
			}
			// `entry.id` is unique only within one file.
			const entryKey = Symbol();
			for (const spend of spends) this.spends.push({ owner, entry: entryKey, spend });
		}
		this.sessions.push({ owner, payments });
	}

	/** Returns the spends that no session file contains, without duplicates. */
	getUsageWithoutSession(): { owner: Owner; spend: ExternalUsage }[] {
		if (this.spends.length === 0) return [];
		const getPaymentKey = ({ time, tokens }: Payment): string => `${time} ${tokens}`;
		const knownKeys = new Set(this.sessions.flatMap(({ payments }) => payments.map(getPaymentKey)));
		const paymentsByEntry = new Map<symbol, Payment[]>();
		const replies = this.spends.filter(({ entry, spend }) => {
			const payment = { time: spend.endTime, tokens: getTotalTokens(spend.usage), isReply: true };
			if (spend.kind !== "reply" || knownKeys.has(getPaymentKey(payment))) return false;
			knownKeys.add(getPaymentKey(payment));
			paymentsByEntry.getOrInsertComputed(entry, () => []).push(payment);
			return true;
		});
		const totals = this.spends.filter(({ owner, spend }) => {
			if (spend.kind === "reply") return false;
			const otherPayments = this.sessions.filter((session) => session.owner !== owner).map(({ payments }) => payments);
			return (
				getTotalTokens(spend.usage) === 0 || !isAlreadyCounted(spend, [...otherPayments, ...paymentsByEntry.values()])
			);
		});
		return [...replies, ...totals];
	}
}

/**
 * True if the tokens of a total equal those of one child's reply, of one child up to `to`, or of a subset of `children`
 * between `from` and `to`.
 */
function isAlreadyCounted({ usage, startTime, endTime }: ExternalUsage, children: Payment[][]): boolean {
	const totalTokens = getTotalTokens(usage);
	const getTokenSums = (payments: Payment[]): number[] => [
		sumBy(payments, ({ tokens }) => tokens),
		sumBy(payments, ({ tokens, isReply }) => (isReply ? tokens : 0)),
	];
	let [subsetSums, triedCount] = [new Set([0]), 0];
	for (const payments of children) {
		if ((payments[0]?.time ?? endTime) > endTime || (payments.at(-1)?.time ?? 0) < startTime - MAX_BACKGROUND_AGE_MS)
			continue;
		const earlierPayments = payments.filter(({ time }) => time <= endTime);
		if (
			earlierPayments.some(({ tokens }) => tokens === totalTokens) ||
			getTokenSums(earlierPayments).includes(totalTokens)
		)
			return true;
		const concurrentSums = getTokenSums(earlierPayments.filter(({ time }) => time >= startTime));
		if (concurrentSums[0] === 0 || triedCount++ >= MAX_PARALLEL_SESSIONS) continue;
		subsetSums = new Set([...subsetSums].flatMap((sum) => [sum, ...concurrentSums.map((tokens) => sum + tokens)]));
	}
	return subsetSums.has(totalTokens);
}

function findSpends(entry: SessionEntry, startTime: number): ExternalUsage[] {
	const result = entry.type === "message" && entry.message.role === "toolResult" ? entry.message : undefined;
	const usage = isExternalUsage(entry) ? getUsage(entry) : undefined;
	if (!usage && !result?.details) return [];
	const timeRange = { startTime, endTime: Date.parse(entry.timestamp) };
	const detailSpends = findSpendsInDetails(result?.details, timeRange, MAX_DETAILS_DEPTH);
	if (!usage) return detailSpends;
	const models = new Set(detailSpends.map(({ model }) => model));
	const { provider, model } = entry.type === "usage" ? entry : (models.size === 1 && detailSpends[0]) || NO_MODEL;
	return [
		...detailSpends.filter(({ kind }) => kind === "reply"),
		{ kind: "total", usage, provider, model, ...timeRange },
	];
}

/** pi's example extension stores a subagent's messages in `details`. Other tools store a total beside `model`. */
function findSpendsInDetails(
	value: unknown,
	timeRange: Pick<ExternalUsage, "startTime" | "endTime">,
	remainingDepth: number,
): ExternalUsage[] {
	if (!isContainer(value) || remainingDepth === 0) return [];
	const { role, provider, model, timestamp } = value;
	const usage = typeof model === "string" ? parseUsage(value.usage) : undefined;
	const ownSpend = usage && {
		usage,
		model: String(model),
		provider: typeof provider === "string" ? provider : undefined,
	};
	if (ownSpend && role === "assistant" && typeof timestamp === "number") {
		return [{ ...ownSpend, kind: "reply", startTime: timestamp, endTime: timestamp }];
	}
	const nestedSpends = Object.values(value).flatMap((child) =>
		findSpendsInDetails(child, timeRange, remainingDepth - 1),
	);
	return nestedSpends.length > 0 || !ownSpend ? nestedSpends : [{ ...ownSpend, kind: "mention", ...timeRange }];
}

function parseUsage(value: unknown): Usage | undefined {
	if (!isContainer(value)) return undefined;
	const { input, output, cacheRead = 0, cacheWrite = 0, cost } = value;
	const total = isContainer(cost) ? cost.total : cost;
	const isUsage = [input, output, cacheRead, cacheWrite, total].every(Number.isFinite);
	return isUsage
		? ({ input, output, cacheRead, cacheWrite, cost: isContainer(cost) ? { ...cost } : { total } } as Usage)
		: undefined;
}

function getTotalTokens(usage: Usage): number {
	return getPromptTokens(usage) + usage.output;
}
