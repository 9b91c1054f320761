import { expect, test } from "bun:test";
import { createFakePi, generateLog } from "../support/fake-pi.ts";
import { local } from "../support/models.ts";

const createTool = (name, chars) => ({ name, description: "d".repeat(chars), parameters: {} });
const createSourcedTool = (name, path, source = "local") => ({
	...createTool(name, 100),
	sourceInfo: { path, source },
});
const getOverheadParts = async (pi) => JSON.parse(await pi.command("show --json")).overhead;

/** 24,000 characters of prompt and tools, which the provider counts as 6,000 tokens. */
function createLoadedSession(options) {
	const pi = Object.assign(createFakePi({}, options), { systemTokens: 6000 });
	const file = `<project_instructions path="${pi.cwd}/AGENTS.md">\n${"r".repeat(3900)}\n</project_instructions>`;
	pi.allTools = [
		createSourcedTool("read", "<builtin:read>", "builtin"),
		createSourcedTool("ask", "/x/asker/index.ts"),
		createSourcedTool("web", "/y/index.ts", "npm:pi-web"),
	];
	pi.append({
		role: "system",
		content: "",
		sections: {
			preamble: "p".repeat(1600),
			project_context: file,
			skills: `<skills>${"s".repeat(1200)}</skills>`,
			addendum: "a".repeat(400),
		},
		toolsAdded: [
			createTool("read", 2400),
			createTool("ask", 800),
			createTool("web", 600),
			createTool("mcp__jira__find", 6500),
			createTool("mcp__jira__add", 6300),
		],
	});
	return pi;
}

test("the system prompt and the tools are split by who put them there, with their cost and use", async () => {
	const pi = createLoadedSession()
		.call("read", { path: "skills/a/SKILL.md" }, "Do it.")
		.call("ask", {}, "Yes.")
		.work(4);
	const { overhead, window } = JSON.parse(await pi.command("show --json"));
	expect(overhead.map(({ kind, name, uses }) => [kind, name, uses])).toEqual([
		["server", "jira", 0],
		["file", "AGENTS.md", null],
		["tools", "pi's tools", 1],
		["prompt", "pi's prompt", null],
		["skills", "the list of skills", 1],
		["extension", "asker", 1],
		["extension", "npm:pi-web", 0],
		["section", "addendum", null],
	]);
	const sumField = (field) => overhead.reduce((all, part) => all + part[field], 0);
	// One write and five reads.
	expect([sumField("tokens"), sumField("dollars")]).toEqual([
		window.system,
		expect.closeTo((6000 * (6.25 + 5 * 0.5)) / 1e6, 3),
	]);
	expect(overhead[0].tokens / 3200).toBeWithin(0.95, 1.1);
});

test("a costly server gets the setting that defers it, once it has gone unused for a while", async () => {
	const getAdvice = async (pi) => (await getOverheadParts(pi)).flatMap((part) => part.advice ?? []);
	expect(await getAdvice(createLoadedSession().work(2))).toEqual([]);
	expect(await getAdvice(createLoadedSession().work(6))).toEqual([
		expect.stringMatching(/^jira adds .*"exposure": "deferred" in mcp\.json/),
	]);
	expect(await getAdvice(createLoadedSession().work(6).call("mcp__jira__add", {}, generateLog("a")))).toEqual([]);
	expect(await createLoadedSession().work(6).command("show")).toMatch(/ 0 {2}MCP server jira\n.*"deferred"/s);
});

test("a part keeps its size however many small messages follow", async () => {
	const pi = createLoadedSession().work(2);
	const getSizes = async () => (await getOverheadParts(pi)).map(({ tokens }) => tokens);
	const before = await getSizes();
	for (let turn = 0; turn < 60; turn++) pi.call("bash", { command: `echo ${turn}` }, "ok");
	expect(await getSizes()).toEqual(before.map((tokens) => expect.closeTo(tokens, -1.5)));
});

test("a server that was added late has paid only for its own requests", async () => {
	const pi = createLoadedSession().work(20);
	pi.append({ role: "system", content: "", toolsAdded: [createTool("mcp__late__x", 12_800)] });
	const [jira, late] = (await getOverheadParts(pi.work(1))).filter(({ kind }) => kind === "server");
	expect(late.dollars).toBeLessThan(jira.dollars / 5);
});

test("the overhead of a free model has no costs", async () => {
	expect(
		(await getOverheadParts(createLoadedSession({ model: local }).work(1))).filter(({ dollars }) => dollars !== null),
	).toEqual([]);
});

test("before the first request the parts are pi's of the moment, and what no part explains is named so", async () => {
	const pi = Object.assign(createFakePi(), {
		systemPrompt: "p".repeat(800),
		allTools: [createSourcedTool("read", "", "builtin"), createSourcedTool("off", "a.ts")],
	});
	expect((await getOverheadParts(pi)).map(({ name, tokens }) => [name, tokens])).toEqual([
		["pi's prompt", expect.closeTo(200, -1)],
		["pi's tools", expect.closeTo(37, -1)],
	]);
	expect((await getOverheadParts(pi.reply())).at(-1)).toMatchObject({
		kind: "other",
		tokens: expect.closeTo(1050, -2.5),
	});
});
