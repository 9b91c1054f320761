import { expect, jest, test } from "bun:test";
import { createFakePi } from "../support/fake-pi.ts";
import { gpt, local } from "../support/models.ts";

/** The decision on the warm that pi considers 4.5 minutes after the last request, given pi's own choice. */
const decideWarm = (pi, action) => pi.pause(4.4).emit("cache_warming_decision", { action })?.action ?? action;
/** A session of about 25k tokens with little that is stale, whose user has paused for these minutes. */
function createPausedSession(minutes, config = {}) {
	const pi = createFakePi({ keepTurns: 99, ...config }).user("x".repeat(100_000));
	for (const pause of minutes) pi.reply().pause(pause).user();
	return pi.reply();
}

test("a user who comes back within minutes is kept warm, where pi would stop", () => {
	expect(decideWarm(createPausedSession([7, 8, 6, 12]), "stop")).toBe("warm");
});

test("one who stays away for hours is not, where pi would warm", () => {
	expect(decideWarm(createPausedSession(Array(12).fill(120)), "warm")).toBe("stop");
});

test("warms that plain pi would not make are limited to a small risk budget until the user has come back once", () => {
	const pi = createPausedSession([]);
	expect(decideWarm(pi, "stop")).toBe("stop");
	expect(decideWarm(createPausedSession([1, 2]), "stop")).toBe("stop");
	expect(decideWarm(createPausedSession([]), "warm")).toBe("warm");
});

test("an idle warm is stopped when the cold start is worth more", () => {
	expect(decideWarm(createFakePi().work(50), "warm")).toBe("stop");
	const createReturningSession = (expectedTurns) =>
		createPausedSession([7, 8, 6, 12], { keepTurns: 2, expectedTurns }).usage("other", 0, 10).work(10);
	expect([0, 100].map((turns) => decideWarm(createReturningSession(turns), "warm"))).toEqual(["warm", "stop"]);
});

test("a warm of plain pi's is not given up while a quick return would leave the session far behind", () => {
	const decideAfterBill = (dollars) => {
		const pi = createFakePi().usage("other", 0, dollars);
		for (let run = 0; run < 12; run++) pi.reply().pause(120).user();
		return pi.user("x".repeat(400_000)).reply();
	};
	expect([0, 100].map((dollars) => decideWarm(decideAfterBill(dollars), "warm"))).toEqual(["warm", "stop"]);
});

test("a warm that plain pi would not make needs a cache to keep", () => {
	const uncached = { usage: { cacheRead: 0, cacheWrite: 0, input: 26_000 } };
	expect(decideWarm(createPausedSession([7, 8, 6, 12]).user().reply(undefined, uncached), "stop")).toBe("stop");
	const afterLevelChange = createPausedSession([7, 8, 6, 12]);
	for (const level of ["low", "high"]) afterLevelChange.user().reply().store.appendThinkingLevelChange(level);
	expect(decideWarm(afterLevelChange, "stop")).toBe("stop");
});

test.each([
	["missed the cache", 0],
	["did not keep it", 26_000],
])("after two warms that %s, there are no more of ours", (_name, read) => {
	const decideAfterFailures = (failures) => {
		const pi = createPausedSession([7, 8, 6, 12]).usage("other", 0, 10);
		for (let warm = 0; warm < failures; warm++) pi.pause(4.4).usage("cache_warm", read).pause(2).user().reply().chat(1);
		return decideWarm(pi, "stop");
	};
	expect([decideAfterFailures(0), decideAfterFailures(2)]).toEqual(["warm", "stop"]);
});

test("during a run, a prompt that a pass has shrunk is warmed if plain pi's would be", () => {
	const createRunningSession = (turns) => Object.assign(createFakePi({ mode: "always" }).work(turns), { idle: false });
	expect(decideWarm(createRunningSession(30), "stop")).toBe("warm");
	expect(decideWarm(createRunningSession(3), "stop")).toBe("stop");
});

test.each([{ warmArbitration: false }, { enabled: false }])("with %j, pi decides", (config) => {
	expect(decideWarm(createFakePi(config).work(50), "warm")).toBe("warm");
	expect(decideWarm(createPausedSession([7, 8, 6, 12], config), "stop")).toBe("stop");
});

test("without prices the stale share decides", () => {
	expect(decideWarm(createFakePi({}, { model: local }).work(10), "warm")).toBe("stop");
	expect(decideWarm(createFakePi({ stopWarmingShare: 0.9 }, { model: local }).work(10), "warm")).toBe("warm");
});

test("the warms that only one side makes are journalled, until the user is back or pi would have stopped", () => {
	const getWarms = (pi) => pi.store.getBranch().flatMap(({ data }) => data?.only ?? []);
	const extra = createPausedSession([7, 8, 6, 12]);
	decideWarm(extra, "stop");
	expect(getWarms(extra)).toEqual(["ours"]);

	jest.useFakeTimers();
	const counts = [1, 9].map((intervals) => {
		const pi = createFakePi().work(50);
		decideWarm(pi, "warm");
		for (let interval = 0; interval < intervals; interval++) {
			jest.advanceTimersByTime(4.5 * 60_000);
		}
		pi.emit("context", { messages: [] });
		jest.advanceTimersByTime(60 * 60_000);
		return getWarms(pi).filter((only) => only === "plain").length;
	});
	expect(counts).toEqual([2, 6]);
});

test("the stale share also decides for a priced model whose TTL pi does not know", () => {
	expect([2, 10].map((turns) => decideWarm(createFakePi({}, { model: gpt }).work(turns), "warm"))).toEqual([
		"warm",
		"stop",
	]);
});

test("on a large bill, the risk budget covers a warm that plain pi would not make", () => {
	expect(decideWarm(createPausedSession([]).usage("other", 0, 10), "stop")).toBe("warm");
});
