import { collectContent, findMessageChange, splitPayload } from "../cache/payload-sections.ts";
import { findResponsibleExtension, type HookStep, hashText, hashTools } from "../cache/prefix-fingerprint.ts";
import type { PrefixRecord } from "../session/journal-records.ts";
import { getExtensionName } from "./extension-names.ts";
import type { HookProbe } from "./final-payload.ts";
import { ignoreErrors } from "./notifications.ts";

const MESSAGE_EVENTS = ["context", "context_with_system", "before_provider_request"];

/** The hashes of the system prompt and the tools, and the content of each message, as far as an event has them. */
interface Snapshot {
	system?: string;
	tools?: string;
	messages?: unknown[][] | undefined;
}

/** By event, the steps of its latest dispatch. */
export type HookTrace = ReadonlyMap<string, HookStep<Snapshot>[]>;

/** Records what each other extension's handlers received and returned. */
export class HookTracer {
	/** Whether to snapshot the messages too, which takes linear time for each extension. */
	tracesMessages = false;
	private readonly steps = new Map<string, HookStep<Snapshot>[]>();

	/** Starts the trace of one dispatch of `eventType`. Returns undefined if it is not traced. */
	createProbe(eventType: string): HookProbe | undefined {
		const { tracesMessages } = this;
		const steps: HookStep<Snapshot>[] = [];
		this.steps.set(eventType, steps);
		if (eventType === "context" && !tracesMessages) return undefined;
		let input: Snapshot = {};
		return (source, position, event) => {
			const snapshot = ignoreErrors(() => createSnapshot(event, tracesMessages)) ?? {};
			if (position === "before") input = snapshot;
			else steps.push({ extension: getExtensionName(source), input, output: snapshot });
		};
	}

	getTrace(): HookTrace {
		return new Map(this.steps);
	}
}

/** Returns the steps of `trace` for the system prompt and the tools, in the form that the journal stores. */
export function getPrefixSteps(trace: HookTrace): PrefixRecord["hooks"] {
	return [...trace].flatMap(([event, steps]) =>
		steps.flatMap((step) =>
			(["system", "tools"] as const).flatMap((part) => {
				const [input, output] = [step.input[part], step.output[part]];
				return input && output ? { event, extension: step.extension, part, input, output } : [];
			}),
		),
	);
}

/** Returns the extension that changed an earlier message, if the messages of both requests were traced. */
export function findMessageEditor(previous: HookTrace, current: HookTrace): string | undefined {
	const [previousStages = [], currentStages = []] = [previous, current].map((trace) =>
		MESSAGE_EVENTS.map((event) => trace.get(event) ?? []),
	);
	const steps = [...previousStages, ...currentStages].flat();
	if (steps.some(({ input, output }) => !input.messages || !output.messages)) return undefined;
	const isPrefix = (a: Snapshot, b: Snapshot): boolean => !findMessageChange(a.messages ?? [], b.messages ?? []);
	return findResponsibleExtension(previousStages, currentStages, isPrefix);
}

function createSnapshot(event: Parameters<HookProbe>[2], tracesMessages: boolean): Snapshot {
	if (event.type === "before_agent_start") return { system: hashText(event.systemPrompt) };
	if (event.type === "before_provider_request") {
		const sections = splitPayload(event.payload);
		if (!sections) return {};
		const messages = tracesMessages ? sections.messages.map((message) => collectContent(message)) : undefined;
		return { system: hashText(sections.system), tools: hashTools(sections.tools), messages };
	}
	// The other fields of a message, such as its timestamp and details, are not sent.
	const getSentContent = (message: unknown): unknown[] => {
		const { role, content, sections, summary, command, output } = Object(message);
		return collectContent([role, content, sections, summary, command, output]);
	};
	const messages = tracesMessages ? event.messages.map(getSentContent) : undefined;
	const [head] = event.messages;
	if (head?.role !== "system") return { messages };
	return { system: hashText(getSentContent(head).join("\n")), tools: hashTools(head.toolsAdded ?? []), messages };
}
