// Payloads are made by pi's own adapters, from the requests of a fake session.
import { describe, expect, test } from "bun:test";
import { streamSimple } from "@earendil-works/pi-ai/compat";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import { createFakePi, generateLog } from "../support/fake-pi.ts";
import {
	azureGpt,
	BEDROCK_ENV,
	bedrockClaude,
	claude,
	deepseek,
	gpt,
	openRouterClaude,
	openRouterGpt,
} from "../support/models.ts";

const breakpointGpt = { ...gpt, compat: { supportsExplicitPromptCacheMode: true } };
const tools = [{ name: "bash", description: "Runs", parameters: { type: "object", properties: {} } }];

/** The next request's payload before and after our hook. `earlierHook` simulates a hook before ours. */
async function buildPayload(pi, { earlierHook = () => {}, ...options } = {}) {
	let payload = {};
	const onPayload = (created) => {
		payload = created;
		throw new Error("Not sent.");
	};
	const context = { systemPrompt: "Be brief.", tools, messages: convertToLlm(pi.request()) };
	await streamSimple(pi.model, context, { apiKey: "none", env: BEDROCK_ENV, onPayload, ...options }).result();
	earlierHook(payload);
	const before = structuredClone(payload);
	pi.emit("before_provider_request", { payload });
	return { before, payload };
}

const getPayloadBlocks = ({ messages }) => messages.flatMap(({ content }) => content);
const hasBreakpoint = (block) => Boolean(block?.cache_control ?? block?.prompt_cache_breakpoint ?? block?.cachePoint);
/** The ids of the results that have a breakpoint, in any payload format. */
const getBreakpointResults = ({ input, messages }) =>
	(input ?? messages).flatMap(({ call_id, tool_call_id, output, content = output }) => {
		if (!Array.isArray(content)) return [];
		const getResultId = (index) =>
			call_id ?? tool_call_id ?? content[index].tool_use_id ?? content[index - 1]?.toolResult?.toolUseId;
		return content.flatMap((block, index) => (hasBreakpoint(block) && getResultId(index)) || []);
	});
/** The TTL of each of Claude's breakpoints, or "5m" for the default. */
const getTtls = (payload) =>
	[...JSON.stringify(payload).matchAll(/"(?:cache_control|cachePoint)":(\{.*?\})/g)].map(
		([, breakpoint]) => JSON.parse(breakpoint).ttl ?? "5m",
	);
const countBreakpoints = (payload) => getTtls(payload).length;
const CLAUDE_ROUTES = [claude, bedrockClaude, openRouterClaude];
const GPT_ROUTES = [breakpointGpt, azureGpt, openRouterGpt];
const createColdSession = (model, config) => createFakePi(config, { model }).work(9).pause(2000).user();

/** A session about to make its second pass, on a warm cache. */
async function createWarmSession(model) {
	const pi = createColdSession(model);
	await buildPayload(pi);
	await pi.reply().work(30).command("now");
	return pi;
}

describe.each([...CLAUDE_ROUTES, ...GPT_ROUTES])("on $id", (model) => {
	test("a pass sets a breakpoint after the settled history, and later requests keep that only on GPT", async () => {
		const pi = createColdSession(model);
		expect(getBreakpointResults((await buildPayload(pi)).payload)).toEqual(["call-5"]);
		const { payload } = await buildPayload(pi.reply().user());
		expect(getBreakpointResults(payload)).toEqual(CLAUDE_ROUTES.includes(model) ? [] : ["call-5"]);
	});

	test("the next pass sets one breakpoint to read that prefix, and one after its own", async () => {
		const { payload } = await buildPayload(await createWarmSession(model));
		expect(getBreakpointResults(payload).slice(0, 2)).toEqual(["call-5", "call-35"]);
		expect(countBreakpoints(payload)).toBeLessThanOrEqual(4);
	});

	const getLogs = ({ payload }) =>
		(payload.input ?? payload.messages).filter((message) => JSON.stringify(message).includes("[Log of "));

	test("a fold sets a breakpoint after its log, so that the next one need not write that again", async () => {
		const pi = createFakePi({ mode: "cold" }, { model }).work(40).configure({}).pause(2000).user();
		const { payload } = await buildPayload(pi);
		expect(JSON.stringify(getLogs({ payload })[0])).toMatch(/cache_control|cachePoint|prompt_cache_breakpoint/);
	});

	test("a second fold reads from the end of the first one's log, which stays a message of its own", async () => {
		const pi = createFakePi({ mode: "cold" }, { model }).work(40).configure({}).pause(2000).user();
		const [first] = getLogs(await buildPayload(pi));
		await pi.configure({ mode: "cold" }).reply().work(30).configure({}).command("now");
		const logs = getLogs(await buildPayload(pi));
		expect([logs[0], logs.length > 1]).toEqual([first, true]);
	});

	test("an estimate is the same after a restart", async () => {
		const pi = createFakePi({ keepTurns: 99 }, { model }).work(50);
		await buildPayload(pi);
		const { id } = pi.createContext().session.transcript.parts.at(-25);
		pi.emit("agent_end");
		const leaf = pi.store.getLeafId();
		const quoted = await pi.command(`drop ${id}`);
		pi.store.createBranchedSession(leaf);
		expect([await pi.restart().command(`drop ${id}`), quoted]).toEqual([quoted, expect.stringContaining("$0.")]);
	});

	test("cacheMarkers false adds none", async () => {
		const { before, payload } = await buildPayload(createColdSession(model, { cacheMarkers: false }));
		expect(payload).toEqual(before);
	});
});

