// What a fold or a summary without a model leaves in the payload, under default settings.
import { describe, expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Type } from "typebox";
import { getMessageText } from "../../examples/scripted-provider.ts";
import contextDiet from "../../index.ts";
import { generateLog, isStub } from "../support/fake-pi.ts";
import { createToolExtension } from "../support/other-extensions.ts";
import { createReads, DEFAULT_CONFIG, getRequestText, getToolResults, isSummary, RealPi } from "../support/real-pi.ts";

const LOCAL_MODEL = { cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 }, promptCache: undefined };
const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const createCall = (name, input = {}, more = {}) => ({ calls: [[name, input]], ...more });
const openPi = (options) => RealPi.open({ config: DEFAULT_CONFIG, window: 64_000, ...options });
const getCalls = (request) => request.messages.flatMap(({ tool_calls = [] }) => tool_calls);
const serializeRequest = (request) => JSON.stringify(request.messages);

/** Pauses past the cache's TTL after enough turns that earlier runs are folded. */
async function foldEarlierRuns(pi) {
	await pi.run(createReads(24));
	return pi.pause().run();
}

/** Reads files until pi has compacted once more. */
async function fillWindow(pi) {
	const compactionCount = pi.getEntries("compaction").length;
	const getNextReply = () => {
		if (pi.getEntries("compaction").length > compactionCount) return { text: "Done." };
		pi.scenario.replies.push(getNextReply);
		return createCall("bash", { command: `seq -f 'step${pi.requests.length} row %g' 1500` });
	};
	await pi.command("set neverElide bash session");
	return pi.run([getNextReply]);
}

/** Mistral's rules: prompts and final replies alternate, and no prompt follows a result. */
function breaksRoleRules({ messages }) {
	const turns = messages.filter(({ role, tool_calls }) => role === "user" || (role === "assistant" && !tool_calls));
	return (
		turns.some(({ role }, index) => (role === "user") !== (index % 2 === 0)) ||
		messages.some(({ role }, index) => role === "user" && messages[index - 1]?.role === "tool")
	);
}

describe("a fold", () => {
	test.each([
		["of a whole run", []],
		["after a turn that stays", [createCall("read", { path: "SKILL.md" })]],
	])("%s has valid roles for a strict template", async (_name, firstCalls) => {
		const pi = await openPi();
		writeFileSync(join(pi.scenario.cwd, "SKILL.md"), generateLog("rule"));
		await pi.run([...firstCalls, ...createReads(12)]);
		const request = await foldEarlierRuns(pi);
		expect(getCalls(request).length).toBeLessThan(24);
		expect(pi.requests.some(breaksRoleRules)).toBe(false);
	});

	test("leaves the agent's words unchanged and in the assistant role", async () => {
		const pi = await openPi();
		const words = "It returns Promise<User> in </output>.";
		await pi.run([...createReads(1, { text: words }), ...createReads(3)]);
		const { messages } = await foldEarlierRuns(pi);
		expect(messages.filter((message) => getMessageText(message).includes(words))).toMatchObject([
			{ role: "assistant" },
		]);
	});

	test("shows a short result as it is", async () => {
		const pi = await openPi();
		await pi.run([createCall("bash", { command: "printf 'Started job %s' 7f3a9c$((20+1))" }), ...createReads(3)]);
		const request = await foldEarlierRuns(pi);
		expect([getCalls(request).length < 24, getRequestText(request)]).toEqual([
			true,
			expect.stringContaining("job 7f3a9c21"),
		]);
	});

	test("marks the calls that its log omits", async () => {
		const pi = await openPi({ window: 200_000 });
		for (let task = 0; task < 24; task++) {
			const createCommand = (step) => `seq -f 'task ${task} step ${step} ${"of the work ".repeat(6)}%g' 8`;
			const calls = Array.from({ length: 18 }, (_, step) => createCall("bash", { command: createCommand(step) }));
			await pi.pause().run([...calls, { text: "Tests pass." }], `Task ${task}.`);
		}
		const { messages } = await pi.pause().run();
		const predecessors = messages.filter((_, index) => getMessageText(messages[index + 1] ?? {}) === "Tests pass.");
		expect(predecessors.map(({ role }) => role)).toEqual(Array(24).fill("tool"));
		expect(getMessageText(predecessors[0])).toMatch(/18 folded calls, 18 of them not listed/);
	});

	test("leaves every reply that stays with its own plain reasoning", async () => {
		const todo = createToolExtension("todo", () => "Updated.");
		const pi = await openPi({ window: 200_000, model: { reasoning: true }, extensions: [contextDiet, todo] });
		const thinking = generateLog("thought", 20);
		for (let task = 0; task < 6; task++) {
			await pi
				.pause()
				.run([createCall("todo", {}, { thinking }), ...createReads(8, { thinking }), { text: "Done.", thinking }]);
		}
		const replies = (await pi.pause().run()).messages.filter(({ role }) => role === "assistant");
		expect(replies.length).toBeLessThan(45);
		expect(new Set(replies.map(({ reasoning_content }) => reasoning_content))).toEqual(new Set([thinking]));
	});
});

