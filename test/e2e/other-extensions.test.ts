import { describe, expect, test } from "bun:test";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCodemodeExtension } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import contextDiet from "../../index.ts";
import { findRecallPath, generateLog } from "../support/fake-pi.ts";
import {
	arrangeExtensions,
	createToolExtension,
	KEY_BLOCK,
	ORDERS,
	PASSWORD,
	REDACTORS,
	registerSummarizer,
	restrictReads,
	TOKEN,
} from "../support/other-extensions.ts";
import {
	createReads,
	getRequestText,
	getStubs,
	getToolResults,
	isDigest,
	isSummary,
	RealPi,
} from "../support/real-pi.ts";
import { waitUntil } from "../support/scratch.ts";

const small = { window: 40_000, settings: { compaction: { keepRecentTokens: 1000, reserveTokens: 4000 } } };
const createCall = (name, input = {}) => ({ calls: [[name, input]] });
const countLeaks = (pi) => pi.requests.filter((request) => JSON.stringify(request.messages).includes("SECRET")).length;
const hooksAndOrders = Object.keys(REDACTORS).flatMap((hook) => ORDERS.map((order) => [hook, order]));

describe.each(hooksAndOrders)("a redactor on %s, loaded %s us, loses nothing", (hook, order) => {
	const openPi = (options, ...others) =>
		RealPi.open({ ...options, extensions: arrangeExtensions(order, REDACTORS[hook], ...others) });

	test("through a stub", async () => {
		const pi = await openPi();
		writeFileSync(join(pi.scenario.cwd, "out.log"), `${generateLog("build")}\nerror: ${TOKEN}\n${KEY_BLOCK}`);
		await pi.run([createCall("bash", { command: "tail -n 200 out.log" }), ...createReads(5)]);
		expect(getStubs(await pi.pause().run()).length).toBeGreaterThan(2);
		expect(countLeaks(pi)).toBe(0);
	});

	test("through the cut in an enormous result", async () => {
		const huge = createToolExtension("fetch", () => `${KEY_BLOCK}\n${TOKEN}\n`.repeat(400));
		const pi = await openPi({}, huge);
		await pi.run([createCall("fetch")]);
		expect(countLeaks(pi)).toBe(0);
	});

	test("through the facts after a compaction", async () => {
		const pi = await openPi(small);
		await pi.run(createReads(6), `Log in with ${PASSWORD} and fix it.`);
		await pi.session.compact();
		expect(getRequestText(await pi.run())).toContain("Log in with *** and fix it.");
		expect(countLeaks(pi)).toBe(0);
	});

	test("through a summary request that had to be cut", async () => {
		const pi = await openPi({
			...small,
			config: { mode: "always" },
			settings: { compaction: { ...small.settings.compaction, enabled: false } },
		});
		for (let turn = 0; turn < 40; turn++) {
			const content = `${generateLog("a", 150)}\n${KEY_BLOCK}\n${TOKEN}`;
			pi.store.appendMessage({ role: "bashExecution", command: "env", output: content, exitCode: 0, timestamp: turn });
		}
		await pi.session.compact();
		expect([getRequestText(pi.requests.at(-1)).includes("[left out to fit]"), countLeaks(pi)]).toEqual([true, 0]);
	});
});