test.each(GPT_ROUTES)(
	"on $id every breakpoint stays where it was set, past three and after a restart",
	async (model) => {
		const pi = createColdSession(model);
		let withBreakpoints = [];
		for (let pass = 0; pass < 5; pass++) {
			const now = getBreakpointResults((await buildPayload(pi)).payload);
			expect([now.slice(0, withBreakpoints.length), now.length]).toEqual([withBreakpoints, pass + 1]);
			withBreakpoints = now;
			pi.reply().work(5).restart().pause(2000).user();
		}
	},
);

test("on OpenAI the result of a codemode script can take a breakpoint", async () => {
	const earlierHook = ({ input }) => {
		for (const part of input) if (part.output) part.type = "custom_tool_call_output";
	};
	expect(getBreakpointResults((await buildPayload(createColdSession(breakpointGpt), { earlierHook })).payload)).toEqual(
		["call-5"],
	);
});

/** Simulates requests that end in these errors, or succeed, and returns for each whether it had a breakpoint and was resent. */
async function simulateRequests(pi, errors) {
	const seen = [];
	for (const errorMessage of errors) {
		const { payload } = await buildPayload(pi);
		const failure = { stopReason: "error", errorMessage, usage: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } };
		if (errorMessage) pi.answer([], failure);
		else pi.answer();
		const isResent = pi.emit("agent_before_settle", {
			outcome: errorMessage ? "error" : "completed",
			entries: [],
		})?.continue;
		seen.push(`${getBreakpointResults(payload).length > 0 ? "breakpoint" : "plain"}${isResent ? ", resent" : ""}`);
		if (!errorMessage) pi.work(4).pause(600).user();
	}
	return seen;
}

test.each([
	[["400 unknown field", "", ""], ["breakpoint, resent", "plain", "plain"], 1],
	[
		["400 credit is too low", "400 credit is too low", "", ""],
		["breakpoint, resent", "plain", "plain", "breakpoint"],
		0,
	],
	[
		["429 limit of 400,000 tokens", "", "", "401 invalid key", ""],
		["breakpoint, resent", "plain", "breakpoint", "breakpoint, resent", "plain"],
		0,
	],
	[["500 oops", "", "500 oops", "", ""], ["breakpoint, resent", "plain", "breakpoint, resent", "plain", "plain"], 1],
	[["400 prompt is too long", ""], ["breakpoint", "breakpoint"], 0],
	[["400 prompt token count of 140000 exceeds the limit of 128000", ""], ["breakpoint", "breakpoint"], 0],
])("after the errors %j the requests are %j", async (errors, expected, notices) => {
	const pi = createColdSession(claude);
	expect([await simulateRequests(pi, errors), pi.notices.length]).toEqual([expected, notices]);
	expect(await simulateRequests(pi.restart(), [""])).toEqual([notices ? "plain" : "breakpoint"]);
});

test("another extension's breakpoints stay, and ours take the remaining capacity", async () => {
	const earlierHook = (payload) => {
		for (const block of getPayloadBlocks(payload).filter(({ id }) => id === "call-1" || id === "call-2"))
			block.cache_control = { type: "ephemeral" };
		delete payload.tools[0].cache_control;
	};
	const { before, payload } = await buildPayload(await createWarmSession(claude), { earlierHook });
	expect([countBreakpoints(before), payload]).toEqual([4, before]);
});

test.each([
	[1, ["call-5"]],
	[2, []],
])("on Bedrock, %d breakpoints of another extension leave capacity for %j", async (count, expected) => {
	const earlierHook = ({ messages }) => {
		for (const { content } of messages.filter(({ role }) => role === "assistant").slice(0, count))
			content.push({ cachePoint: { type: "default" } });
	};
	const { payload } = await buildPayload(await createWarmSession(bedrockClaude), { earlierHook });
	expect([getBreakpointResults(payload).slice(0, -1), countBreakpoints(payload)]).toEqual([expected, 4]);
});

test.each(CLAUDE_ROUTES)("on $id with long retention ours have pi's TTL, as Claude's order requires", async (model) => {
	const { payload } = await buildPayload(await createWarmSession(model), { cacheRetention: "long" });
	expect(getTtls(payload)).toEqual(["1h", "1h", "1h", "1h"]);
});

test.each([
	[breakpointGpt, []],
	[openRouterGpt, ["call-5"]],
])("with a sign-in, $id has breakpoints at %j", async (model, expected) => {
	const pi = Object.assign(createColdSession(model), { isSignedIn: true }).restart();
	expect(getBreakpointResults((await buildPayload(pi)).payload)).toEqual(expected);
});

