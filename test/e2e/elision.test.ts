import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Type } from "typebox";
import { getMessageText } from "../../examples/scripted-provider.ts";
import contextDiet from "../../index.ts";
import { generateTurns } from "../../scripts/generate-session.ts";
import { createTextBlock, findRecallPath, generateLog } from "../support/fake-pi.ts";
import {
	createReads,
	getRequestText,
	getStubs,
	getToolResults,
	hasPrefix,
	isDigest,
	RealPi,
} from "../support/real-pi.ts";

const everyFeature = { mode: "payback", compact: true, thinking: true, thinkingDrop: true, elideImages: true };

const createToolExtension = (output) => (pi) =>
	pi.registerTool({
		name: "fetch",
		label: "fetch",
		description: "Fetches",
		parameters: Type.Object({}),
		execute: async () => ({ content: [createTextBlock(output)] }),
	});

test("a session resumed after a pause sends stubs, extends that request, and recalls the original", async () => {
	const pi = await RealPi.open();
	const before = await pi.run(createReads(10));
	expect(getStubs(before)).toEqual([]);
	const file = readFileSync(pi.store.getSessionFile(), "utf8");

	await pi.pause().restart();
	const resumed = await pi.run();
	expect(getStubs(resumed)).toHaveLength(8);
	expect(resumed.tokens).toBeLessThan(0.6 * before.tokens);
	expect([resumed.tools, resumed.messages[0]]).toEqual([before.tools, before.messages[0]]);

	const later = await pi.run([
		{ calls: [["read", { path: findRecallPath(getStubs(resumed)[3]) }]] },
		...createReads(5),
	]);
	expect(hasPrefix(later, resumed)).toBe(true);
	expect(getToolResults(later)[10]).toBe(generateLog("f3"));
	expect(readFileSync(pi.store.getSessionFile(), "utf8")).toStartWith(file);

	pi.extensions = [];
	expect(getStubs(await (await pi.restart()).run())).toEqual([]);
});

test("the footer follows the branch", async () => {
	const pi = await RealPi.open();
	await pi.run(createReads(6));
	const before = pi.store.getLeafId();
	await pi.pause().run();
	await pi.session.navigateTree(before);
	expect(pi.footers.slice(-2)).toEqual([
		expect.stringMatching(/^🥗 saved \$.* cache expires in/),
		expect.stringMatching(/^🥗 nothing saved yet · cache expired/),
	]);
});

test("a change of tools after a pass is sent just as it is without the extension", async () => {
	const getSystemAfterChange = async (extensions) => {
		const pi = await RealPi.open({ extensions, model: { compat: { supportsMidConvoSystemMessages: true } } });
		await pi.run(createReads(5));
		await pi.pause().run();
		pi.session.setActiveToolsByName(["read", "bash"]);
		const { messages, tools } = await pi.run();
		return [tools, messages.map(({ role }) => role)];
	};
	expect(await getSystemAfterChange([contextDiet])).toEqual(await getSystemAfterChange([]));
});

test("a copied placeholder reaches neither a file nor a shell", async () => {
	const pi = await RealPi.open();
	await pi.run([{ calls: [["write", { path: "a.txt", content: generateLog("a") }]] }, ...createReads(3)]);
	const { messages } = await pi.pause().run();
	const { content } = JSON.parse(messages.find((message) => message.tool_calls).tool_calls[0].function.arguments);
	const after = await pi.run([
		{
			calls: [
				["write", { path: "a.txt", content }],
				["bash", { command: `echo '${content}' > b.txt` }],
			],
		},
	]);
	expect(getToolResults(after).slice(-2)).toEqual([
		expect.stringContaining("Blocked"),
		expect.stringContaining("Blocked"),
	]);
	expect(readFileSync(join(pi.scenario.cwd, "a.txt"), "utf8")).toBe(generateLog("a"));
	expect(existsSync(join(pi.scenario.cwd, "b.txt"))).toBe(false);
});

