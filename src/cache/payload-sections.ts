// Splits the payload of any provider API into the parts that a prompt cache depends on.
import { isContainer } from "../utils/objects.ts";

/** Breakpoints move on each request without changing the prefix, and can turn a string into a list of typed parts. */
const IGNORED_KEYS = new Set(["cache_control", "cachePoint", "prompt_cache_breakpoint", "type"]);
/** The fields that vary between requests without affecting the cache. */
const VOLATILE_FIELD = /^max.*tokens$|^abortSignal$|^inferenceConfig$/i;

export interface PayloadSections {
	system: string;
	tools: unknown[];
	/** The payload's own array, with any leading system messages. */
	messages: unknown[];
	parameters: Record<string, unknown>;
}

export interface MessageChange {
	/** The zero-based index among the payload's messages. */
	index: number;
	role: string;
}

/** Returns undefined if `payload` has no known message list. Takes constant time in the number of messages. */
export function splitPayload(payload: unknown): PayloadSections | undefined {
	const { config, toolConfig, ...fields } = Object(payload);
	const { messages, input, contents, system, instructions, systemInstruction, tools, ...parameters } = {
		...fields,
		...config,
	};
	const list: unknown = messages ?? input ?? contents;
	if (!Array.isArray(list)) return undefined;
	let systemMessageCount = 0;
	while (["system", "developer"].includes(list[systemMessageCount]?.role)) systemMessageCount++;
	const systemContents = list.slice(0, systemMessageCount).map(({ content }) => content);
	return {
		system: collectContent([system, instructions, systemInstruction, systemContents]).join("\n"),
		tools: [tools ?? toolConfig?.tools ?? []]
			.flat()
			.flatMap((tool) => tool?.functionDeclarations ?? tool)
			// A deferred tool is not part of the cached prefix.
			.filter((tool) => isContainer(tool) && !tool.cachePoint && !tool.defer_loading),
		messages: list,
		parameters,
	};
}

/** The primitive values in `value`, in order, without cache breakpoints. Strings are shared, not copied. */
export function collectContent(value: unknown, values: unknown[] = []): unknown[] {
	if (isContainer(value)) {
		for (const key in value) if (!IGNORED_KEYS.has(key)) collectContent(value[key], values);
	} else if (value !== undefined) values.push(value);
	return values;
}

/** Returns the first message of `previous` that `current` has changed or removed. */
export function findMessageChange(previous: unknown[], current: unknown[]): MessageChange | undefined {
	const index = previous.findIndex((message, messageIndex) => {
		const [before, after] = [collectContent(message), collectContent(current[messageIndex])];
		return before.length !== after.length || before.some((value, valueIndex) => value !== after[valueIndex]);
	});
	const { role, type } = Object(previous[index]);
	return index === -1 ? undefined : { index, role: String(role ?? type ?? "unknown") };
}

export function findChangedParameters(previous: PayloadSections, current: PayloadSections): string[] {
	return Object.keys({ ...previous.parameters, ...current.parameters }).filter(
		(name) =>
			!VOLATILE_FIELD.test(name) &&
			JSON.stringify(previous.parameters[name]) !== JSON.stringify(current.parameters[name]),
	);
}