test.each(["fc_1", `fc_${"0".repeat(60)}`])(
	"in Chat Completions, a result from the Responses API with the item id %s can take a breakpoint",
	async (itemId) => {
		const pi = createFakePi({}, { model: gpt });
		for (let turn = 0; turn < 9; turn++)
			pi.calls([
				{ tool: "read", input: { path: `f${turn}` }, output: generateLog(`f${turn}`), id: `call_${turn}|${itemId}` },
			]);
		pi.model = openRouterGpt;
		const { payload } = await buildPayload(pi.pause(2000).user());
		expect(getBreakpointResults(payload)).toEqual([expect.stringMatching(/^call_5_/)]);
	},
);

test.each([
	[gpt, {}],
	[deepseek, {}],
	[{ ...azureGpt, id: "gpt-5.4" }, {}],
	[{ ...openRouterGpt, id: "openai/gpt-chat-latest", cost: gpt.cost }, {}],
	[{ ...openRouterGpt, provider: "acme" }, {}],
	...CLAUDE_ROUTES.map((model) => [model, { cacheRetention: "none" }]),
])("a route that is not known to take breakpoints gets none (%#)", async (model, options) => {
	const { before, payload } = await buildPayload(createColdSession(model), options);
	expect(payload).toEqual(before);
});

describe("the price of an edit", () => {
	/** The tokens that dropping a result would write again. */
	const getRewrittenTokens = async (pi, id) => {
		const before = pi.store.getLeafId();
		await pi.command(`drop ${id}`);
		await buildPayload(pi);
		const { quote: estimate } = pi.getPasses().at(-1);
		pi.store.branch(before);
		return estimate.rewritten;
	};
	const getResultId = (pi, turnsAgo) =>
		pi.store
			.getBranch()
			.filter(({ message }) => message?.role === "toolResult")
			.at(-turnsAgo).id;
	const createLongSession = async (model, config) => {
		const pi = createFakePi({ keepTurns: 99, ...config }, { model }).work(50);
		await buildPayload(pi);
		return pi;
	};

	test.each([
		[claude, 9],
		[breakpointGpt, 19],
	])(
		"on $id is that of what follows it within the lookback, and past that only with a breakpoint",
		async (model, turns) => {
			const [withBreakpoints, plain] = [
				await createLongSession(model),
				await createLongSession(model, { cacheMarkers: false }),
			];
			expect(await getRewrittenTokens(plain, getResultId(plain, turns - 1))).toBeWithin(600 * (turns - 3), 800 * turns);
			expect(await getRewrittenTokens(plain, getResultId(plain, turns + 1))).toBeGreaterThan(700 * 45);
			expect(await getRewrittenTokens(withBreakpoints, getResultId(withBreakpoints, turns + 1))).toBeLessThan(
				800 * (turns + 1),
			);
		},
	);

	test.each([
		[1, true],
		[2, false],
	])(
		"after %d passes that did not read the prefix before a breakpoint relies on breakpoints: %p",
		async (passes, counts) => {
			const pi = await createLongSession(claude);
			// The fake provider reads no message after an edit, with or without a breakpoint.
			for (let pass = 0; pass < passes; pass++) {
				await pi.command(`drop ${getResultId(pi, 12 - pass)}`);
				await buildPayload(pi);
				pi.reply().user().work(14);
			}
			expect((await getRewrittenTokens(pi, getResultId(pi, 12))) < 800 * 13).toBe(counts);
		},
	);
});

test("a breakpoint follows the last of a turn's results, and never a prompt", async () => {
	const calls = ["a", "b"].map((id) => ({
		tool: "read",
		input: { path: id },
		output: id === "a" ? "ok" : generateLog(id),
		id,
	}));
	const pi = createFakePi().work(4).chat(3).calls(calls).pause(2000).user();
	expect(getBreakpointResults((await buildPayload(pi)).payload)).toEqual(["call-3"]);
});

test("a pass keeps the cache's entries before it, so that a later one before those can still be read", async () => {
	const pi = createFakePi({ keepTurns: 99 }).work(40);
	const ids = pi.store.getBranch().flatMap(({ id, message }) => (message?.role === "toolResult" ? id : []));
	await pi.command(`drop ${ids[30]}`);
	const prompt = pi.createContext().session.lastRequest.tokens.prompt;
	await buildPayload(pi);
	pi.reply([{ type: "text", text: "Done." }], {
		usage: { cacheRead: Math.round(0.75 * prompt), cacheWrite: Math.round(0.25 * prompt) },
	});
	await pi.user().command(`drop ${ids[20]}`);
	expect(getBreakpointResults((await buildPayload(pi)).payload)[0]).toBe("call-19");
});

test("a pass ends the cache entries past its first edit, however much its request then reads", async () => {
	const pi = createFakePi().work(12);
	await pi.command("now");
	pi.reply(undefined, { usage: { cacheRead: 100_000 } });
	const { session, profile } = pi.createContext();
	const firstEdited = session.transcript.findMessage(pi.getPasses()[0].edits[0].id).index;
	expect(session.cache.findCacheEntry(profile, session.transcript.lastReplyIndex - 1)).toBeLessThanOrEqual(firstEdited);
});
