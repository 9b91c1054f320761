// Hashes a request's system prompt and tools, and compares the hashes of two requests.
import { createHash } from "node:crypto";
import type { PrefixRecord } from "../session/journal-records.ts";
import type { PayloadSections } from "./payload-sections.ts";

const HASH_LENGTH = 11;
const TAGGED_SECTION = /^<([a-z][\w-]{0,39})>$.*?^<\/\1>/gms;
const UNTAGGED_NAME = "untagged text";

export type PrefixPart = "system" | "tools";
type Fingerprint = PrefixRecord[PrefixPart];

/** The values before and after one extension's handlers of one event. */
export interface HookStep<Value> {
	extension: string;
	input: Value;
	output: Value;
}

export interface PrefixChange {
	cause: PrefixPart;
	/** Such as "added grep" or "changed <cwd>". */
	details: string[];
	extension?: string | undefined;
}

export function hashText(text: string): string {
	return createHash("sha256").update(text).digest("base64url").slice(0, HASH_LENGTH);
}

/** Ignores the breakpoint that pi sets on the last tool. */
export function hashTools(tools: unknown[]): string {
	return hashText(JSON.stringify(tools.map((tool) => ({ ...Object(tool), cache_control: undefined }))));
}

/** Reuses each fingerprint of `previous` whose hash is unchanged. */
export function createFingerprints(
	{ system, tools }: PayloadSections,
	previous: Pick<PrefixRecord, PrefixPart> | undefined,
): Pick<PrefixRecord, PrefixPart> {
	const [systemHash, toolsHash] = [hashText(system), hashTools(tools)];
	return {
		system: previous?.system.hash === systemHash ? previous.system : { hash: systemHash, parts: hashSections(system) },
		tools:
			previous?.tools.hash === toolsHash
				? previous.tools
				: { hash: toolsHash, parts: tools.map((tool) => [getToolName(tool), hashTools([tool])]) },
	};
}

/** Tools are compared first: they precede the system prompt in the cache, and pi's system prompt lists them. */
export function findPrefixChange(previous: PrefixRecord, current: PrefixRecord): PrefixChange | undefined {
	const cause = (["tools", "system"] as const).find((part) => previous[part].hash !== current[part].hash);
	if (!cause) return undefined;
	const getStages = ({ hooks }: PrefixRecord): HookStep<string>[][] =>
		// pi applies a prompt that `before_agent_start` returned after `context_with_system`.
		["context_with_system", "before_agent_start", "before_provider_request"].map((event) =>
			hooks.filter((step) => step.event === event && step.part === cause),
		);
	return {
		cause,
		details: describeDifferences(previous[cause], current[cause]),
		extension: findResponsibleExtension(getStages(previous), getStages(current), (a, b) => a === b),
	};
}

/**
 * Returns the last extension that received matching input in both requests and returned different output, provided that
 * no later step of its stage removed the difference. A stage is the steps of one event, in the order that they apply.
 */
export function findResponsibleExtension<Value>(
	previousStages: HookStep<Value>[][],
	currentStages: HookStep<Value>[][],
	isMatch: (previous: Value, current: Value) => boolean,
): string | undefined {
	for (const [stageIndex, steps] of [...currentStages.entries()].reverse()) {
		const previousSteps = previousStages[stageIndex] ?? [];
		if (previousSteps.length !== steps.length) return undefined;
		for (const [index, step] of [...steps.entries()].reverse()) {
			const previous = previousSteps[index];
			if (previous?.extension !== step.extension) return undefined;
			if (isMatch(previous.output, step.output)) break;
			if (isMatch(previous.input, step.input)) return step.extension;
		}
	}
	return undefined;
}

function hashSections(system: string): Fingerprint["parts"] {
	const sections = new Map<string, string>();
	const untaggedText = system.replace(TAGGED_SECTION, (text, tag) => {
		sections.set(`<${tag}>`, (sections.get(`<${tag}>`) ?? "") + text);
		return "";
	});
	return [...sections.set(UNTAGGED_NAME, untaggedText.trim())].map(([name, text]) => [name, hashText(text)]);
}

function getToolName(tool: unknown): string {
	const fields = Object(tool);
	return String((fields.function ?? fields.custom ?? fields.toolSpec ?? fields).name ?? fields.type);
}

function describeDifferences(previous: Fingerprint, current: Fingerprint): string[] {
	const [before, after] = [new Map(previous.parts), new Map(current.parts)];
	const details = [...new Set([...before.keys(), ...after.keys()])]
		.filter((name) => before.get(name) !== after.get(name))
		.map((name) => `${!before.has(name) ? "added" : after.has(name) ? "changed" : "removed"} ${name}`);
	return details.length > 0 ? details : ["changed order or spacing"];
}
