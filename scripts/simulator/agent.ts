// Plays the model's side of a script. Re-fetches content that the next turn quotes and the request lacks.
import type { ToolCall, ToolResultMessage } from "@earendil-works/pi-ai";
import type { ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { advanceClock } from "./clock.ts";
import type { VisibleContent } from "./messages.ts";
import { RecordedHistory } from "./need.ts";
import { isTurn, type Step, type Turn } from "./script.ts";

const REFETCH_OUTPUT_TOKENS = 80;
const NO_RESULT: Result = { content: [{ type: "text", text: "Aborted." }], isError: true };

type Call = Pick<ToolCall, "id" | "name" | "arguments">;
type Result = Pick<ToolResultMessage, "content"> & { isError?: boolean };

export interface Answer extends Pick<Turn, "text" | "output" | "reasoningTokens"> {
	calls: Call[];
	followsPrompt?: boolean;
}

export class Agent {
	readonly totals = { refetches: 0, gaps: 0 };
	/** The index of the next step. */
	position = 0;

	private readonly steps: Step[];
	private readonly results = new Map<string, Result>();
	private history = new RecordedHistory();
	private refetchedFor: Turn | undefined;

	constructor(steps: Step[]) {
		this.steps = steps;
	}

	get next(): Step | undefined {
		return this.steps[this.position];
	}

	/** Advances past a prompt or compaction step, which the caller executes. */
	skipStep(): void {
		if (this.steps[this.position++]?.kind === "compact") this.history = new RecordedHistory();
	}

	createAnswer(request: VisibleContent[]): Answer {
		const { next: turn, history, totals } = this;
		if (!isTurn(turn)) return { text: "Done.", calls: [], output: 2, reasoningTokens: 0 };
		const isFirstTry = this.refetchedFor !== turn;
		const followsPrompt = isFirstTry && this.steps[this.position - 1]?.kind === "prompt";
		const refetch = isFirstTry && history.findRefetch(turn.message, request);
		if (refetch || (isFirstTry && history.usesLostName(turn.message, request))) totals.gaps++;
		if (refetch) {
			this.refetchedFor = turn;
			totals.refetches++;
			const calls = [this.registerCall(refetch, refetch)];
			return { text: "", calls, output: REFETCH_OUTPUT_TOKENS, reasoningTokens: 0, followsPrompt };
		}
		this.position++;
		history.addTurn(
			turn.message,
			turn.calls.flatMap(({ result }) => result ?? []),
		);
		return {
			...turn,
			calls: turn.calls.map((call) => this.registerCall(call, call.result ?? NO_RESULT)),
			followsPrompt,
		};
	}

	/** Stubs for every tool in the script. Each returns the recorded result, at the time of the next request. */
	createTools(): ToolDefinition[] {
		const called = this.steps.filter(isTurn).flatMap(({ calls }) => calls.map(({ name }) => name));
		const execute: ToolDefinition["execute"] = async (id) => {
			const { content, isError } = this.results.get(id.split("|")[0] ?? "") ?? NO_RESULT;
			const { next } = this;
			if (isTurn(next)) await advanceClock(next.at);
			return { content, isError, details: {}, terminate: !isTurn(next) };
		};
		return [...new Set(["read", "bash", "edit", "write", ...called])].map((name) => ({
			name,
			label: name,
			description: name,
			parameters: Type.Object({}),
			executionMode: "sequential",
			execute,
		}));
	}

	private registerCall(call: Omit<Call, "id">, result: Result): Call {
		const id = `call_${this.results.size + 1}`;
		this.results.set(id, result);
		return { id, name: call.name, arguments: call.arguments };
	}
}
