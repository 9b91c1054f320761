// pi's command line in a process of its own.
import { CURRENT_PI, EXTENSION, getNodeVersion, OLD_PI, ONLY_NAMED_RESOURCES } from "../../examples/pi-cli.ts";
import { afterTest, waitUntil } from "./scratch.ts";

export const ON_BUN = { name: "pi 1.12 on Bun", argv: [process.execPath, CURRENT_PI] };
export const HOSTS = [
	ON_BUN,
	{ name: `pi 0.73.1 on Node ${getNodeVersion("node")}`, argv: ["node", OLD_PI], isOld: true },
	{ name: `pi 1.12 on Node ${getNodeVersion("node")}`, argv: ["node", CURRENT_PI] },
];

export const WITH_EXTENSION = [...ONLY_NAMED_RESOURCES, "-e", EXTENSION];

function spawnPi(host, { agentDir, cwd }, args, env, stdin) {
	const child = Bun.spawn([...host.argv, ...args], {
		cwd,
		env: { ...process.env, PI_CODING_AGENT_DIR: agentDir, ...env },
		stdin,
		stderr: "pipe",
	});
	afterTest(() => {
		child.kill(9);
		return child.exited;
	});
	return child;
}

export async function runPi(host, scenario, args, env) {
	const child = spawnPi(host, scenario, args, env, "ignore");
	const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
	if (code !== 0) throw new Error(`pi ended with ${code}: ${stderr}`);
	return { stdout, stderr };
}

/** pi in RPC mode. */
export function openRpc(host, scenario, args = []) {
	const child = spawnPi(host, scenario, ["--mode", "rpc", ...WITH_EXTENSION, ...args], {}, "pipe");
	const events = [];
	void (async () => {
		let rest = "";
		for await (const chunk of child.stdout.pipeThrough(new TextDecoderStream())) {
			const lines = (rest + chunk).split("\n");
			rest = lines.pop();
			events.push(...lines.map((line) => JSON.parse(line)));
		}
	})();
	const sendCommand = async (command, isAnswer) => {
		const from = events.length;
		child.stdin.write(`${JSON.stringify(command)}\n`);
		child.stdin.flush();
		await waitUntil(() => events.slice(from).some(isAnswer));
		return events.slice(from).find(isAnswer);
	};
	return {
		child,
		events,
		ask: (command) => sendCommand(command, ({ type }) => type === "response"),
		prompt: (message) =>
			sendCommand({ type: "prompt", message }, ({ type }) => type === (host.isOld ? "agent_end" : "agent_settled")),
		command: async (input) =>
			(
				await sendCommand(
					{ type: "prompt", message: `/context-diet ${input}`.trim() },
					({ method }) => method === "notify",
				)
			).message,
	};
}
