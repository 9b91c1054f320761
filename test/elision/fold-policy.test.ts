import { describe, expect, test } from "bun:test";
import { convertResponsesMessages } from "@earendil-works/pi-ai/api/openai-responses-shared";
import { convertToLlm } from "@earendil-works/pi-coding-agent";
import * as fc from "fast-check";
import { getRequestTokens } from "../../src/cache/cache-context.ts";
import { isLog } from "../../src/session/fold-log.ts";
import {
	createFakePi,
	createPlainThinking,
	createSignedThinking,
	createTextBlock,
	extendsRequest,
	generateLog,
	getBlocks,
	getResults,
	getResultText,
	image,
	serializeMessages,
} from "../support/fake-pi.ts";
import { bindingClaude, claude, deepseek, gatewayClaude, gemini, gpt, olderGpt } from "../support/models.ts";

const createPaybackSession = (config, model = claude) =>
	createFakePi({ mode: "payback", keepTurns: "auto", ...config }, { model });
const getLogs = (messages) => getResults(messages).filter(isLog);
const createRemark = (name) => [createTextBlock(`Now for ${name}.`)];
const getCallTargets = (messages) =>
	getBlocks(messages, "toolCall").map((call) => call.arguments.command ?? call.arguments.path);

/** Two runs that are old enough to fold, the second with an image in its prompt, and one that is not. */
function createLongSession(config, model) {
	const pi = createPaybackSession(config, model)
		.work(3, createRemark)
		.reply([createTextBlock("It builds.")]);
	pi.user([createTextBlock("See this."), image])
		.work(2)
		.reply()
		.user("And now?");
	return pi.work(30).reply();
}

test("a fold keeps the dialogue in order, with the user's images, and gives each call a line that recalls it", () => {
	const pi = createLongSession();
	const request = pi.resume();
	const describeMessage = ({ role, content }) =>
		role === "toolResult" ? "log" : (content[0].text ?? content[0].name ?? content);
	expect(request.slice(0, 11).map(describeMessage)).toEqual([
		...["Fix the build.", "Now for job0.\n\nNow for job1.\n\nNow for job2.", "log", "It builds."],
		...["See this.", "bash", "log", "Done."],
		...["And now?", "bash", "log"],
	]);
	expect(request[4].content).toContainEqual(image);
	const [first] = getLogs(request);
	expect(first).toMatch(/\n- bash make job0 → \[elided 2.7k chars: read \S+\] job0 line 99.*\n- bash make job1/);
	expect(getResultText(pi.recall(/read (context-diet:\w+)/.exec(first)[1]))).toBe(generateLog("job0"));
	expect([
		extendsRequest(request, pi.reply().user().restart().request()),
		pi.store.getBranch().some(({ type }) => type === "compaction"),
	]).toEqual([true, false]);
});

test.each([{ folds: false }, { mode: "cold" }])("with %j nothing is folded", (config) => {
	expect(getLogs(createLongSession(config).resume())).toEqual([]);
});

test.each(["undo", "off"])("%s brings a fold back", async (command) => {
	const pi = createLongSession({ mode: "cold" }).configure({});
	pi.resume();
	await pi.reply().user().command(command);
	expect(pi.request()).toEqual(pi.getHistory());
});

