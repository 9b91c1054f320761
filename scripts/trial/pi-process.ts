// A real pi in RPC mode, in a process of its own.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import type { AssistantMessage, Usage } from "@earendil-works/pi-ai";
import { CURRENT_PI } from "../../examples/pi-cli.ts";

/** The fields of pi's events that a trial reads. */
export interface PiEvent {
	type: string;
	method?: string;
	success?: boolean;
	error?: string;
	message?: AssistantMessage | string;
	entry?: { type: string; usage?: Usage };
	result?: { usage?: Usage };
}

export class PiProcess {
	readonly events = new EventEmitter<{ event: [PiEvent] }>();
	private readonly child: ChildProcessWithoutNullStreams;
	private readonly closed: Promise<unknown>;
	private stderr = "";

	constructor(args: string[], cwd: string) {
		// In a process group of its own, so that Ctrl+C does not end it before it has ended the agent's commands.
		this.child = spawn(process.execPath, [CURRENT_PI, "--mode", "rpc", ...args], { cwd, detached: true });
		this.closed = once(this.child, "close");
		let partialLine = "";
		// Only a line feed ends an event. readline would also split at U+2028 inside a string.
		this.child.stdout.setEncoding("utf8").on("data", (text: string) => {
			const lines = (partialLine + text).split("\n");
			partialLine = lines.pop() ?? "";
			for (const line of lines) if (line.startsWith("{")) this.events.emit("event", JSON.parse(line));
		});
		this.child.stderr.on("data", (text) => (this.stderr += text));
		this.child.stdin.on("error", () => undefined);
	}

	/** Sends a prompt or a command, and returns the first event that satisfies `isAnswer`. Throws if pi rejects it or exits. */
	async sendPrompt(message: string, isAnswer: (event: PiEvent) => boolean): Promise<PiEvent> {
		const { promise, resolve, reject } = Promise.withResolvers<PiEvent>();
		const onEvent = (event: PiEvent): void => {
			if (event.type === "response" && !event.success) reject(new Error(event.error));
			else if (isAnswer(event)) resolve(event);
		};
		this.events.on("event", onEvent);
		void this.closed.then(() => reject(new Error(`pi exited: ${this.stderr.slice(-300)}`)));
		this.child.stdin.write(`${JSON.stringify({ type: "prompt", message })}\n`);
		return promise.finally(() => this.events.off("event", onEvent));
	}

	/** Ends the agent's run, as Escape does. */
	abort(): void {
		this.child.stdin.write('{"type":"abort"}\n');
	}

	/** pi ends the commands that its agent has started, too. */
	async stop(): Promise<void> {
		this.child.kill("SIGTERM");
		await this.closed;
	}
}