test.each(["before", "after"])(
	"with an extension that edits the context %s us, both edits are delivered",
	async (order) => {
		const prependReminder = (pi) =>
			pi.on("context", ({ messages }) => ({
				messages: [{ role: "user", content: "A reminder.", timestamp: 0 }, ...structuredClone(messages)],
			}));
		const pi = await RealPi.open({
			extensions: order === "before" ? [prependReminder, contextDiet] : [contextDiet, prependReminder],
		});
		await pi.run(createReads(6));
		const request = await pi.pause().run();
		expect([getMessageText(request.messages[1]), getStubs(request).length]).toEqual(["A reminder.", 4]);
	},
);

test("a UI that throws changes nothing", async () => {
	const pi = await RealPi.open({ config: { mode: "always", typo: 1 } });
	const throwError = () => JSON.parse("broken");
	await pi.session.bindExtensions({
		uiContext: { notify: throwError, setStatus: throwError, setWidget: throwError, custom: throwError },
	});
	expect(getStubs(await pi.run(createReads(6)))).toHaveLength(3);
	await pi.command("report");
});

test.each([
	[
		"50 MB result",
		["", ""].map(() => "a line of output, fifty characters with its end..\n".repeat(5e5)).join("middle\n"),
		{ offset: 5e5 + 1 },
	],
	["10 MB line", `${"x".repeat(5e6)}middle${"x".repeat(5e6)}`, { suffix: "_5000000" }],
])(
	"a %s is bounded at once and any part can be recalled, with every feature on",
	async (_name, output, { offset, suffix = "" }) => {
		// Beside a payload hook, text that no request has held may only be sent in its own message.
		const addPayloadHook = (api) => api.on("before_provider_request", () => {});
		const pi = await RealPi.open({
			config: everyFeature,
			extensions: [contextDiet, addPayloadHook, createToolExtension(output)],
		});
		const createRecall = (request) => ({
			calls: [["read", { path: findRecallPath(getToolResults(request).at(-1)) + suffix, offset }]],
		});
		await pi.run(createReads(3));
		const [paged, answer] = getToolResults(await pi.run([{ calls: [["fetch", {}]] }, createRecall])).slice(-2);
		const bounded = getToolResults(pi.requests.filter((request) => !isDigest(request)).at(-2)).at(-1);
		expect([bounded.length <= 50_000, bounded.includes("middle")]).toEqual([true, false]);
		expect([paged.length < 120_000, paged.includes("middle")]).toEqual([true, true]);
		expect(answer).toMatch(/old place.*(?:to continue|next part)\.\]$/s);
		expect(pi.getEntries("compaction")).toEqual([]);
		expect(await pi.command("compact")).toContain("1 output truncated");
	},
);

test("a session of 10,000 turns resumes, compacts, recalls and reports, with every feature on", async () => {
	const pi = await RealPi.open({ config: everyFeature });
	const turns = generateTurns(7, 60);
	for (let turn = 0; turn < 10_000; turn++) {
		for (const message of turns.next().value)
			pi.store.appendMessage(
				message.role === "assistant" ? { ...message, provider: "scripted", model: "model" } : message,
			);
	}
	const last = pi.getEntries("message").at(-1);
	const request = await (await pi.restart()).run([{ calls: [["read", { path: `context-diet:${last.id}` }]] }]);
	expect(getToolResults(request).at(-1)).toBe(last.message.content[0].text);
	expect(Math.max(...pi.requests.map(({ tokens }) => tokens))).toBeLessThan(200_000);
	expect(await pi.command("report")).toContain("10002 requests");
});

test("the report covers saved sessions, can be cancelled, and never enters the context", async () => {
	const pi = await RealPi.open();
	await pi.run(createReads(6));
	expect(await pi.command("report")).toContain("7 requests in 1 session");
	expect(await pi.command("report all")).toContain("7 requests in 1 session");
	expect(await pi.command("report --until 5 Jan 2020 all --by model")).toContain("in that period");
	expect(getRequestText(await pi.run())).not.toContain("requests in 1 session");

	const pressEscape = async (factory) => {
		const loader = factory({ requestRender() {} }, { fg: (_color, value) => value }, undefined, () => loader.dispose());
		loader.handleInput("\x1b");
	};
	await pi.session.bindExtensions({ uiContext: { ...pi.ui, custom: pressEscape } });
	expect(await pi.command("report")).toBe("The report was cancelled.");
});
