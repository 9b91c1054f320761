// Requests that a route refuses, or that exceed its limits.
import { describe, expect, test } from "bun:test";
import contextDiet from "../../index.ts";
import { createToolExtension } from "../support/other-extensions.ts";
import { createReads, DEFAULT_CONFIG, getRequestText, getStubs, RealPi } from "../support/real-pi.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const hasPlaceholder = (request) => getRequestText(request).includes("[elided");
const getStopReason = (pi) => pi.session.messages.at(-1).stopReason;

describe.each([400, 500])("a route that answers a pass with HTTP %d", (status) => {
	async function refusePass() {
		const pi = await RealPi.open({ config: DEFAULT_CONFIG });
		await pi.run(createReads(24));
		pi.scenario.refuses = (request) => hasPlaceholder(request) && { status, error: "Invalid message sequence." };
		await pi.pause().run();
		return pi;
	}

	test("gets the request again without it, and the user one notice", async () => {
		const pi = await refusePass();
		expect([hasPlaceholder(pi.requests.at(-2)), hasPlaceholder(pi.requests.at(-1))]).toEqual([true, false]);
		expect([getStopReason(pi), pi.notices]).toEqual(["stop", [expect.stringContaining("rejected a request")]]);
	});

	test("gets no further pass, also after a restart, until the user asks for one", async () => {
		const pi = await refusePass();
		const requestCount = pi.requests.length;
		await (await pi.pause().restart()).run(createReads(3));
		expect(pi.requests.slice(requestCount).map(hasPlaceholder)).toEqual([false, false, false, false]);
		pi.scenario.refuses = undefined;
		await pi.command("now");
		expect(hasPlaceholder(await pi.run())).toBe(true);
	});
});

test("only the refused pass is rolled back, and undo then takes back the one before it", async () => {
	const pi = await RealPi.open();
	await pi.run(createReads(6));
	const stubCount = getStubs(await pi.pause().run(createReads(6))).length;
	pi.scenario.refuses = (request) => getStubs(request).length > stubCount;
	expect(getStubs(await pi.pause().run())).toHaveLength(stubCount);
	await pi.command("undo");
	expect([stubCount, getStubs(await pi.run()).length]).toEqual([4, 0]);
});

test.each([
	["fails without the pass too", { status: 400 }],
	["is rate limited", { status: 429, error: "Rate limit." }],
])("a route that %s is not taken to refuse passes", async (_name, failure) => {
	const pi = await RealPi.open();
	await pi.run(createReads(6));
	pi.scenario.refuses = () => failure;
	await pi.pause().run();
	pi.scenario.refuses = undefined;
	await pi.run();
	expect([getStubs(await pi.pause().run()).length > 3, pi.notices]).toEqual([true, []]);
});

test("a server with 12k of context, declared as 32k, overflows once", async () => {
	const pi = await RealPi.open({ config: DEFAULT_CONFIG, window: 12_000, model: { contextWindow: 32_000 } });
	for (let run = 0; run < 10; run++) {
		await (run === 5 ? await pi.restart() : pi).run(createReads(5));
		expect([getStopReason(pi), pi.scenario.replies.length]).toEqual(["stop", 0]);
	}
	expect(pi.requests.filter(({ tokens }) => tokens > 12_000)).toHaveLength(1);
});

test("a limit on images is met by a pass in mid-run, oldest image first", async () => {
	const screenshot = createToolExtension("screenshot", () => [{ type: "image", data: PNG, mimeType: "image/png" }]);
	const model = { input: ["text", "image"], inputLimits: { images: { maxPerRequest: 5 } } };
	const pi = await RealPi.open({ config: DEFAULT_CONFIG, model, extensions: [contextDiet, screenshot] });
	const request = await pi.run(Array(14).fill({ calls: [["screenshot", {}]] }));
	const countImages = ({ messages }) => JSON.stringify(messages).match(/"type":"image_url"/g)?.length ?? 0;
	expect([Math.max(...pi.requests.map(countImages)), pi.getEntries("compaction")]).toEqual([5, []]);
	expect(getStubs(request)).toHaveLength(14 - countImages(request));
});
