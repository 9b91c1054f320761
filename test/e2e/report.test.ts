import { expect, test } from "bun:test";
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SessionManager } from "@earendil-works/pi-coding-agent";
import { generateLog } from "../support/fake-pi.ts";
import { HOSTS, ON_BUN, runPi, WITH_EXTENSION } from "../support/pi-process.ts";
import { createScenario, getRequestText } from "../support/real-pi.ts";

test("a project's report leaves out another project that shares its directory, and its ids open", async () => {
	const scenario = await createScenario();
	const runCli = (directory, ...args) => {
		mkdirSync(join(scenario.cwd, directory), { recursive: true });
		return runPi(ON_BUN, { ...scenario, cwd: join(scenario.cwd, directory) }, [...WITH_EXTENSION, ...args]);
	};
	await runCli("shop/api", "-p", "Nested.");
	await runCli("shop-api", "-p", "Flat.");
	const { stderr } = await runCli("shop/api", "-p", "/context-diet report --by session");
	expect(stderr).toContain("1 request in 1 session");
	await runCli("shop/api", "--session", /pi --session (\S+)/.exec(stderr)[1], "-p", "Again.");
	expect(getRequestText(scenario.requests.at(-1))).toContain("Nested.");
});

test.each(HOSTS.filter(({ argv }) => argv[0] !== process.execPath).slice(-1))(
	"in a heap of 256 MB, $name counts a session of 100 MB, and names one that cannot fit",
	async (host) => {
		const scenario = await createScenario();
		await runPi(ON_BUN, scenario, ["-p", "Hello."]);
		process.env.PI_CODING_AGENT_DIR = scenario.agentDir;
		const small = SessionManager.continueRecent(scenario.cwd);
		const reply = small.getEntries().findLast(({ message }) => message?.role === "assistant");
		const result = {
			role: "toolResult",
			toolName: "bash",
			content: [{ type: "text", text: generateLog("big", 3600) }],
		};
		for (const [name, turns] of Object.entries({ large: 1000, larger: 3200 })) {
			const file = join(small.getSessionDir(), `${name}.jsonl`);
			writeFileSync(file, `${JSON.stringify({ ...small.getHeader(), id: name })}\n`);
			for (let n = 0; n < 2 * turns; n++) {
				const entry = { ...reply, id: `e${n}`, parentId: n ? `e${n - 1}` : null, ...(n % 2 && { message: result }) };
				appendFileSync(file, `${JSON.stringify(entry)}\n`);
			}
		}
		const env = { NODE_OPTIONS: "--max-old-space-size=256" };
		const { stderr } = await runPi(host, scenario, [...WITH_EXTENSION, "-p", "/context-diet report all"], env);
		expect(stderr).toMatch(/1001 requests in 2 sessions.*larger.jsonl: too large for the memory/s);
	},
);

test.each(HOSTS.filter(({ argv }) => argv[0] !== process.execPath).slice(-1))(
	"in a heap of 128 MB, $name counts a session after ones that cannot fit, whether in many lines or in one",
	async (host) => {
		const scenario = await createScenario();
		await runPi(ON_BUN, scenario, ["-p", "Hello."]);
		process.env.PI_CODING_AGENT_DIR = scenario.agentDir;
		const store = SessionManager.continueRecent(scenario.cwd);
		const reply = store.getEntries().findLast(({ message }) => message?.role === "assistant");
		const sessions = { "a-many-lines": [1200, 1e5], "b-one-line": [1, 6e7], "c-fits": [200, 1e5] };
		for (const [name, [turnCount, resultChars]] of Object.entries(sessions)) {
			const file = join(store.getSessionDir(), `${name}.jsonl`);
			const message = {
				role: "toolResult",
				toolName: "bash",
				content: [{ type: "text", text: "x".repeat(resultChars) }],
			};
			writeFileSync(file, `${JSON.stringify({ ...store.getHeader(), id: name })}\n`);
			for (let n = 0; n < 2 * turnCount; n++) {
				const entry = { ...reply, id: `e${n}`, parentId: n ? `e${n - 1}` : null, ...(n % 2 && { message }) };
				appendFileSync(file, `${JSON.stringify(entry)}\n`);
			}
		}
		const env = { NODE_OPTIONS: "--max-old-space-size=128" };
		const { stderr } = await runPi(host, scenario, [...WITH_EXTENSION, "-p", "/context-diet report all"], env);
		expect(stderr).toMatch(/201 requests in 2 sessions.*a-many-lines.jsonl: too large.*b-one-line.jsonl: too large/s);
		expect(stderr).not.toContain("Warning");
	},
);
