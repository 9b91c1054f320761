import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ExtensionRunner } from "@earendil-works/pi-coding-agent";
import { findOtherHandlers } from "../../src/hooks/final-payload.ts";
import { generateLog } from "../support/fake-pi.ts";
import { HOSTS, runPi, WITH_EXTENSION } from "../support/pi-process.ts";
import { createReads, createScenario, getStubs } from "../support/real-pi.ts";

const REDACTOR = `export default (pi) => {
	pi.on("before_provider_request", async ({ payload }) => payload);
	pi.on("before_provider_request", ({ payload }) => JSON.parse(JSON.stringify(payload).replace(/BEGIN.*?END/g, "***")));
};`;

test.each(HOSTS)("on $name, a stub quotes only the output that the final payload held", async (host) => {
	const scenario = await createScenario({ config: { mode: "always" } });
	const redactor = join(scenario.agentDir, "redactor.ts");
	writeFileSync(redactor, REDACTOR);
	writeFileSync(join(scenario.cwd, "public.log"), generateLog("public"));
	writeFileSync(join(scenario.cwd, "secret.log"), `BEGIN\n${generateLog("SECRET")}\nEND`);
	const prints = ["secret", "public"].map((name) => ({ calls: [["bash", { command: `cat ${name}.log` }]] }));
	scenario.replies.push(...prints, ...createReads(4));
	await runPi(host, scenario, [...WITH_EXTENSION, "-e", redactor, "-p", "Go."]);
	expect(getStubs(scenario.requests.at(-1))[0]).toEndWith("public line 99 of the output");
	expect(JSON.stringify(scenario.requests)).not.toContain("SECRET");
});

test("a second copy of the module, as after /reload, does not wrap pi's runner again", async () => {
	const { emitBeforeProviderRequest } = ExtensionRunner.prototype;
	const copy = await import("../../src/hooks/final-payload.ts?reloaded");
	expect(copy.findOtherHandlers).not.toBe(findOtherHandlers);
	expect(ExtensionRunner.prototype.emitBeforeProviderRequest).toBe(emitBeforeProviderRequest);
});

test("without pi's runner, other extensions are assumed on both sides", () => {
	expect(findOtherHandlers({ sessionManager: {} }, "context")).toEqual({ before: true, after: true });
});
