import { describe, expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import contextDiet from "../../index.ts";
import { findPrefixChange } from "../../src/cache/prefix-fingerprint.ts";
import { ExtensionRuntime } from "../../src/hooks/runtime.ts";
import { generateLog } from "../support/fake-pi.ts";
import { arrangeExtensions, createToolExtension, ORDERS } from "../support/other-extensions.ts";
import { HOSTS, runPi, WITH_EXTENSION } from "../support/pi-process.ts";
import { createScenario, RealPi } from "../support/real-pi.ts";

const LONG_PROMPT = generateLog("prompt", 400);
let tickCount = 0;
const getTime = () => `SECRET time ${tickCount++}`;
const createExtension = (name, eventType, handler) => ({ name, factory: (pi) => void pi.on(eventType, handler) });

/** Each handles an event that can change the request, with the same effect on every request. */
const STABLE_EXTENSIONS = [
	createExtension("rules", "before_agent_start", ({ systemPromptOptions }) => {
		systemPromptOptions.sections.team = "Be brief.";
	}),
	createExtension("reader", "context", () => undefined),
	createExtension("logger", "context_with_system", () => undefined),
	createExtension("copier", "before_provider_request", async ({ payload }) => structuredClone(payload)),
];
const CLOCK_HANDLERS = {
	before_agent_start: ({ systemPrompt }) => ({ systemPrompt: `${systemPrompt}\n${getTime()}` }),
	context_with_system: ({ messages }) => {
		messages[0].sections.clock = getTime();
	},
	before_provider_request: ({ payload }) => {
		payload.messages[0].content += getTime();
	},
};

async function runPrompts(pi, promptCount) {
	for (let index = 0; index < promptCount; index++) await pi.run([], pi.requests.length ? "Go on." : LONG_PROMPT);
	return pi;
}
const getMisses = (pi) =>
	new ExtensionRuntime({}).syncSession(pi.session.extensionRunner.createContext()).missTracker.misses;
const getCauses = (pi) => getMisses(pi).map(({ cause, extension }) => [cause, extension?.match(/inline:(\w+)/)[1]]);
const getMissNotices = (pi) => pi.notices.filter((text) => text.includes("cache misses"));

describe.each(ORDERS)("an extension loaded %s this one", (order) => {
	test.each(Object.keys(CLOCK_HANDLERS))("is named if it changes the system prompt in %s", async (eventType) => {
		const clock = createExtension("clock", eventType, CLOCK_HANDLERS[eventType]);
		const suffix = createExtension(
			"suffix",
			eventType,
			({ systemPrompt }) => systemPrompt && { systemPrompt: `${systemPrompt}!` },
		);
		const pi = await RealPi.open({ extensions: arrangeExtensions(order, ...STABLE_EXTENSIONS, clock, suffix) });
		await runPrompts(pi, 3);
		await runPrompts(await pi.restart(), 3);
		expect(getCauses(pi)).toEqual(Array(5).fill(["system", "clock"]));
		expect(getMissNotices(pi)).toEqual([expect.stringMatching(/3 prompt cache misses \(.*\$0\.\d+ so far.*clock/)]);
		expect(JSON.stringify(pi.getEntries("custom"))).not.toContain("SECRET");
	});

	test("is named once its edits to an earlier message have been traced twice", async () => {
		const editor = createExtension("editor", "context", ({ messages }) => {
			messages[0].content[0].text += getTime();
		});
		const pi = await RealPi.open({ extensions: arrangeExtensions(order, editor, ...STABLE_EXTENSIONS) });
		await runPrompts(pi, 5);
		expect(getCauses(pi)).toEqual([undefined, undefined, "editor", "editor"].map((name) => ["message", name]));
		expect(getMisses(pi)[0].details).toEqual(["message 2 (user)"]);
	});
});

test("an unchanged prefix is the provider's miss, and hits add no records", async () => {
	const pi = await RealPi.open({
		extensions: [contextDiet, ...STABLE_EXTENSIONS],
		cacheSeconds: 60,
		model: { promptCache: { short: 300 } },
	});
	await runPrompts(pi, 3);
	expect(pi.getEntries("custom").filter(({ data }) => /prefix|compared/.test(data.type))).toHaveLength(1);
	await runPrompts(pi.pause(2), 1);
	// The payload before a restart is not available for comparison.
	await runPrompts(await pi.pause(2).restart(), 1);
	expect(getMisses(pi).map(({ cause }) => cause)).toEqual(["provider", "unknown"]);
});

test("a changed tool list names the tool and no extension, on its own branch only", async () => {
	const extensions = [contextDiet, createToolExtension("lookup", () => ""), ...STABLE_EXTENSIONS];
	const pi = await runPrompts(await RealPi.open({ extensions }), 2);
	const branchPoint = pi.store.getLeafId();
	pi.session.setActiveToolsByName(pi.session.getActiveToolNames().filter((name) => name !== "lookup"));
	await runPrompts(pi, 1);
	expect(getMisses(pi)).toEqual([
		expect.objectContaining({ cause: "tools", details: ["removed lookup"], extension: undefined }),
	]);
	await pi.session.navigateTree(branchPoint);
	expect(getMisses(await runPrompts(pi, 1))).toEqual([]);
});

test("a handler can unsubscribe while it is probed, and no probe remains", async () => {
	let callCount = 0;
	const subscribeOnce = (pi) => {
		const unsubscribe = pi.on("before_provider_request", () => {
			callCount++;
			unsubscribe();
		});
	};
	const pi = await runPrompts(await RealPi.open({ extensions: [subscribeOnce, contextDiet] }), 2);
	expect([callCount, pi.session.extensionRunner.extensions[0].handlers.get("before_provider_request")]).toEqual([
		1,
		[],
	]);
});

test.each(HOSTS)("on $name, a clock is named across processes", async (host) => {
	const scenario = await createScenario();
	const [clockFile, sessionFile] = ["clock.ts", "session.jsonl"].map((name) => join(scenario.cwd, name));
	writeFileSync(
		clockFile,
		`export default (pi) => pi.on("before_agent_start", (event) => ({ systemPrompt: event.systemPrompt + Date.now() }));`,
	);
	for (const prompt of [LONG_PROMPT, "Go on."])
		await runPi(host, scenario, ["-e", clockFile, ...WITH_EXTENSION, "--session", sessionFile, "-p", prompt]);
	const entries = readFileSync(sessionFile, "utf8")
		.trim()
		.split("\n")
		.map((line) => JSON.parse(line));
	const prefixes = entries.flatMap(({ data }) => (data?.type === "prefix" ? data : []));
	expect(findPrefixChange(...prefixes)).toMatchObject({ cause: "system", extension: "clock" });
});

test("a miss with a changed parameter is not attributed to the provider", async () => {
	const router = createExtension("router", "before_provider_request", ({ payload }) => ({
		...payload,
		prompt_cache_key: getTime(),
	}));
	const pi = await RealPi.open({
		extensions: [contextDiet, router],
		cacheSeconds: 60,
		model: { promptCache: { short: 300 } },
	});
	await runPrompts((await runPrompts(pi, 2)).pause(2), 1);
	expect(getMisses(pi)).toMatchObject([{ cause: "parameters", details: ["prompt_cache_key"] }]);
});

test("while the diet is off, the extension is named and nothing is written", async () => {
	const clock = createExtension("clock", "before_agent_start", CLOCK_HANDLERS.before_agent_start);
	const pi = await runPrompts(await RealPi.open({ extensions: [contextDiet, clock], config: { enabled: false } }), 5);
	expect(JSON.parse(await pi.command("cache --json")).byCause).toMatchObject([
		{ cause: "system", count: 4, extension: expect.stringContaining("clock") },
	]);
	expect([pi.getEntries("custom"), getMissNotices(pi)]).toEqual([[], []]);
});
