import type { SystemMessage } from "@earendil-works/pi-ai";
import { sumBy } from "../utils/math.ts";
import { getText } from "../utils/text.ts";

const CONTEXT_FILE = /<project_instructions path="([^"\n]*)">.*?<\/project_instructions>/gs;
const SKILLS = /<skills>.*?<\/skills>|<available_skills>.*?<\/available_skills>/gs;
/** The sections that pi writes itself. The others come from the user or an extension. */
const PI_SECTIONS = new Set(["", "preamble", "tools", "rules", "docs", "model", "cwd", "project_context", "skills"]);

/** A part of the system prompt, or one tool. `name` is a file path, a section name or a tool name. */
export interface PromptPart {
	kind: "prompt" | "section" | "file" | "skills" | "tool";
	name: string;
	chars: number;
}

/** The system prompt and the tools that result from a branch's system messages. */
export class SystemPrompt {
	chars = 0;
	/** Replaced by a new array on each change. */
	parts: readonly PromptPart[] = [];
	private readonly base: PromptPart[] = [];
	private readonly sections = new Map<string, PromptPart[]>();
	private readonly tools = new Map<string, PromptPart>();

	add({ content, sections = {}, toolsAdded = [], toolsRemoved = [] }: Omit<SystemMessage, "role" | "timestamp">): void {
		this.base.push(...parsePromptParts("", getText(content ?? "")));
		for (const [name, text] of Object.entries(sections)) this.sections.set(name, parsePromptParts(name, text ?? ""));
		for (const { name } of toolsRemoved) this.tools.delete(name);
		for (const tool of toolsAdded)
			this.tools.set(tool.name, { kind: "tool", name: tool.name, chars: JSON.stringify(tool).length });
		this.parts = [this.base, ...this.sections.values(), ...this.tools.values()].flat();
		this.chars = sumBy(this.parts, ({ chars }) => chars);
	}
}

function parsePromptParts(section: string, text: string): PromptPart[] {
	const parts: PromptPart[] = [];
	const createExtractor =
		(kind: "file" | "skills") =>
		({ length }: string, path: unknown): string => {
			parts.push({ kind, name: kind === "file" ? String(path) : "", chars: length });
			return "";
		};
	const remainingText = text.replace(CONTEXT_FILE, createExtractor("file")).replace(SKILLS, createExtractor("skills"));
	const identity = PI_SECTIONS.has(section)
		? ({ kind: "prompt", name: "" } as const)
		: ({ kind: "section", name: section } as const);
	return remainingText ? [...parts, { ...identity, chars: remainingText.length }] : parts;
}