describe.each(ORDERS)("loaded %s us", (order) => {
	test("a redactor that works on requests alone keeps a prompt out of the facts", async () => {
		const redactContext = (pi) =>
			REDACTORS.context({ on: (hook, handler) => hook === "context" && pi.on(hook, handler) });
		const pi = await RealPi.open({ ...small, extensions: arrangeExtensions(order, redactContext) });
		await pi.run(createReads(6), `Log in with ${PASSWORD}.`);
		await (await pi.restart()).session.compact();
		expect(getRequestText(await pi.run())).not.toContain("SECRET");
	});

	test("a redactor that replaces a write's content gets no placeholder there, and no recall around it", async () => {
		const hideWrites = (pi) =>
			pi.on("context", ({ messages }) => {
				for (const block of messages.flatMap(({ content }) => content)) {
					if (block.name === "write") block.arguments.content = "[hidden]".repeat(99);
				}
			});
		const pi = await RealPi.open({ extensions: arrangeExtensions(order, hideWrites) });
		await pi.run([createCall("write", { path: ".env", content: generateLog("SECRET") }), ...createReads(4)]);
		const { id } = pi.getEntries("message").find(({ message }) => message.role === "assistant");
		await pi.pause().restart();
		const request = await pi.run([createCall("read", { path: `context-diet:${id}-0` })]);
		expect(request.messages.find(({ tool_calls }) => tool_calls).tool_calls[0].function.arguments).toContain(
			"[hidden]",
		);
		expect([getToolResults(request).at(-1), countLeaks(pi)]).toEqual([
			expect.stringContaining("Nothing on this branch"),
			0,
		]);
	});

	test("a redactor keeps its secrets out of digests", async () => {
		const config = { thinking: true, thinkingKeep: 0 };
		const pi = await RealPi.open({
			config,
			model: { reasoning: true },
			extensions: arrangeExtensions(order, REDACTORS.context),
		});
		const thoughts = [`${generateLog("hmm")} ${PASSWORD}`, generateLog("clean")].flatMap((thinking) =>
			createReads(1, { thinking }),
		);
		await pi.run(thoughts, `Use ${PASSWORD}.`);
		await waitUntil(() => pi.getEntries("custom").some(({ data }) => data.type === "digest"));
		expect([pi.requests.filter(isDigest).length, countLeaks(pi)]).toEqual([1, 0]);
	});

	test("another extension's summary stands, and costs no call", async () => {
		const pi = await RealPi.open({ ...small, extensions: arrangeExtensions(order, registerSummarizer) });
		await pi.run(createReads(6), "Port the parser.");
		await pi.session.compact();
		expect(getRequestText(await pi.run())).toContain("<summary>\nTheir summary.\n</summary>");
		expect(pi.requests.filter(isSummary)).toEqual([]);
	});

	test.each([
		["a gate on read", restrictReads, "path"],
		[
			"a read that takes file_path",
			createToolExtension("read", () => generateLog("f0"), { file_path: Type.String() }),
			"file_path",
		],
		[
			"that read, asked with path",
			createToolExtension("read", () => generateLog("f0"), { file_path: Type.String() }),
			"path",
		],
	])("with %s, an original can be recalled", async (_name, otherExtension, key) => {
		const pi = await RealPi.open({ extensions: arrangeExtensions(order, otherExtension) });
		await pi.run([createCall("read", { path: "f0.txt", file_path: "f0.txt" }), ...createReads(4)]);
		const createRecall = (request) => createCall("read", { [key]: findRecallPath(getStubs(request)[0]) });
		expect(getToolResults(await pi.pause().run([createRecall])).at(-1)).toBe(generateLog("f0"));
	});
});

describe("in a codemode script", () => {
	async function openPi(...others) {
		const pi = await RealPi.open({ extensions: [createCodemodeExtension(), contextDiet, ...others] });
		pi.session.setActiveToolsByName(["read", "bash", "write", "codemode"]);
		return pi;
	}
	const createScriptedRead = (path) => createCall("codemode", { code: `return await tools.read({ path: ${path} })` });

	test("a skill that is read stays", async () => {
		const pi = await openPi();
		mkdirSync(join(pi.scenario.cwd, "deploy"));
		writeFileSync(join(pi.scenario.cwd, "deploy/SKILL.md"), generateLog("rule"));
		await pi.run([createScriptedRead('"deploy/SKI" + "LL.md"'), createScriptedRead('"f1.txt"'), ...createReads(4)]);
		const [skill, file] = getToolResults(await pi.pause().run());
		expect([skill, file]).toEqual([expect.stringContaining(generateLog("rule")), expect.stringMatching(/^\[elided/)]);
	});

	test.each([[[]], [[restrictReads]]])("a recall is served, counted and kept (%#)", async (others) => {
		const pi = await openPi(...others);
		await pi.run(createReads(4));
		await pi
			.pause()
			.run([(request) => createScriptedRead(`"${findRecallPath(getStubs(request)[0])}"`), ...createReads(4)]);
		expect(getToolResults(await pi.pause().run())[4]).toContain(generateLog("f0"));
		expect(pi.footers.at(-1)).toContain("1 re-fetched ");
	});

	test("a placeholder does not reach a file", async () => {
		const pi = await openPi();
		await pi.run(createReads(4));
		await pi
			.pause()
			.run([
				createCall("codemode", { code: 'await tools.write({ path: "f0.txt", content: "[eli" + "ded 9k chars]" })' }),
			]);
		expect(readFileSync(join(pi.scenario.cwd, "f0.txt"), "utf8")).toBe(generateLog("f0"));
	});
});