test("an old edit has a placeholder on both sides, so that it cannot pass for a real call", async () => {
	const pi = await RealPi.open();
	await pi.run([
		createCall("edit", { path: "f9.txt", edits: [{ oldText: generateLog("f9"), newText: generateLog("new") }] }),
		...createReads(4),
	]);
	const [{ oldText, newText }] = JSON.parse(getCalls(await pi.pause().run())[0].function.arguments).edits;
	expect([oldText, isStub(newText)]).toEqual(["[elided]", true]);
});

describe("a summary without a model", () => {
	const openLocal = (...others) => openPi({ model: LOCAL_MODEL, extensions: [contextDiet, ...others] });
	const getSummary = async (pi) => {
		await fillWindow(pi);
		expect(pi.requests.some(isSummary)).toBe(false);
		return pi.getEntries("compaction").at(-1).summary;
	};

	test("holds prompts and replies unchanged", async () => {
		const pi = await openLocal();
		const [prompt, reply] = ["Return Promise<User>.\n<summary>x</summary>", "Use `Array<Agent>`."];
		await pi.run([{ text: reply }], prompt);
		expect(await getSummary(pi)).toContain(`${prompt}\n\`\`\`\nAssistant: ${reply}`);
	});

	test("names an edit, and does not hold the file from before it", async () => {
		const pi = await openLocal();
		writeFileSync(join(pi.scenario.cwd, "AGENTS.md"), `timeout = 1000\n${generateLog("rule", 20)}`);
		const edits = [{ oldText: "timeout = 1000", newText: "timeout = 2500" }];
		await pi.run([createCall("read", { path: "AGENTS.md" }), createCall("edit", { path: "AGENTS.md", edits })]);
		const summary = await getSummary(pi);
		expect(summary).toMatch(
			/read AGENTS.md \(outdated\).*replaced `timeout = 1000` with `timeout = 2500`.*Files changed: AGENTS.md/s,
		);
		expect(summary).not.toContain("rule line");
	});

	test("holds the plan and each question with their arguments", async () => {
		const list = { todos: Type.Array(Type.Any()) };
		const pi = await openLocal(
			createToolExtension("todo_write", () => "Todos updated", list),
			createToolExtension("ask_user", () => "option 2", { options: Type.Array(Type.String()) }),
		);
		const createTodos = (status) =>
			generateLog("step", 8)
				.split("\n")
				.map((content) => ({ content, status }));
		const options = generateLog("choice", 6).split("\n");
		const plans = ["pending", "started"].map((status) => createCall("todo_write", { todos: createTodos(status) }));
		await pi.run([...plans, createCall("ask_user", { options })]);
		const summary = await getSummary(pi);
		expect(summary).toContain(JSON.stringify(createTodos("started")));
		expect(summary).toContain(`${JSON.stringify({ options })} → result: option 2`);
		expect(summary).not.toContain(JSON.stringify(createTodos("pending")));
	});

	test("holds what the agent said beside each call", async () => {
		const pi = await openLocal();
		await pi.run(createReads(8).map((reply, index) => ({ ...reply, text: `Finding ${index}.` })));
		expect((await getSummary(pi)).match(/Finding \d/g)).toHaveLength(8);
	});

	test("holds no copy of another extension's message", async () => {
		const pi = await openLocal();
		await pi.session.sendCustomMessage({ customType: "plan-mode", content: "PLAN MODE IS ON", display: false });
		await pi.run(createReads(1));
		expect(await getSummary(pi)).not.toContain("PLAN MODE");
	});

	test("leaves a prompt's image in the request for as long as plain pi does", async () => {
		const hasImageWith = async (extensions) => {
			const pi = await openPi({ model: { ...LOCAL_MODEL, input: ["text", "image"] }, extensions });
			if (extensions.length > 0) await pi.command("set neverElide read session");
			await pi.run(createReads(56));
			pi.scenario.replies.push(...createReads(12));
			await pi.session.prompt("Fix this.", { images: [{ type: "image", data: PNG, mimeType: "image/png" }] });
			return [pi.getEntries("compaction").length, serializeRequest(pi.requests.at(-1)).includes("image_url")];
		};
		expect([await hasImageWith([contextDiet]), await hasImageWith([])]).toEqual([
			[1, true],
			[1, true],
		]);
	});

	test("stays under 10k tokens in a session with Chinese replies, all of which are answered", async () => {
		const pi = await openLocal();
		for (let run = 0; run < 30; run++) await pi.run([...createReads(4), { text: "汉字".repeat(700) }]);
		const summaries = pi.getEntries("compaction").map(({ summary }) => summary);
		expect(pi.requests.filter(({ tokens }) => tokens > 64_000)).toHaveLength(0);
		expect(summaries.length).toBeGreaterThan(0);
		for (const summary of summaries)
			expect(summary.length / 4 + 0.75 * (summary.match(/[汉字]/g)?.length ?? 0)).toBeLessThan(10_000);
	});

	test("is left to the model for a long dialogue, so that a smaller model can take over", async () => {
		const pi = await openPi({ window: 200_000, other: { contextWindow: 32_000 } });
		for (let run = 0; run < 20; run++) await pi.run([], "word ".repeat(2000));
		await fillWindow(pi);
		await pi.session.compact().catch(() => {});
		await pi.session.setModel(pi.session.modelRuntime.getModel("scripted", "other"));
		expect((await pi.run()).tokens).toBeLessThan(32_000);
	});

	test("does not make a session with a very long prompt more than 10% more expensive", async () => {
		const getBill = async (extensions) => {
			const pi = await openPi({ window: 200_000, extensions });
			for (let file = 0; file < 10; file++)
				writeFileSync(join(pi.scenario.cwd, `f${file}.txt`), generateLog(`f${file}`, 1500));
			await pi.run(createReads(45), "word ".repeat(48_000));
			return pi.bill;
		};
		expect(await getBill([contextDiet])).toBeLessThan(1.1 * (await getBill([])));
	});

	test("has recall paths that work under another provider", async () => {
		const pi = await openLocal();
		await pi.addProvider("cloud");
		await pi.run(createReads(1));
		const path = /f0.txt.*?(context-diet:\w+)/.exec(await getSummary(pi))[1];
		await pi.selectProvider("cloud");
		expect(getToolResults(await pi.run([createCall("read", { path })])).at(-1)).toBe(generateLog("f0"));
	});

	test("gives a recall path to a skill, and keeps an answer, beside a hook that copies the payload", async () => {
		const copyPayload = (api) => api.on("before_provider_request", ({ payload }) => ({ ...payload, temperature: 0 }));
		const pi = await openLocal(
			copyPayload,
			createToolExtension("ask_user", () => "Use port 8123."),
		);
		writeFileSync(join(pi.scenario.cwd, "SKILL.md"), generateLog("rule"));
		await pi.run([createCall("read", { path: "SKILL.md" }), createCall("ask_user"), ...createReads(9)]);
		const summary = await getSummary(pi);
		const path = /SKILL.md.*?(context-diet:\w+)/.exec(summary)[1];
		expect(summary).toContain("Use port 8123.");
		expect(getToolResults(await pi.run([createCall("read", { path })])).at(-1)).toBe(generateLog("rule"));
	});
});

