import { describe, expect, test } from "bun:test";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../examples/pi-cli.ts";
import { findRecallPath, generateLog, isStub } from "../support/fake-pi.ts";
import { HOSTS, openRpc, runPi, WITH_EXTENSION } from "../support/pi-process.ts";
import {
	createReads,
	createScenario,
	getRequestText,
	getStubs,
	getToolResults,
	hasPrefix,
	isDigest,
	isSummary,
} from "../support/real-pi.ts";
import { waitUntil } from "../support/scratch.ts";

const HUGE_TOOL = `export default (pi) => pi.registerTool({ name: "fetch", label: "fetch", description: "Fetches",
	parameters: { type: "object", properties: {} }, execute: async () => ({ content: [{ type: "text", text: "x".repeat(1e5) }] }) });`;

describe.each(HOSTS)("$name", (host) => {
	test("elides on resume and recalls, in print and JSON mode", async () => {
		const scenario = await createScenario();
		const runCli = (...args) => runPi(host, scenario, [...WITH_EXTENSION, ...args]);
		scenario.replies.push(...createReads(6));
		expect(await runCli("-p", "Read.")).toEqual({ stdout: "Done.\n", stderr: "" });
		expect((await runCli("-c", "-p", "/context-diet ttl 0")).stderr).toContain("0 minutes");

		scenario.replies.push((request) => ({ calls: [["read", { path: findRecallPath(getStubs(request)[1]) }]] }));
		const { stdout } = await runCli("-c", "--mode", "json", "-p", "Recall.");
		expect(JSON.parse(stdout.trim().split("\n").at(-1)).type).toStartWith("agent_");
		expect(getToolResults(scenario.requests.at(-1)).at(-1)).toBe(generateLog("f1"));
	});

	test("runs the commands in RPC mode, with every feature on", async () => {
		const scenario = await createScenario({
			config: { compact: true, thinking: true, thinkingKeep: 3 },
			model: { reasoning: true },
		});
		writeFileSync(join(scenario.cwd, "tool.js"), HUGE_TOOL);
		const pi = openRpc(host, scenario, ["-e", join(scenario.cwd, "tool.js")]);
		scenario.replies.push(...createReads(6, { thinking: generateLog("hmm") }), { calls: [["fetch", {}]] });
		await pi.prompt("Read.");
		const getLastRequest = () => scenario.requests.findLast((request) => !isDigest(request));
		expect(getToolResults(getLastRequest()).at(-1).length).toBeLessThanOrEqual(50_000);
		if (!host.isOld) await waitUntil(() => scenario.requests.some(isDigest));
		expect(await pi.command("now")).toContain("elides");
		await pi.prompt("Pass.");
		const passed = getLastRequest();
		await pi.prompt("More.");
		expect([getStubs(passed).length, hasPrefix(getLastRequest(), passed)]).toEqual([5, true]);
		expect(await pi.command("")).toMatch(/Saved +−?\$/);
		expect(await pi.command("show")).toContain("read f0.txt");
		expect(await pi.command("report")).toContain("The diet ");
		expect(pi.events.findLast(({ method }) => method === "setStatus").statusText).toStartWith("🥗 saved $");
		expect(pi.events.filter(({ type, notifyType }) => type === "extension_error" || notifyType === "warning")).toEqual(
			[],
		);
		expect(scenario.requests.some(isDigest)).toBe(!host.isOld);
		expect(await pi.command("mode warm")).toContain("Usage:");
	});

	test("takes settings from the variable, the flag and the project, and answers in JSON on stdout", async () => {
		const scenario = await createScenario();
		mkdirSync(join(scenario.cwd, ".pi"));
		writeFileSync(join(scenario.cwd, ".pi/context-diet.json"), '{"keepFiles":"f1*","thinking":true}');
		const runCli = (...args) =>
			runPi(host, scenario, [...WITH_EXTENSION, "--context-diet", "mode=always", ...args], {
				PI_CONTEXT_DIET: "keepTurns=1,mode=cold",
			});
		scenario.replies.push(...createReads(6));
		expect((await runCli("-p", "Read.")).stderr).toContain("thinking is ignored until");
		expect(getToolResults(scenario.requests.at(-1)).map(isStub)).toEqual([true, false, true, true, false, false]);

		const { stdout } = await runCli("-c", "-p", "/context-diet status --json", ...(host.isOld ? [] : ["--approve"]));
		// pi goes on to print the session's last answer.
		const status = JSON.parse(stdout.split("\n")[0]);
		expect([status.elided.items, status.settings.thinking]).toEqual([3, !host.isOld]);
		const events = (await runCli("-c", "--mode", "json", "-p", "/context-diet show --json")).stdout.trim().split("\n");
		expect(events.map((line) => JSON.parse(line)).find(({ type }) => type === "context-diet-show").items).toHaveLength(
			6,
		);

		const inPi = JSON.parse(
			(await runCli("-c", "-p", "/context-diet report all --by model --json")).stdout.split("\n")[0],
		);
		const env = { ...process.env, PI_CODING_AGENT_DIR: scenario.agentDir, PI_CONTEXT_DIET: "keepTurns=1,mode=always" };
		const script = Bun.spawnSync([process.execPath, "scripts/report.ts", "all", "--by", "model", "--json"], {
			cwd: ROOT,
			env,
		});
		expect(inPi).toEqual(JSON.parse(script.stdout));
	});

	test.skipIf(process.platform === "win32")("a long JSON answer comes whole through a slow pipe", async () => {
		const scenario = await createScenario();
		scenario.replies.push({
			calls: Array.from({ length: 120 }, (_, n) => ["read", { path: `${"x/".repeat(450)}${n}` }]),
		});
		await runPi(host, scenario, [...WITH_EXTENSION, "-p", "Read."]);
		const piped = { argv: ["sh", "-c", '"$@" | (sleep 2; head -1)', "sh", ...host.argv] };
		const { stdout } = await runPi(piped, scenario, [...WITH_EXTENSION, "-c", "-p", "/context-diet show --json"]);
		expect([stdout.length > 100_000, JSON.parse(stdout).items.length]).toEqual([true, 120]);
	});

	test("reports on the open session, wherever its file is", async () => {
		const scenario = await createScenario();
		const runCli = (...args) =>
			runPi(host, scenario, [...WITH_EXTENSION, "--session", join(scenario.cwd, "own.jsonl"), "-p", ...args]);
		await runCli("Hello.");
		expect((await runCli("/context-diet report")).stderr).toContain("1 request in 1 session");
	});

	test("pins, drops and undoes in RPC mode", async () => {
		const scenario = await createScenario({ config: { mode: "always" } });
		const pi = openRpc(host, scenario);
		scenario.replies.push(...createReads(4));
		await pi.prompt("Read.");
		const { id } = JSON.parse(await pi.command("show --json")).items.find(({ subject }) => subject === "f3.txt");
		for (const input of ["keep 99 session", "pin f0.txt", `drop ${id}`]) await pi.command(input);
		await pi.prompt("More.");
		expect(getToolResults(scenario.requests.at(-1)).map(isStub)).toEqual([false, false, false, true]);
		await pi.command("undo");
		await pi.prompt("More.");
		expect(getStubs(scenario.requests.at(-1))).toEqual([]);
	});

	test("compacts a history larger than the window", async () => {
		const scenario = await createScenario({
			window: 40_000,
			config: { mode: "always", folds: false },
			settings: { compaction: { keepRecentTokens: 2000 } },
		});
		const pi = openRpc(host, scenario);
		scenario.replies.push(...createReads(120));
		await pi.prompt("Read it all.");
		// A current pi has compacted at the end of the run.
		if (host.isOld) expect((await pi.ask({ type: "compact" })).success).toBe(true);
		expect(Math.max(...scenario.requests.filter(isSummary).map(({ tokens }) => tokens))).toBeWithin(20_000, 34_000);
		await pi.prompt("And?");
		expect(getRequestText(scenario.requests.at(-1))).toContain("A summary.");
	});
});
