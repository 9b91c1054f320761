import { expect, test } from "bun:test";
import { acceptDigest, getNextDigestCall } from "../../src/thinking/digest.ts";
import { findBlocksToDigest } from "../../src/thinking/thinking-policies.ts";
import {
	createFakePi,
	createPlainThinking,
	createSignedThinking,
	createTextBlock,
	generateLog,
} from "../support/fake-pi.ts";
import { deepseek, local, unknown } from "../support/models.ts";

const settings = { thinking: true, thinkingKeep: 2 };
const createLongThinking = (name) => [createPlainThinking(generateLog(`pondering ${name}`))];

const planDigestCall = (pi, hasPrefix = true) => getNextDigestCall(pi.createContext(), hasPrefix);

test("only old, long, plain blocks are digested", () => {
	const findNextBlocks = (turns, blocks) =>
		findBlocksToDigest(createFakePi(settings, { model: deepseek }).work(turns, blocks).createContext())[0];
	expect(findNextBlocks(3, createLongThinking).content.thinking).toStartWith("pondering job0");
	expect(findNextBlocks(2, createLongThinking)).toBeUndefined();
	expect(findNextBlocks(9, () => [createPlainThinking("Brief.")])).toBeUndefined();
	expect(findNextBlocks(9, (name) => [createSignedThinking(generateLog(name))])).toBeUndefined();
});

test("the call goes over the warm prefix where reading it is cheaper than sending the block", () => {
	const pi = createFakePi(settings, { model: deepseek }).work(8, createLongThinking);
	expect(planDigestCall(pi)).toMatchObject({ usesCachedPrefix: true, prompt: expect.not.stringContaining("line 50") });
	expect(planDigestCall(pi, false).usesCachedPrefix).toBe(false);
	expect(planDigestCall(pi.pause(24 * 60)).usesCachedPrefix).toBe(false);
});

test("otherwise the block goes alone with its task", () => {
	const call = planDigestCall(createFakePi(settings, { model: unknown }).work(8, createLongThinking).reply());
	expect(call).toMatchObject({
		usesCachedPrefix: false,
		prompt: expect.stringMatching(/Fix the build.*pondering job0 line 50/s),
	});
});

test("a local server is only ever asked over the prefix", () => {
	const pi = createFakePi(settings, { model: local }).work(8, createLongThinking);
	expect(planDigestCall(pi).usesCachedPrefix).toBe(true);
	expect(planDigestCall(pi, false)).toBeUndefined();
	expect(planDigestCall(Object.assign(pi, { model: { ...local, contextWindow: 12_000 } }))).toBeUndefined();
});

test.each([
	["Sure. <digest> Use a map. </digest>", "stop", "Use a map."],
	["Use a map.", "stop", null],
	["<digest></digest>", "stop", null],
	["<digest>Use a", "stop", null],
	["<digest>Use a map.</digest>", "length", null],
	[`<digest>${"x".repeat(96)}</digest>`, "stop", null],
])("the reply %j ending in %s gives %p", (reply, stopReason, digest) => {
	expect(acceptDigest({ content: [createTextBlock(reply)], stopReason }, { chars: 100 }, 0.95)).toBe(digest);
});
