// Opens a real pi on a temporary project, with only this extension and a scripted model. Without a terminal it plays
// the script by itself.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isLog } from "../src/session/fold-log.ts";
import { formatCount } from "../src/utils/format.ts";
import { truncateText } from "../src/utils/text.ts";
import { CURRENT_PI, EXTENSION, ONLY_NAMED_RESOURCES } from "./pi-cli.ts";
import { getMessageText, type Reply, startProvider, type WireRequest } from "./scripted-provider.ts";

const CACHE_TTL_SECONDS = 300;
const MODULE_COUNT = 30;
const CHECK_COUNT = 50;

type Call = NonNullable<Reply["calls"]>[0];
const reads = Array.from({ length: MODULE_COUNT }, (_, file): Call => ["read", { path: `src/module-${file}.ts` }]);
const checks = Array.from(
	{ length: CHECK_COUNT },
	(_, check): Call => ["bash", { command: `echo check ${check + 1} passed` }],
);
const SCRIPTED_CALLS: Call[] = [["read", { path: "AGENTS.md" }], ...reads.slice(0, -3), ...checks, ...reads.slice(-3)];

function getScriptedReply({ messages, tokens, tools }: WireRequest): Reply {
	if (!tools) return { text: "## Goal\nReview the project. All modules were read and found in order." };
	const turn = provider.requests.length - 1;
	const isFirstRun = messages.filter((message) => message.role === "user").length === 1;
	const call = isFirstRun && SCRIPTED_CALLS[turn];
	if (call) return { calls: [call] };
	if (isFirstRun) {
		const text = `I read ${MODULE_COUNT} files, and a request now carries ${formatCount(tokens)} tokens.`;
		return { text: `${text} Send any message, and I will look at the first file again.` };
	}
	if (messages.at(-1)?.role === "tool") {
		return { text: "The original came back exactly. Now try `/context-diet`, then `/context-diet show`." };
	}
	const lines = messages.flatMap((message) => getMessageText(message).split("\n"));
	const stub =
		lines.find((line) => line.includes("module-0.ts") && line.includes("[elided")) ??
		lines.find((line) => line.includes("[elided"));
	const path = stub?.match(/context-diet:[\w-]+/)?.[0];
	if (!path) return { text: `Nothing is left out of this request of ${formatCount(tokens)} tokens.` };
	const text = `This request is ${formatCount(tokens)} tokens. Where the first file was, I now see:\n\n\`${stub}\``;
	return { text, calls: [["read", { path, limit: 3 }]] };
}

async function runPi(stdio: "inherit" | "ignore", ...args: string[]): Promise<void> {
	const resourceArgs = [...ONLY_NAMED_RESOURCES, "-e", EXTENSION];
	const env = { ...process.env, PI_CODING_AGENT_DIR: agentDir, PI_OFFLINE: "1", PI_CACHE_RETENTION: "short" };
	const sessionArgs = ["--session-dir", join(tempDirectory, "sessions")];
	const pi = spawn(
		process.execPath,
		[CURRENT_PI, ...resourceArgs, ...sessionArgs, "--model", "scripted/model", ...args],
		{
			cwd: project,
			env,
			stdio,
		},
	);
	const [code] = await once(pi, "exit");
	if (code) throw new Error(`pi exited with code ${code}. Expected 0`);
}

async function playWithoutTerminal(): Promise<void> {
	for (const [name, settings] of Object.entries({ "Plain pi:": "enabled=false", "With the diet:": "enabled=true" })) {
		provider.requests.length = 0;
		await runPi("ignore", "--context-diet", settings, "-p", "Review this project.");
		const { requests } = provider;
		const sent = formatCount(requests.reduce((total, { tokens }) => total + tokens, 0));
		console.log(
			`${name.padEnd(15)} ${requests.at(-1)?.tokens} tokens in the last of ${requests.length} requests, ${sent} in all`,
		);
	}
	const logs = provider.requests.at(-1)?.messages.map(getMessageText).filter(isLog) ?? [];
	console.log(`Folded:         ${logs.join("\n").match(/^- /gm)?.length ?? 0} calls, each now one line of a log`);
	for (const line of logs.join("\n").split("\n").slice(2, 4)) console.log(`                ${truncateText(line, 100)}`);
	await runPi("ignore", "--continue", "-p", "Carry on.");
	console.log(`Recalled:       ${provider.requests.at(-1)?.messages.map(getMessageText).at(-1)?.split("\n")[0]}`);
}

const tempDirectory = mkdtempSync(join(tmpdir(), "diet-demo-"));
const [agentDir, project] = [join(tempDirectory, "agent"), join(tempDirectory, "project")];
const provider = await startProvider({ script: getScriptedReply, cacheSeconds: CACHE_TTL_SECONDS, window: 100_000 });
try {
	mkdirSync(agentDir);
	mkdirSync(join(project, "src"), { recursive: true });
	writeFileSync(join(agentDir, "models.json"), provider.getModelsJson());
	writeFileSync(join(agentDir, "settings.json"), JSON.stringify({ quietStartup: true }));
	writeFileSync(join(project, "AGENTS.md"), "- Keep each step small, and check it.\n".repeat(260));
	for (let file = 0; file < MODULE_COUNT; file++) {
		const lines = Array.from(
			{ length: 60 + ((file * 37) % 140) },
			(_, line) => `export const step${line} = (value: number) => value * ${file + line};`,
		);
		writeFileSync(join(project, `src/module-${file}.ts`), lines.join("\n"));
	}
	if (process.stdin.isTTY && process.stdout.isTTY)
		await runPi("inherit", ...process.argv.slice(2), "Review this project.");
	else await playWithoutTerminal();
} finally {
	provider.close();
	rmSync(tempDirectory, { recursive: true, force: true });
}
