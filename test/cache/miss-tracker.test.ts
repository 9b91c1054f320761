import { expect, test } from "bun:test";
import { describeCache, getCacheData } from "../../src/ui/status/cache-text.ts";
import { createFakePi, FakePi } from "../support/fake-pi.ts";
import { claude, gpt, local } from "../support/models.ts";

const getMisses = (pi) => pi.createContext().session.missTracker.misses;
const getText = (pi, showsAll = false, width = 78) => describeCache(pi.createContext().session, showsAll, width);
const createSession = (options) => createFakePi({ enabled: false }, options).work(5);
const evictCache = (pi) => {
	pi.caches.clear();
	return pi;
};
const appendSystem = (pi, fields) => evictCache(pi).append({ role: "system", content: "", ...fields });

test("requests that extend the cached prefix are not misses", () => {
	expect(getText(new FakePi())).toBe("No request on this branch has reported its usage yet.");
	expect(getText(createSession(), false, 200)).toMatch(
		/^Cache hit rate \d.* in 5 requests\. No request lost its cache\.$/,
	);
});

test("a miss costs the write price less the read price of the previous prompt", () => {
	const pi = createSession();
	const { prompt } = pi.createContext().session.lastRequest.tokens;
	const [miss] = getMisses(pi.pause(30).work(1));
	expect(miss).toMatchObject({ cause: "ttl", details: ["idle for 30 min"], tokens: prompt, listDollars: 0 });
	expect(miss.dollars).toBeCloseTo((prompt * (claude.cost.cacheWrite - claude.cost.cacheRead)) / 1e6, 9);
});

test.each([
	["model", ["anthropic/claude-opus-4-8 → openai/gpt-5.6-sol"], (pi) => Object.assign(pi, { model: gpt })],
	["compaction", [], (pi) => pi.compact(8)],
	["thinking", ["low → high"], (pi) => evictCache(pi).store.appendThinkingLevelChange("high")],
	["system", ["changed <cwd>"], (pi) => appendSystem(pi, { sections: { cwd: "/" } })],
	[
		"tools",
		["added a", "removed b"],
		(pi) => appendSystem(pi, { toolsAdded: [{ name: "a" }], toolsRemoved: [{ name: "b" }] }),
	],
	[
		"message",
		["a context_edit entry"],
		(pi) =>
			pi.store.appendContextEdit(pi.store.getEntries().find(({ message }) => message?.role === "user").id, {
				content: "Other.",
			}),
	],
	["ttl", ["idle for 24 h"], (pi) => pi.pause(24 * 60)],
	["unknown", ["idle for 2 min"], (pi) => evictCache(pi).pause(2)],
])("the entries alone show the cause %s, also after a resume", (cause, details, change) => {
	const pi = createFakePi({ enabled: false });
	pi.store.appendThinkingLevelChange("low");
	change(pi.work(5));
	const misses = getMisses(pi.work(2));
	expect(misses).toMatchObject([{ cause, details }]);
	expect(getMisses(pi.restart())).toEqual(misses);
});

test("a system message is no cause on a model that appends it", () => {
	const pi = createSession({ model: { ...claude, compat: { supportsMidConvoSystemMessages: true } } });
	appendSystem(pi, { sections: { cwd: "/" } });
	expect(getMisses(pi.work(1))).toMatchObject([{ cause: "unknown" }]);
});

test("a pass on a warm cache is charged only for the messages that had been sent", async () => {
	const pi = createFakePi().work(8);
	await pi.command("now");
	const { session } = pi.work(1).createContext();
	const { prompt, read } = session.lastRequest.tokens;
	expect(session.missTracker.misses).toMatchObject([{ cause: "pass" }]);
	expect(session.missTracker.misses[0].tokens).toBeLessThan(prompt - read - 500);
});

test("a model that never reports cache use has no misses", () => {
	expect(getText(createSession({ model: local, cacheMinutes: 0 }), false, 200)).toEndWith("has reported no cache use.");
});

test("a subscription's misses have a list price in the JSON, and no dollars in the text", () => {
	const pi = createSession({ model: { ...gpt, provider: "openai-codex" } })
		.pause(24 * 60)
		.work(1);
	expect(getCacheData(pi.createContext().session).byCause).toMatchObject([{ dollars: 0, count: 1, extension: null }]);
	expect(getMisses(pi)[0].listDollars).toBeGreaterThan(0);
	expect(getText(pi)).not.toContain("$");
});

test("the list is limited, fits its width and escapes control characters", () => {
	const pi = createSession();
	for (let count = 0; count < 12; count++) {
		appendSystem(pi, { toolsAdded: [..."abcdef"].map((name) => ({ name: `\x1b[2J${name}` })) });
		pi.work(1);
	}
	const text = getText(pi, false, 58);
	expect([text, getText(pi, true)].map((output) => output.match(/changed:/g).length)).toEqual([10, 12]);
	expect(text).toContain("2 earlier not shown");
	expect(text).not.toContain("\x1b");
	expect(Math.max(...text.split("\n").map(({ length }) => length))).toBeLessThanOrEqual(58);
});
