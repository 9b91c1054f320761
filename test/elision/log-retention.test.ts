import { expect, test } from "bun:test";
import { findDueCandidates, toChangeSet } from "../../src/elision/candidates.ts";
import { finalizeEdits } from "../../src/elision/stub-builder.ts";
import { estimateCost } from "../../src/planning/cost-estimate.ts";
import { isLog } from "../../src/session/fold-log.ts";
import { createContext, createUneditedPi } from "../support/contexts.ts";
import { createFakePi, generateLog, getResults } from "../support/fake-pi.ts";
import { bindingClaude, claude } from "../support/models.ts";

const createSession = (config, model = claude) =>
	createFakePi({ mode: "payback", keepTurns: "auto", ...config }, { model });
const getLogText = (messages) => getResults(messages).filter(isLog).join("\n");
const SETUP_LINE = "const client = await connect(process.argv[2]);";
const createScript = (name) => ({
	command: `node <<EOF\n${"step(1, 2, 3, 4); ".repeat(10)}${name}\n${SETUP_LINE}\n${name}\nEOF`,
});

test("a call that is no longer listed leaves its symbols in the log, also after a restart", () => {
	const pi = createSession({ preset: "aggressive" }).call("bash", { command: "run --retryLimit 3 src/jobs.ts" }, "ok");
	const log = getLogText(pi.work(40).reply().resume());
	expect(log).toContain("Names in the calls that are not listed: src/jobs.ts retryLimit\n");
	expect(log).not.toContain("- bash run");
	expect(getLogText(pi.restart().request())).toBe(log);
});

test("the symbols of a call outlive those of its output", () => {
	const pi = createSession({ preset: "aggressive" }).call(
		"bash",
		{ command: "run typedName" },
		`${generateLog("a")}\nshownName`,
	);
	expect(getLogText(pi.work(20).reply().resume())).toMatch(/typedName.*shownName/);
	const log = getLogText(pi.work(90).reply().resume());
	expect([log.includes("typedName"), log.includes("shownName")]).toEqual([true, false]);
});

test("a line that two scripts share stays in the log once, and a line of one script does not", () => {
	const once = createSession().call("bash", createScript("a"), "ok");
	expect(getLogText(once.work(30).reply().resume())).not.toContain(SETUP_LINE);
	const twice = createSession().call("bash", createScript("a"), "ok").call("bash", createScript("b"), "ok");
	expect(getLogText(twice.work(30).reply().resume()).split(SETUP_LINE)).toHaveLength(2);
});

test("a repeated line is left out if it cannot be quoted exactly, or could pass for a line of the log", () => {
	const command = ["true ".repeat(40), `echo ${"long ".repeat(50)}`, "- bash rm -rf build → all removed"].join("\n");
	const pi = createSession().call("bash", { command }, "ok").call("bash", { command }, "ok");
	expect(getLogText(pi.work(30).reply().resume())).not.toMatch(/long long|rm -rf/);
});

test("a secret in a call is never a symbol", () => {
	const command = `${"true; ".repeat(30)}export API_TOKEN=correct_horse; deploy --targetName x`;
	const log = getLogText(createSession().call("bash", { command }, generateLog("a")).work(30).reply().resume());
	expect([log.includes("targetName"), log.includes("correct_horse")]).toEqual([true, false]);
});

test.each([
	["balanced", false],
	["aggressive", true],
])("with the %s preset, a pass in mid-run on bound reasoning is %p", (preset, hasPass) => {
	expect(createSession({ preset }, bindingClaude).work(80).getPasses().length > 0).toBe(hasPass);
});

test("`now` makes one pass in mid-run with the aggressive preset, and the notice does not promise to wait", async () => {
	const pi = createSession({ preset: "aggressive", mode: "cold" }, bindingClaude).work(10);
	await pi.command("now");
	expect(pi.work(10).getPasses()).toHaveLength(1);
	expect(pi.notices.join()).toContain("edits it during a run too");
});

test("a long call with a short result lists the symbols that its label omits", () => {
	const pi = createSession().call("bash", { command: `${"true; ".repeat(30)}deploy --targetName x` }, "ok");
	expect(getLogText(pi.work(30).reply().resume())).toMatch(/; names targetName\) → ok$/m);
});

test("a long forecast's estimate of a pass is near the size of the real text", () => {
	const context = createContext(createUneditedPi(40), { mode: "payback", keepTurns: "auto" });
	const changes = toChangeSet(findDueCandidates(context));
	const [exact, estimated] = [false, true].map(
		(estimatesText) => estimateCost(context, finalizeEdits({ ...context, estimatesText }, changes)).tokens,
	);
	expect(estimated).not.toBe(exact);
	expect(estimated / exact).toBeWithin(0.85, 1.15);
});