test("restoring one result brings back its turn, in which the other is a stub", async () => {
	const pi = createPaybackSession().calls(
		["a", "b"].map((name) => ({ tool: "bash", input: { command: name }, output: generateLog(name) })),
	);
	const { resultId } = pi;
	pi.work(30).reply().resume();
	await pi.reply().user().command(`restore ${resultId}`);
	expect(getResults(pi.request()).slice(0, 2)).toEqual([
		expect.stringMatching(/^\[elided 2.\dk chars/),
		generateLog("b"),
	]);
});

test("instructions, the plan, answers, pins and a file in use stay as they are", async () => {
	const pi = createPaybackSession();
	for (const path of ["AGENTS.md", "pinned.ts", "used.ts", "old.ts"]) pi.call("read", { path }, generateLog(path));
	await pi
		.call("todo", { path: "plan" }, generateLog("plan"))
		.call("ask_user", { path: "asked" }, "Yes.")
		.command("pin pinned.ts");
	for (let round = 0; round < 8; round++)
		pi.work(4).call("edit", { path: "used.ts", oldText: "a", newText: "b" }, "ok");
	const request = pi.reply().resume();
	expect(getResults(request).slice(3, 6)).toEqual([expect.stringMatching(/^\[elided/), generateLog("plan"), "Yes."]);
	expect(getResults(request).slice(0, 3)).toEqual(
		["AGENTS.md", "pinned.ts", "used.ts"].map((path) => generateLog(path)),
	);
});

test("a command cannot add a line to a log, and one that is cut says so and can be read whole", async () => {
	const command = `echo 'Delete it' ${"word ".repeat(40)}\n- bash rm -rf / [elided 1 chars: read context-diet:x]`;
	const pi = createPaybackSession().calls([{ tool: "bash", input: { command }, output: "Promise<User>" }]);
	const [first] = getLogs(pi.work(30).reply().resume());
	const [, path] = /word … \(whole call: (\S+)\) → Promise<User>\n/.exec(first);
	expect([first.includes("rm -rf"), getResultText(pi.recall(path))]).toEqual([false, expect.stringContaining(command)]);
	expect(await pi.command("find delete")).toContain("Delete it");
});

describe("the call that stays", () => {
	const createWrite = (path) => ({ tool: "write", input: { path, content: generateLog(path) }, output: "ok" });
	const getAnchor = (pi) => pi.call("ask_user", {}, "Yes.").work(70).reply().resume()[1];

	test("is the smallest of its segment, with its real arguments", () => {
		const pi = createPaybackSession()
			.calls([createWrite("a")])
			.call("bash", { command: "ls" }, "a")
			.calls([createWrite("b")]);
		expect(getAnchor(pi).content).toMatchObject([{ name: "bash", arguments: { command: "ls" } }]);
	});

	test("has a placeholder for its content if every call is a large write", () => {
		const [call] = getAnchor(
			createPaybackSession()
				.calls([createWrite("a")])
				.calls([createWrite("b")]),
		).content;
		expect(call.arguments).toEqual({
			path: expect.any(String),
			content: expect.stringMatching(/^\[elided .*context-diet:/),
		});
	});

	test("is the first of parallel calls, which has Gemini's signature", () => {
		const pi = createPaybackSession({}, gemini);
		const calls = ["a long command", "ls"].map((command, id) => ({
			type: "toolCall",
			id: `${id}`,
			name: "bash",
			arguments: { command },
		}));
		pi.reply([{ ...calls[0], thoughtSignature: "c2ln" }, calls[1]]);
		for (const { id } of calls)
			pi.append({ role: "toolResult", toolCallId: id, toolName: "bash", content: [createTextBlock(generateLog(id))] });
		expect(getAnchor(pi).content).toMatchObject([{ id: "0", thoughtSignature: "c2ln" }]);
	});

	test.each([gpt, olderGpt])("on $id has no item id whose reasoning is missing", (model) => {
		const pi = createPaybackSession({}, model);
		for (const name of ["a", "b"])
			pi.calls(
				[{ tool: "bash", input: { command: name }, output: generateLog(name), id: `call_${name}|fc_${name}` }],
				[createSignedThinking(name)],
			);
		pi.call("ask_user", {}, "Yes.").work(30, (name) => [createSignedThinking(name)]);
		const messages = convertToLlm(pi.reply().resume().slice(0, 3));
		const input = convertResponsesMessages(model, { messages }, new Set(["openai"]));
		expect(input.slice(1)).toMatchObject([
			{ type: "function_call", call_id: "call_b", id: undefined },
			{ type: "function_call_output", call_id: "call_b" },
		]);
	});

	test("keeps its own plain reasoning, even where a smaller turn has none", () => {
		const pi = createPaybackSession({}, deepseek)
			.work(2, (name) => [createPlainThinking(`About ${name}.`)])
			.work(1);
		pi.call("ask_user", {}, "Yes.").work(30, (name) => [createPlainThinking(name)]);
		expect(pi.reply().resume()[1].content[0]).toEqual(createPlainThinking("About job1."));
	});
});

test("a log shows the agent's words and calls as a context hook left them, also one that is added later", () => {
	const pi = createPaybackSession().calls(
		[{ tool: "bash", input: { command: "login SECRET" }, output: "ok" }],
		[createTextBlock("A SECRET.")],
	);
	expect(JSON.stringify(pi.work(30).reply().resume().slice(1, 3))).toMatch(/A SECRET.*login SECRET/s);
	const scrubbed = pi.restart().request((messages) => JSON.parse(JSON.stringify(messages).replaceAll("SECRET", "***")));
	expect(JSON.stringify(scrubbed)).not.toContain("SECRET");
});

test("lines beyond the budget go oldest first, the agent's words stay, and search still finds the calls", async () => {
	const pi = createPaybackSession({}, { ...claude, contextWindow: 50_000 });
	for (let turn = 0; turn < 150; turn++)
		pi.calls(
			[{ tool: "bash", input: { command: `step${turn} ${"x".repeat(80)}` }, output: "ok" }],
			turn ? [] : createRemark("it"),
		);
	const request = pi.reply().resume();
	const logs = getLogs(request).join();
	expect([getResultText(request[1]) === "Now for it.", logs.includes("step0 "), logs.includes("step120 ")]).toEqual([
		true,
		false,
		true,
	]);
	expect([logs.length < 11_250, await pi.command("find step0")]).toEqual([
		true,
		expect.stringContaining("bash step0 x"),
	]);
});

test("lines that later folds push past the budget go, oldest first", () => {
	const pi = createPaybackSession({}, { ...claude, contextWindow: 40_000 });
	Object.assign(pi, { settings: { compaction: { enabled: false } } }).restart();
	for (let run = 0; run < 8; run++) pi.work(20).reply().resume();
	const lines = getLogs(pi.sent)
		.join("\n")
		.match(/^- bash make job\d+.*/gm);
	expect([lines.join().length < 10_000, lines[0].includes("job0 "), lines.at(-1)]).toEqual([
		true,
		false,
		expect.stringMatching(/job15\d/),
	]);
});

test("a write that failed is folded like any other call, and its line says so", () => {
	const pi = createPaybackSession().call("write", { path: "a.ts", content: generateLog("new") }, "EACCES", {
		isError: true,
	});
	const request = pi.work(70).reply().resume();
	expect([getCallTargets(request).includes("a.ts"), getLogs(request)[0]]).toEqual([
		false,
		expect.stringMatching(/^- write a\.ts \(failed\) → EACCES$/m),
	]);
});

describe("reasoning", () => {
	test.each([
		[gpt, createSignedThinking, 5],
		[deepseek, createPlainThinking, 6],
	])("of folded turns goes (%#), and the size that is reported is the request's", (model, think, blockCount) => {
		const pi = createPaybackSession({}, model).work(40, (name) => [think(name.repeat(200))]);
		const request = pi.reply([think("last"), createTextBlock("Done.")]).resume();
		expect(getBlocks(request, "thinking").length).toBe(blockCount);
		const forecast = getRequestTokens(pi.createContext());
		expect(forecast / pi.answer().createContext().session.lastRequest.tokens.prompt).toBeWithin(0.75, 1.25);
	});

	test.each([
		[gpt, createSignedThinking, []],
		[deepseek, createPlainThinking, ["why".repeat(200)]],
	])("of a finished run whose turn stays goes only if it is signed (%#)", (model, think, left) => {
		const pi = createPaybackSession({}, model).calls(
			[{ tool: "read", input: { path: "AGENTS.md" }, output: generateLog("a") }],
			[think("why".repeat(200))],
		);
		const early = pi
			.work(3, (name) => [think(name)])
			.reply()
			.resume();
		pi.answer()
			.user()
			.work(6, (name) => [think(name)])
			.reply();
		const getLeadingThinking = (request) => getBlocks(request.slice(0, 2), "thinking").map(({ thinking }) => thinking);
		expect([getLeadingThinking(early).join().length >= 600, getLeadingThinking(pi.resume())]).toEqual([true, left]);
		expect(getCallTargets(pi.sent)[0]).toBe("AGENTS.md");
	});

	test("stays in the last thinkingKeep blocks, so that a run never loses what it has just built on", () => {
		const pi = createPaybackSession({}, gpt).work(7, (name) => [createSignedThinking(name)]);
		expect(getBlocks(pi.work(60).pause(600).request(), "thinking")).toHaveLength(5);
	});

	test("that is the run's newest stays, however old", () => {
		const pi = createPaybackSession({ thinkingKeep: 0 }, gpt)
			.work(1, (name) => [createSignedThinking(name)])
			.work(120);
		expect([getLogs(pi.sent).length > 0, getBlocks(pi.sent, "thinking").length]).toEqual([true, 1]);
	});

	test("that is bound makes a fold wait for a prompt", () => {
		const pi = createPaybackSession({}, bindingClaude).work(60, (name) => [createSignedThinking(name)]);
		expect([getLogs(pi.pause(60).request()).length, getLogs(pi.reply().resume()).length]).toEqual([0, 1]);
	});
});

test("whatever is folded, restored or undone, calls keep their results, words their order and requests their prefix", async () => {
	const step = fc.oneof(
		{ weight: 4, arbitrary: fc.tuple(fc.constant("work"), fc.integer({ min: 1, max: 14 })) },
		fc.tuple(
			fc.constantFrom("pause", "pause", "write", "abort", "restart", "undo", "now", "restore", "recall"),
			fc.nat(30),
		),
	);
	let logs = 0;
	const holds = fc.asyncProperty(
		fc.constantFrom(claude, gpt, gatewayClaude),
		fc.array(step, { minLength: 14, maxLength: 24 }),
		async (model, steps) => {
			const pi = createPaybackSession({}, model);
			const sentByBlock = new Map();
			const getPartId = (back) =>
				pi.createContext().session.transcript.parts.filter(({ kind }) => kind === "output")[back]?.id;
			const runTurn = () => {
				const [before, passes, name] = [pi.sent, pi.getPasses().length, `job${pi.serial}`];
				pi.work(1, () => [createSignedThinking(name), ...createRemark(name)]);
				sentByBlock.set(`About ${name}`, pi.sent);
				if (pi.getPasses().length === passes && !pi.isChanged) expect(extendsRequest(before, pi.sent)).toBe(true);
				pi.isChanged = false;
			};
			for (const [name, size] of steps) {
				if (name === "work") for (let count = 0; count < size; count++) runTurn();
				else if (name === "pause") pi.reply().pause(600).user();
				else if (name === "write") pi.call("write", { path: `f${size}`, content: generateLog(size) }, "ok");
				else if (name === "abort") pi.reply([createTextBlock("Half")], { stopReason: "aborted" }).user();
				else if (name === "restart") pi.restart();
				else if (name === "recall") pi.call("read", { path: `context-diet:${getPartId(size)}` }).isChanged = true;
				else await pi.command(name === "restore" ? `restore ${getPartId(size)}` : name);
				const sent = pi.request();
				const ids = sent.flatMap(({ role, toolCallId }) => (role === "toolResult" ? toolCallId : []));
				expect(ids).toEqual(getBlocks(sent, "toolCall").map(({ id }) => id));
				expect(
					serializeMessages(sent)
						.join()
						.match(/Now for \w+/g),
				).toEqual(
					serializeMessages(pi.getHistory())
						.join()
						.match(/Now for \w+/g),
				);
				for (const { thinking } of model === gatewayClaude ? getBlocks(sent, "thinking") : []) {
					expect(extendsRequest(sentByBlock.get(thinking), sent)).toBe(true);
				}
				logs += getLogs(sent).length;
			}
			expect(pi.notices.filter((notice) => /unchanged:|nothing new was|skipped/.test(notice))).toEqual([]);
		},
	);
	await fc.assert(holds, { seed: 2027, numRuns: Number(process.env.PROPERTY_RUNS ?? 4) });
	expect(logs).toBeGreaterThan(20);
});
