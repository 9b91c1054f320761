import { afterEach, expect, jest, test } from "bun:test";
import { createFakePi } from "../support/fake-pi.ts";
import { deepseek, local } from "../support/models.ts";
import { afterTest } from "../support/scratch.ts";

afterEach(() => jest.useRealTimers());

function createIdleSession(options, config) {
	const pi = createFakePi(config, options).work(20).reply();
	pi.emit("agent_end");
	return pi;
}

test("while idle it says how long the cache stays warm, and what the next prompt then really costs", () => {
	const pi = createIdleSession();
	const [, price] = /· cache expires in 5m \(miss ~\$(\S+)\)$/.exec(pi.footer);
	const before = pi.bill;
	pi.resume();
	expect(pi.footer).not.toContain("warm");
	expect(price / (pi.answer().bill - before)).toBeWithin(0.85, 1.15);
});

test("it counts down by itself, once a minute, and then stops", () => {
	jest.useFakeTimers();
	const pi = createIdleSession();
	const texts = [];
	pi.ui.setStatus = (_key, text) => texts.push(/(?<=expires in )\w+|expired/.exec(text)[0]);
	jest.advanceTimersByTime(3_600_000);
	expect([texts, jest.getTimerCount()]).toEqual([["4m", "3m", "2m", "1m", "expired"], 0]);
});

test("no timer outlives the session, or runs for a hidden footer", () => {
	jest.useFakeTimers();
	createIdleSession().emit("session_shutdown");
	createIdleSession({}, { showStatus: false });
	expect(jest.getTimerCount()).toBe(0);
});

test("a long TTL is shown in hours", () => {
	expect(createIdleSession({ model: deepseek }).footer).toContain("cache expires in 12h");
});

test("a local cache has no countdown", () => {
	expect(createIdleSession({ model: local }).footer).toBe("🥗 nothing saved yet");
});

test("on a subscription, the cost of a miss is in tokens", () => {
	const pi = Object.assign(createIdleSession(), { isSignedIn: true }).pause(10).restart();
	expect(pi.footer).toMatch(/· cache expired \(miss ~\S+ tokens\)$/);
});

test("in a terminal of fewer than 80 columns, it omits the cost of a miss", () => {
	const { columns } = process.stdout;
	afterTest(() => Object.assign(process.stdout, { columns }));
	const pi = Object.assign(createIdleSession(), { mode: "tui" });
	const showsCost = (width) => {
		process.stdout.columns = width;
		pi.emit("model_select");
		return pi.footer.includes("(miss ~");
	};
	expect([showsCost(80), showsCost(79), pi.footer]).toEqual([true, false, expect.stringMatching(/expires in 5m$/)]);
});
