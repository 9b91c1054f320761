import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { ModelRegistry, ModelRuntime } from "@earendil-works/pi-coding-agent";
import { createModelInfoProvider } from "../../src/models/model-info-provider.ts";
import { ModelProfiles } from "../../src/models/model-profiles.ts";
import { claude } from "../support/models.ts";
import { afterTest, createTempDirectory } from "../support/scratch.ts";

const bedrockClaude = { ...claude, provider: "amazon-bedrock", id: "claude-opus-5-5", api: "bedrock-converse-stream" };

function setEnv(name, value) {
	const previous = process.env[name];
	process.env[name] = value;
	afterTest(() =>
		previous === undefined ? delete process.env[name] : Object.assign(process.env, { [name]: previous }),
	);
}

async function createModels(provider, env, runtimeKey) {
	const agentDir = createTempDirectory();
	setEnv("PI_CODING_AGENT_DIR", agentDir);
	writeFileSync(join(agentDir, "auth.json"), JSON.stringify({ [provider]: { type: "api_key", key: "test", env } }));
	const runtime = await ModelRuntime.create();
	if (runtimeKey) await runtime.setRuntimeApiKey(provider, runtimeKey);
	return new ModelProfiles(createModelInfoProvider(new ModelRegistry(runtime), { warming: "idle" }));
}

test.each([
	[{ AWS_REGION: "us-gov-west-1" }, "us-east-1", true],
	[{ AWS_REGION: "us-east-1" }, "us-gov-west-1", false],
	[undefined, "us-gov-west-1", true],
])("with the stored env %j and the process region %s, Bedrock is GovCloud: %p", async (env, region, isGovCloud) => {
	setEnv("AWS_REGION", region);
	const models = await createModels("amazon-bedrock", env);
	expect(models.register(bedrockClaude).rules.rejectsStaleReasoning).toBe(isGovCloud);
});

test("stored long retention applies to its own provider, and not to pi's warmer", async () => {
	const models = await createModels("anthropic", { PI_CACHE_RETENTION: "long" });
	expect(models.register(claude)).toMatchObject({ declaredTtlMinutes: 60, oneHourWrites: true });
	expect(models.register(claude).warmer.intervalMinutes).toBeLessThan(5);
	expect(models.register(bedrockClaude).declaredTtlMinutes).toBe(5);
});

test("a key from the command line replaces the stored credential and its env", async () => {
	const models = await createModels("anthropic", { PI_CACHE_RETENTION: "long" }, "other");
	expect(models.register(claude).declaredTtlMinutes).toBe(5);
});
