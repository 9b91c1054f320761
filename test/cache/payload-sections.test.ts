import { expect, test } from "bun:test";
import { findChangedParameters, findMessageChange, splitPayload } from "../../src/cache/payload-sections.ts";
import { createFingerprints, findPrefixChange, findResponsibleExtension } from "../../src/cache/prefix-fingerprint.ts";

const cache_control = { type: "ephemeral" };
const cachePoint = { cachePoint: { type: "default" } };
const PAYLOAD_BUILDERS = {
	anthropic: (text, names) => ({
		system: [{ type: "text", text, cache_control }],
		tools: [...names.map((name) => ({ name })), { name: `deferred ${text}`, defer_loading: true }],
		messages: [],
	}),
	completions: (content, names) => ({
		tools: names.map((name) => ({ type: "function", function: { name } })),
		messages: [{ role: "developer", content }],
	}),
	responses: (instructions, names) => ({ instructions, tools: names.map((name) => ({ name })), input: [] }),
	google: (systemInstruction, names) => ({
		config: { systemInstruction, tools: [{ functionDeclarations: names.map((name) => ({ name })) }] },
		contents: [],
	}),
	bedrock: (text, names) => ({
		system: [{ text }, cachePoint],
		toolConfig: { tools: [...names.map((name) => ({ toolSpec: { name } })), cachePoint] },
		messages: [],
	}),
};
const createPrefix = (payload) => ({ ...createFingerprints(splitPayload(payload), undefined), hooks: [] });

test.each(Object.keys(PAYLOAD_BUILDERS))("names the changed sections and tools of a payload for %s", (api) => {
	const [original, ...variants] = [
		["Base\n<clock>\n1\n</clock>", ["read", "bash"]],
		["Base\n<clock>\n1\n</clock>", ["read", "bash"]],
		["Base\n<clock>\n2\n</clock>", ["read", "bash"]],
		["Base\n<clock>\n1\n</clock>12:00", ["read", "bash"]],
		["Other", ["read", "bash"]],
		["Other", ["read", "grep"]],
		["Other", ["bash", "read"]],
	].map((args) => createPrefix(PAYLOAD_BUILDERS[api](...args)));
	expect(variants.map((variant) => findPrefixChange(original, variant))).toEqual([
		undefined,
		{ cause: "system", details: ["changed <clock>"] },
		{ cause: "system", details: ["changed untagged text"] },
		{ cause: "system", details: ["removed <clock>", "changed untagged text"] },
		{ cause: "tools", details: ["removed bash", "added grep"] },
		{ cause: "tools", details: ["changed order or spacing"] },
	]);
});

test("a payload without a message list is not split", () => {
	expect([null, "text", { body: [] }].map(splitPayload)).toEqual([undefined, undefined, undefined]);
});

test("a moved breakpoint is not a change, but edited or removed content is", () => {
	const previous = [
		{ role: "user", content: [{ type: "text", text: "a", cache_control }] },
		{ type: "reasoning", id: "b" },
	];
	const first = { role: "user", content: "a" };
	expect(findMessageChange(previous, [first, previous[1], first])).toBeUndefined();
	expect(findMessageChange(previous, [{ ...first, content: "b" }])).toEqual({ index: 0, role: "user" });
	expect(findMessageChange(previous, [first])).toEqual({ index: 1, role: "reasoning" });
});

test("the output limit is not a changed parameter", () => {
	const [previous, current] = [{ max_tokens: 1 }, { max_tokens: 2, tool_choice: "any" }].map((fields) =>
		splitPayload({ messages: [], ...fields }),
	);
	expect(findChangedParameters(previous, current)).toEqual(["tool_choice"]);
});

test.each([
	["the origin of the difference, not a later handler", "a:0:1 b:1:2", "a:0:3 b:3:4", "a"],
	["none if the first input differs", "a:0:1", "a:2:3", undefined],
	["none if a later handler removes the difference", "a:0:1 b:1:2", "a:0:3 b:3:2", undefined],
	["none if the extensions differ", "a:0:1", "b:0:2", undefined],
	["none if an extension was added", "a:0:1", "a:0:2 b:2:3", undefined],
])("the responsible extension is %s", (_name, previous, current, expected) => {
	const parseStage = (text) =>
		text.split(" ").map((step) => {
			const [extension, input, output] = step.split(":");
			return { extension, input, output };
		});
	expect(findResponsibleExtension([parseStage(previous)], [parseStage(current)], Object.is)).toBe(expected);
});
