// Nothing is sent at a new position unless the provider has had it, or it meets other extensions' hooks on the way.
import { describe, expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import contextDiet from "../../index.ts";
import { findRecallPath, generateLog, isStub } from "../support/fake-pi.ts";
import {
	arrangeExtensions,
	createToolExtension,
	KEY_BLOCK,
	ORDERS,
	PASSWORD,
	redact,
} from "../support/other-extensions.ts";
import {
	createReads,
	getRequestText,
	getStubs,
	getToolResults,
	hasPrefix,
	isDigest,
	isSummary,
	RealPi,
} from "../support/real-pi.ts";
import { waitUntil } from "../support/scratch.ts";

const small = { window: 40_000, settings: { compaction: { keepRecentTokens: 1000, reserveTokens: 4000 } } };
const createCall = (name, input = {}) => ({ calls: [[name, input]] });
const containsSecret = (request) => JSON.stringify(request.messages).includes("SECRET");
const recallFirst = (request) => createCall("read", { path: findRecallPath(getStubs(request)[0]) });
const reopenSession = (pi, extensions) => Object.assign(pi, { extensions }).restart();

const redactContext = (pi) => pi.on("context", ({ messages }) => ({ messages: redact(messages) }));
const copyPayload = (pi) => pi.on("before_provider_request", ({ payload }) => structuredClone(payload));

/** Each hides what a call with `.env` in it returned, and knows nothing of the content. */
const BY_PATH = {
	"a copy of the payload": (pi) =>
		pi.on("before_provider_request", ({ payload }) => {
			const calls = payload.messages.flatMap(({ tool_calls = [] }) => tool_calls);
			const ids = calls.filter((each) => each.function.arguments.includes(".env")).map(({ id }) => id);
			const maskMessage = (message) => (ids.includes(message.tool_call_id) ? { ...message, content: "***" } : message);
			return { ...payload, messages: payload.messages.map(maskMessage) };
		}),
	context_with_system: (pi) =>
		pi.on("context_with_system", ({ messages }) => {
			const calls = messages.flatMap(({ content }) => content ?? []);
			const ids = calls.filter((each) => JSON.stringify(each.arguments ?? "").includes(".env")).map(({ id }) => id);
			for (const message of messages) {
				if (ids.includes(message.toolCallId)) message.content = [{ type: "text", text: "***" }];
			}
		}),
};

describe.each(ORDERS)("the facts meet a context redactor loaded %s us", (order) => {
	const prompt = `Log in with ${PASSWORD} and fix it.`;

	test("when a session from before the diet is compacted first", async () => {
		const pi = await RealPi.open({ ...small, extensions: [redactContext] });
		await pi.run(createReads(6), prompt);
		await (await reopenSession(pi, arrangeExtensions(order, redactContext))).session.compact();
		const request = await pi.run();
		expect([getRequestText(request).includes("Log in with *** and"), containsSecret(request)]).toEqual([true, false]);
	});

	test("when it is added after the compaction", async () => {
		const pi = await RealPi.open(small);
		await pi.run(createReads(6), prompt);
		await pi.session.compact();
		expect(containsSecret(await pi.run())).toBe(true);
		const request = await (await reopenSession(pi, arrangeExtensions(order, redactContext))).run();
		expect([getRequestText(request).match(/Log in with \*\*\* and/g).length, containsSecret(request)]).toEqual([
			1,
			false,
		]);
	});

	test("when format 2 stored them", async () => {
		const pi = await RealPi.open(small);
		await pi.run(createReads(6), prompt);
		await pi.session.compact();
		const file = pi.store.getSessionFile();
		writeFileSync(file, readFileSync(file, "utf8").replace('"needsMessage":true,', "").replaceAll('"v":3', '"v":2'));
		const request = await (await reopenSession(pi, arrangeExtensions(order, redactContext))).run();
		expect([getRequestText(request).includes("Log in with *** and"), containsSecret(request)]).toEqual([true, false]);
	});

	test("when pi compacts in the middle of a run, which takes no turn more and keeps its prefix", async () => {
		const config = { neverElide: ["read"] };
		const pi = await RealPi.open({ ...small, config, extensions: arrangeExtensions(order, redactContext) });
		await pi.run([], prompt);
		await pi.run(createReads(60), "Port the parser.");
		const turns = pi.requests.filter((request) => !isSummary(request));
		const after = turns.filter((request) => getRequestText(request).includes("A summary."));
		expect([turns.length, turns.some(containsSecret), hasPrefix(after.at(-1), after[0])]).toEqual([62, false, true]);
		expect(getRequestText(after[0])).toMatch(/A summary.*Port the parser.*<\/summary>/s);
	});
});

test("a compaction at the end of a run leaves the answer as the last message", async () => {
	const pi = await RealPi.open({ ...small, config: { neverElide: ["read"] } });
	await pi.run([...createReads(6), { text: "word ".repeat(25_000) }], "Port the parser.");
	expect([pi.getEntries("compaction").length, pi.session.messages.at(-1).role]).toEqual([1, "assistant"]);
});

describe.each(Object.keys(BY_PATH))("beside a redactor after us that hides .env in %s", (hook) => {
	const config = { stubTailLines: 3 };

	test.each([
		["read", { path: ".env" }],
		["bash", { command: "env | true; sort .env" }],
	])("neither the stub of a %s nor its recall sends it, on a resumed session", async (name, input) => {
		const pi = await RealPi.open({ config, extensions: [BY_PATH[hook]] });
		writeFileSync(join(pi.scenario.cwd, ".env"), generateLog("SECRET"));
		await pi.run([createCall(name, input), ...createReads(5)]);
		const { id } = pi.getEntries("message").find(({ message }) => message.role === "toolResult");
		await reopenSession(pi.pause(), [contextDiet, BY_PATH[hook]]);
		expect(getStubs(await pi.run([createCall("read", { path: `context-diet:${id}` })])).length).toBeGreaterThan(2);
		await pi.session.compact().catch(() => {});
		await pi.run([createCall("read", { path: `context-diet:${id}` })]);
		expect(pi.requests.filter((request) => !isSummary(request)).some(containsSecret)).toBe(false);
	});
});

test("beside a hook that only copies the payload, output is elided and recalled as usual", async () => {
	const pi = await RealPi.open({ extensions: [contextDiet, copyPayload] });
	await pi.run(createReads(6));
	const results = getToolResults(await pi.pause().run([recallFirst]));
	expect([isStub(results[0]), results[6]]).toEqual([true, generateLog("f0")]);
});

test("a search does not send a result that a redactor masks behind async hooks that return the payload", async () => {
	const forwardPayload = (api) => api.on("before_provider_request", async ({ payload }) => payload);
	const pi = await RealPi.open({
		extensions: [contextDiet, forwardPayload, forwardPayload, BY_PATH["a copy of the payload"]],
	});
	writeFileSync(join(pi.scenario.cwd, ".env"), `password=SECRET\n${generateLog("env")}`);
	await pi.run([createCall("read", { path: ".env" }), ...createReads(4)]);
	await pi.pause().run([createCall("read", { path: "context-diet:?password" })]);
	expect(pi.requests.some(containsSecret)).toBe(false);
});

describe.each([
	["no other extension", []],
	["a context hook", [redactContext]],
])("on a session from before the diet, with %s,", (_name, others) => {
	async function resumeSession() {
		const pi = await RealPi.open({ extensions: [] });
		writeFileSync(join(pi.scenario.cwd, "f0.txt"), `See parseConfig.\n${generateLog("f0")}`);
		await pi.run([createCall("bash", { command: "sort -s -k9 f0.txt" }), ...createReads(6)]);
		return reopenSession(pi.pause(), [contextDiet, ...others]);
	}

	test("the first stubs list symbols", async () => {
		expect(getStubs(await (await resumeSession()).run()).join()).toContain("names parseConfig");
	});

	test("a search finds elided text", async () => {
		const request = await (await resumeSession()).run([createCall("read", { path: "context-diet:?parseConfig" })]);
		expect(getToolResults(request).at(-1)).toContain("1: See parseConfig.");
	});

	test("a recall keeps the cached prefix", async () => {
		const pi = await resumeSession();
		const request = await pi.run([recallFirst]);
		expect([getToolResults(request).at(-1), hasPrefix(request, pi.requests.at(-2))]).toEqual([
			expect.stringContaining(generateLog("f0")),
			true,
		]);
	});
});

test("output that no final payload has been seen to hold comes back at its original position, to stay", async () => {
	const pi = await RealPi.open({ extensions: [] });
	await pi.run(createReads(6));
	await reopenSession(pi, [contextDiet, copyPayload]);
	const recalled = getToolResults(await pi.pause().run([recallFirst, ...createReads(4)]));
	expect([recalled[0], recalled[6]]).toEqual([generateLog("f0"), expect.stringContaining("old place")]);
	const later = await (await pi.pause().restart()).run();
	expect([getToolResults(later)[0], getStubs(later).length > 5]).toEqual([generateLog("f0"), true]);
});

test("a session from before the diet is elided at once, and what it still sends whole can later be recalled", async () => {
	const pi = await RealPi.open({ extensions: [] });
	await pi.run(createReads(6));
	expect(getStubs(await (await reopenSession(pi.pause(), [contextDiet])).run())).toHaveLength(4);
	await (await pi.restart()).run(createReads(4));
	const recallFifth = (request) => createCall("read", { path: findRecallPath(getStubs(request)[4]) });
	expect(getToolResults(await pi.pause().run([recallFifth])).at(-1)).toBe(generateLog("f4"));
});

test("what one provider has had is not recalled to another past a redactor that works only there", async () => {
	const redactConditionally = (api) =>
		BY_PATH.context_with_system({
			on: (name, hide) => api.on(name, (event, ctx) => ctx.model.provider === "cloud" && hide(event)),
		});
	const pi = await RealPi.open({ extensions: [contextDiet, redactConditionally] });
	await pi.addProvider("cloud");
	writeFileSync(join(pi.scenario.cwd, ".env"), generateLog("SECRET"));
	await (await pi.restart()).run([createCall("read", { path: ".env" }), ...createReads(4)]);
	const path = findRecallPath(getStubs(await pi.pause().run())[0]);
	await pi.selectProvider("cloud");
	expect(containsSecret(await pi.run([createCall("read", { path })]))).toBe(false);
});

test("a page from the middle of an enormous result meets a redactor of that tool's output, with whole key blocks", async () => {
	const redactFetchResults = (api) =>
		api.on("context_with_system", ({ messages }) => ({
			messages: messages.map((message) => (message.toolName === "fetch" ? redact(message) : message)),
		}));
	const fetch = createToolExtension(
		"fetch",
		() => `${generateLog("top", 3000)}\n${KEY_BLOCK}\n${generateLog("end", 3000)}`,
	);
	const pi = await RealPi.open({ extensions: [contextDiet, redactFetchResults, fetch] });
	const recallPage = (offset, limit) => (request) =>
		createCall("read", { path: findRecallPath(getToolResults(request)[0]), offset, limit });
	const [sent] = getToolResults(await pi.run([createCall("fetch"), recallPage(3003, 9), recallPage(2000, 2)]));
	expect(sent).toMatch(/top line 1999 .*\n\*\*\*\nend line 0 /s);
	expect(pi.requests.some(containsSecret)).toBe(false);
});

test("a digest sends neither the prefix nor a prompt past a redactor that copies the payload", async () => {
	const redactPayload = (api) => api.on("before_provider_request", ({ payload }) => redact(payload));
	const config = { thinking: true, thinkingKeep: 0 };
	const pi = await RealPi.open({ config, model: { reasoning: true }, extensions: [contextDiet, redactPayload] });
	await pi.run(createReads(3, { thinking: generateLog("hmm", 400) }), `Use ${PASSWORD}.`);
	await waitUntil(() => pi.requests.filter(isDigest).length >= 3);
	expect(pi.requests.some(containsSecret)).toBe(false);
});