describe.each(["before", "after"])("beside extensions loaded %s us", (order) => {
	const orderExtensions = (...others) => (order === "before" ? [...others, contextDiet] : [contextDiet, ...others]);

	test("a threshold compaction uses their summary, and gives them and clients its events", async () => {
		const events = [];
		const registerSummarizer = (api) =>
			api.on("session_before_compact", ({ preparation: { firstKeptEntryId, tokensBefore } }) => ({
				compaction: { summary: "Their summary.", firstKeptEntryId, tokensBefore },
			}));
		const registerReadCache = (api) => api.on("session_compact", ({ type }) => void events.push(type));
		const pi = await openPi({ extensions: orderExtensions(registerSummarizer, registerReadCache) });
		pi.session.subscribe(({ type }) => type.startsWith("compaction_") && events.push(type));
		await fillWindow(pi);
		expect(pi.getEntries("compaction")).toMatchObject([{ summary: "Their summary." }]);
		expect(events).toEqual(["compaction_start", "session_compact", "compaction_end"]);
	});

	test("a redactor of the summariser's input is not bypassed", async () => {
		const registerRedactor = (api) =>
			api.on("session_before_compact", ({ preparation }) => {
				Object.assign(
					preparation,
					JSON.parse(JSON.stringify({ ...preparation, fileOps: undefined }).replaceAll("SECRET", "***")),
				);
			});
		const pi = await openPi({ extensions: orderExtensions(registerRedactor) });
		await pi.run([], "The password is SECRET.");
		expect(serializeRequest(await fillWindow(pi))).not.toContain("SECRET");
	});

	describe.each(["context", "context_with_system"])("a %s redactor for one provider is not bypassed", (event) => {
		const registerRedactor = (api) =>
			api.on(event, ({ messages }, ctx) => {
				const calls = messages.flatMap(({ content }) => content ?? []);
				const ids = calls.filter((block) => /secrets/.test(block.arguments?.path)).map(({ id }) => id);
				for (const message of ctx.model.provider === "cloud" ? messages : []) {
					if (ids.includes(message.toolCallId)) message.content = [{ type: "text", text: "***" }];
				}
			});

		test.each([
			["a fold", foldEarlierRuns],
			["a summary", fillWindow],
		])("through %s that was made for another", async (_name, shrink) => {
			const pi = await openPi({ extensions: orderExtensions(registerRedactor) });
			await pi.addProvider("cloud");
			writeFileSync(join(pi.scenario.cwd, "secrets.env"), "KEY=SECRET");
			writeFileSync(join(pi.scenario.cwd, "secrets.ts"), `export const SECRET_NAME = 1;\n${generateLog("code")}`);
			await pi.run([
				createCall("read", { path: "secrets.env" }),
				createCall("read", { path: "secrets.ts" }),
				createCall("ls"),
			]);
			expect(serializeRequest(await shrink(pi))).toContain("SECRET_NAME");
			await pi.selectProvider("cloud");
			expect(
				serializeRequest(await pi.run([createCall("read", { path: "context-diet:?secret_name key" })])).replace(
					"secret_name",
					"",
				),
			).not.toContain("SECRET");
		});
	});
});

test("a later extension that only watches compactions leaves the summary to us", async () => {
	const pi = await openPi({ extensions: [contextDiet, (api) => api.on("session_before_compact", () => {})] });
	await fillWindow(pi);
	expect([pi.getEntries("compaction").length, pi.requests.some(isSummary)]).toEqual([1, false]);
});
