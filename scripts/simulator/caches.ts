// Each vendor's documented cache rule. Shares no code with the extension's cache tracker, which it verifies.
import { MINUTE_MS } from "../../src/utils/math.ts";
import type { Part } from "./format.ts";

const LOOKBACK_BLOCKS = 20;
const MIN_ENTRY_TOKENS = 1024;
const MAX_CLAUDE_BREAKPOINTS = 4;
const GPT = { ttlMinutes: 30, writtenBreakpoints: 3, firstLookedUp: 2, lastLookedUp: 50 };

/** A part of a request, with the hash and the tokens of the prefix that it ends. */
export interface Prefix extends Part {
	hash: bigint;
	end: number;
}

/** The tokens of a request that were read and written. `writeLong` is the share of `write` with a 1h TTL. */
export interface CacheUse {
	read: number;
	write: number;
	writeLong: number;
}

/** A request that the provider answers with a 400. */
export class InvalidRequestError extends Error {}

export abstract class Cache {
	private readonly entries = new Map<bigint, { ttlMinutes: number; expiresAt: number }>();

	/** `isExplicit` is true if the request disables the provider's implicit cache entries. */
	abstract serveRequest(request: Prefix[], isExplicit: boolean): CacheUse;

	hasEntry({ hash }: Prefix): boolean {
		return (this.entries.get(hash)?.expiresAt ?? 0) > Date.now();
	}

	protected storeEntry({ hash }: Prefix, ttlMinutes: number): void {
		this.entries.set(hash, { ttlMinutes, expiresAt: Date.now() + ttlMinutes * MINUTE_MS });
	}

	/** Reads the longest stored prefix among `candidates`, which renews every live entry inside it. */
	protected readLongestPrefix(request: Prefix[], candidates: Prefix[]): number {
		const read = candidates.reduce((longest, each) => (this.hasEntry(each) ? Math.max(longest, each.end) : longest), 0);
		for (const prefix of request) {
			if (prefix.end <= read && this.hasEntry(prefix))
				this.storeEntry(prefix, this.entries.get(prefix.hash)?.ttlMinutes ?? 0);
		}
		return read;
	}
}

/** Entries are written only at breakpoints that lie past the hit. Each breakpoint looks 20 blocks back for one. */
export class ClaudeCache extends Cache {
	serveRequest(request: Prefix[]): CacheUse {
		const marked = request.filter(({ breakpoint }) => breakpoint);
		const getTtlMinutes = (prefix: Prefix | undefined): number => (prefix?.breakpoint?.ttl === "1h" ? 60 : 5);
		if (marked.length > MAX_CLAUDE_BREAKPOINTS)
			throw new InvalidRequestError(
				`${marked.length} blocks have cache_control. Expected at most ${MAX_CLAUDE_BREAKPOINTS}`,
			);
		if (marked.some((prefix, index) => index > 0 && getTtlMinutes(prefix) > getTtlMinutes(marked[index - 1]))) {
			throw new InvalidRequestError(
				"a cache_control block with a 1h TTL follows one with a 5m TTL. Expected the longer TTL first",
			);
		}
		const indexes = marked.map((prefix) => request.indexOf(prefix));
		const read = this.readLongestPrefix(
			request,
			indexes.flatMap((index) => request.slice(Math.max(0, index - LOOKBACK_BLOCKS), index + 1)),
		);
		const written = marked.filter(({ end }) => end > read && end >= MIN_ENTRY_TOKENS);
		for (const prefix of written) this.storeEntry(prefix, getTtlMinutes(prefix));
		const countTokensUpTo = (prefix: Prefix | undefined): number => (prefix?.end ?? read) - read;
		return {
			read,
			write: countTokensUpTo(written.at(-1)),
			writeLong: countTokensUpTo(written.findLast((each) => getTtlMinutes(each) === 60)),
		};
	}
}

/** From GPT-5.6, entries end at a breakpoint or where a request ended, and only the last 20 such endings are looked up. */
export class GptCache extends Cache {
	serveRequest(request: Prefix[], isExplicit: boolean): CacheUse {
		const marked = request.filter(({ breakpoint }) => breakpoint);
		const endings = request.filter(
			({ ending }, index) => !isExplicit && ending && ending !== request[index + 1]?.ending,
		);
		const system = endings.filter(({ ending }) => ending === "system").slice(0, 1);
		const breakpoints = [...marked.slice(0, GPT.firstLookedUp), ...marked.slice(-GPT.lastLookedUp)];
		const read = this.readLongestPrefix(request, [...system, ...endings.slice(-LOOKBACK_BLOCKS - 1), ...breakpoints]);
		const writing = [...system, ...marked.slice(-GPT.writtenBreakpoints - Number(isExplicit)), ...endings.slice(-1)];
		const written = writing.filter(({ end }) => end > read && end >= MIN_ENTRY_TOKENS);
		for (const prefix of written) this.storeEntry(prefix, GPT.ttlMinutes);
		return { read, write: Math.max(read, ...written.map(({ end }) => end)) - read, writeLong: 0 };
	}
}

/** Reads any previously sent prefix of whole messages, as on DeepSeek, vLLM and llama.cpp. */
export class PrefixCache extends Cache {
	private readonly ttlMinutes: number;

	constructor(ttlMinutes: number) {
		super();
		this.ttlMinutes = ttlMinutes;
	}

	serveRequest(request: Prefix[]): CacheUse {
		const read = this.readLongestPrefix(request, request);
		for (const prefix of request) this.storeEntry(prefix, this.ttlMinutes);
		return { read, write: 0, writeLong: 0 };
	}
}
