import { describe, expect, test } from "bun:test";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { generateLog } from "../support/fake-pi.ts";
import { HOSTS, openRpc } from "../support/pi-process.ts";
import { createReads, createScenario, getStubs, getToolResults, hasPrefix } from "../support/real-pi.ts";
import { waitUntil } from "../support/scratch.ts";

const readConfig = (scenario) => JSON.parse(readFileSync(join(scenario.agentDir, "context-diet.json"), "utf8"));

describe.each(HOSTS.filter(({ isOld }) => !isOld))("$name", (host) => {
	/** A pi that was killed after it had journalled a pass, while waiting for the answer. */
	async function killDuringPass() {
		const scenario = await createScenario();
		const pi = openRpc(host, scenario);
		scenario.replies.push(...createReads(6), { text: "Read." }, () => new Promise(() => {}));
		await pi.prompt("Read.");
		const file = (await pi.ask({ type: "get_state" })).data.sessionFile;
		await pi.command("now");
		await pi.ask({ type: "prompt", message: "Pass." });
		await waitUntil(() => scenario.requests.length === 8);
		pi.child.kill(9);
		await pi.child.exited;
		const resumeSession = async () => {
			const resumed = openRpc(host, scenario, ["--session", file]);
			await resumed.prompt("Back.");
			return {
				request: scenario.requests.at(-1),
				notices: resumed.events.flatMap(({ method, message }) => (method === "notify" ? message : [])),
			};
		};
		return { file, passed: scenario.requests.at(-1), resume: resumeSession };
	}

	test("killed in a pass, it resumes with the same prefix", async () => {
		const { passed, resume } = await killDuringPass();
		expect([getStubs(passed).length, hasPrefix((await resume()).request, passed)]).toEqual([4, true]);
	});

	test.each([
		["half written", (text) => text.slice(0, -60), []],
		["damaged", (text) => text.replace('"reason":"now"', '"reason":5'), [expect.stringContaining("is corrupt")]],
		[
			"from a newer format",
			(text) => text.replace(/"v":\d+,"type":"pass"/, '"v":99,"type":"pass"'),
			[expect.stringContaining("newer version")],
		],
	])("with a pass that is %s, it sends the originals", async (_name, spoil, expected) => {
		const { file, resume } = await killDuringPass();
		// Without the user's request, which would bring the pass about again.
		writeFileSync(file, spoil(readFileSync(file, "utf8").replace('"action":"now"', '"action":"unpin"')));
		const { request, notices } = await resume();
		expect(getToolResults(request)).toEqual([0, 1, 2, 3, 4, 5].map((turn) => generateLog(`f${turn}`)));
		expect(notices).toEqual(expected);
	});

	test("two processes that save at once lose no key", async () => {
		const scenario = await createScenario();
		const [one, two] = [openRpc(host, scenario), openRpc(host, scenario)];
		for (let value = 1; value <= 40; value++) {
			await Promise.all([one.command(`keep ${value}`), two.command(`ttl ${value}`)]);
			expect(readConfig(scenario)).toEqual({ mode: "cold", keepTurns: value, cacheTtlMinutes: value });
		}
	});

	test("killed in a save, it leaves a whole config that the next pi can save to", async () => {
		const scenario = await createScenario();
		const pi = openRpc(host, scenario);
		await pi.command("keep 1");
		for (let value = 2; value < 3000; value++)
			pi.child.stdin.write(`{"type":"prompt","message":"/context-diet keep ${value}"}\n`);
		pi.child.stdin.flush();
		await waitUntil(() => readdirSync(scenario.agentDir).includes("context-diet.json.lock"));
		pi.child.kill(9);
		await pi.child.exited;
		expect(readConfig(scenario)).toEqual({ mode: "cold", keepTurns: expect.any(Number) });
		await openRpc(host, scenario).command("ttl 9");
		expect(readConfig(scenario)).toEqual({ mode: "cold", keepTurns: expect.any(Number), cacheTtlMinutes: 9 });
	});

	test("where the config cannot be written, a setting holds for now and the user is told", async () => {
		const scenario = await createScenario();
		// Permissions do not bind root, so a directory stands where the draft must go.
		mkdirSync(join(scenario.agentDir, "context-diet.json.tmp"));
		const pi = openRpc(host, scenario);
		expect(await pi.command("mode always")).toContain("was not saved");
		scenario.replies.push(...createReads(6));
		await pi.prompt("Read.");
		expect([getStubs(scenario.requests.at(-1)).length, readConfig(scenario)]).toEqual([
			3,
			{ mode: "cold", keepTurns: 2 },
		]);
	});
});
