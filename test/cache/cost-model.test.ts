import { expect, test } from "bun:test";
import { didBreakCache, inferCacheState, splitTokens } from "../../src/cache/cost-model.ts";

/** A request after a pass, to a cache that held 10,000 tokens, of which 2,000 are the system prompt. */
const createRequest = ({ read, overhead = 2000, rewrite = { reason: "payback" }, ...expected }) => ({
	tokens: { prompt: 12_000, read },
	overhead,
	changes: { rewrite },
	prediction: { cachedTokens: 10_000, idleMinutes: 1, hasExpired: false, ...expected },
});

test.each([
	[{}, {}, 10_000],
	[{}, { prompt: 7000 }, 7000],
	[{}, { reusablePrefixTokens: 3000 }, 3000],
	[{ missRate: 0.25 }, {}, 8000],
	[{ missRate: 1 }, {}, 2000],
])("with the cache %j and the request %j, %d tokens are read", (cache, prompt, read) => {
	expect(splitTokens({ cachedTokens: 10_000, overhead: 2000, ...cache }, { prompt: 12_000, ...prompt }).read).toBe(
		read,
	);
});

test.each([
	[10_000, 18_000],
	[6000, 10_000],
	[2000, 2000],
	[0, 0],
])("where a real request read %d of 10,000 tokens, one of 18,000 would have read %d", (read, wouldRead) => {
	expect(splitTokens(inferCacheState(createRequest({ read, rewrite: null }), 18_000), { prompt: 20_000 }).read).toBe(
		wouldRead,
	);
});

const expired = { hasExpired: true, coldCause: "pause" };

test.each([
	["a pass on a warm cache", { read: 2000 }, true],
	["one that read nothing, after a short pause", { read: 0 }, true],
	["one that read the system prompt, after a long pause", { read: 2000, idleMinutes: 40 }, true],
	["one that lost the system prompt too, after a long pause", { read: 0, idleMinutes: 40 }, false],
	["the same where the system prompt is too short to be cached", { read: 0, idleMinutes: 40, overhead: 500 }, true],
	["a pass after a compaction", { read: 2000, coldCause: "compaction" }, false],
	["a cold start that read nothing", { ...expired, read: 0, idleMinutes: 9 }, false],
	["one that read the system prompt within the hour", { ...expired, read: 2000, idleMinutes: 9 }, true],
	["one that read it after hours", { ...expired, read: 2000, idleMinutes: 300 }, false],
	["one that read messages after hours", { ...expired, read: 5000, idleMinutes: 300 }, true],
	["no pass", { read: 0, rewrite: null }, false],
])("%s broke a live cache: %#", (_name, fields, broke) => {
	expect(didBreakCache(createRequest(fields))).toBe(broke);
});
