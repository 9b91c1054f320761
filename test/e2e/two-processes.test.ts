import { expect, test } from "bun:test";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import contextDiet from "../../index.ts";
import { RealPi } from "../support/real-pi.ts";

/** A user who keeps coming back, so that the diet warms a cache which plain pi would let go. */
async function openBeforeWarm() {
	const pi = await RealPi.open({ extensions: [contextDiet] });
	await pi.run([], "word ".repeat(20_000));
	await pi.run();
	for (let run = 0; run < 4; run++) await pi.pause(8).run();
	const event = { type: "cache_warming_decision", action: "stop" };
	return { pi, decide: () => pi.pause(4.5).session.extensionRunner.emitCacheWarmingDecision(event) };
}

const prompt = { role: "user", content: "Later work.", timestamp: 0 };

test("the diet warms a session that nobody else has touched", async () => {
	expect(await (await openBeforeWarm()).decide()).toBe("warm");
});

test("it adds nothing to a session that another pi has carried on, which then resumes with that work", async () => {
	const { pi, decide } = await openBeforeWarm();
	const later = SessionManager.open(pi.store.getSessionFile()).appendMessage(prompt);
	expect([await decide(), SessionManager.open(pi.store.getSessionFile()).getLeafId()]).toEqual(["stop", later]);
});

test("nor does it make its session the one that --continue opens", async () => {
	const { pi, decide } = await openBeforeWarm();
	await Bun.sleep(20);
	const newer = SessionManager.create(pi.scenario.cwd);
	for (const { message } of pi.getEntries("message")) newer.appendMessage(message);
	expect([await decide(), SessionManager.continueRecent(pi.scenario.cwd).getSessionId()]).toEqual([
		"stop",
		newer.getSessionId(),
	]);
});
