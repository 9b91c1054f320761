import { collectStrings } from "../utils/objects.ts";
import { getPromptText } from "./message-integrity.ts";
import {
	type ArgumentsPart,
	type Call,
	getCalls,
	type IndexedMessage,
	type MessagePart,
	type OutputPart,
} from "./message-parts.ts";
import { getRecallId } from "./placeholders.ts";

/** The reason why the model needs a part regardless of its age. */
export type Role = "instructions" | "answer" | "recall" | "plan";

const INSTRUCTION_FILE =
	/\b(?:SKILL|AGENTS|CLAUDE|GEMINI|copilot-instructions)(?:\.\w+)?\.md\b|\.(?:cursor|cline|windsurf)[/\\]?rules\b/i;
const DOCUMENT = /\.(?:mdx?|txt|rst|ya?ml|json)\b|[/\\]\*(?!\S)/;
const SKILL_DIRECTORY = /\b(?:skills?|references)[/\\]/;
const SKILL_PATH = /([^\s"'=]{1,500})[/\\]SKILL\.md/g;
const SKILL_FRONT_MATTER = /^---\r?\nname:.*\r?\ndescription:/m;
const PLAN_FILE = /\b(?:plans?|todos?|tasks)(?:[-_./\\][\w.-]*)?\.(?:md|txt)\b|[-_]plan\.md\b/i;

const TOOL_NAME_PATTERNS: [Role, RegExp][] = [
	["answer", /\b(?:ask|askuser\w*|question\w*|interview|clarify|elicit\w*|user input)\b/],
	["instructions", /\bskills?\b/],
	["plan", /\b(?:todo\w*|plans?|tasks|task ?list|checklist)\b/],
];
/** A shorter result of a plan tool acknowledges a change, and does not replace the list. */
const MIN_PLAN_CHARS = 400;
/** Longer arguments are content, except for a command or a script. */
const MAX_PATH_CHARS = 500;

/** Classifies each part once, in the order of the transcript. */
export class RoleIndex {
	private readonly roles = new Map<MessagePart, Role>();
	private readonly skillDirectories = new Set<string>();
	private readonly latestPlans = new Map<string, MessagePart>();

	/** The role that protects `part` from elision, if any. A plan or instructions lose it when superseded. */
	getRole(part: MessagePart): Role | undefined {
		const role = this.roles.get(part);
		const successor = part.supersededBy;
		if (role === "instructions" && successor?.tool === "read" && this.roles.get(successor) === role) return undefined;
		return role === "plan" && successor && (successor.tool === "write" || successor.chars >= MIN_PLAN_CHARS)
			? undefined
			: role;
	}

	add({ message, parts }: IndexedMessage): void {
		// pi expands `/skill:name` into the user's message.
		this.addSkillDirectories(getPromptText(message)?.slice(0, MAX_PATH_CHARS) ?? "");
		for (const part of parts) if (part.kind !== "thinking") this.classifyPart(part);
	}

	private classifyPart(part: OutputPart | ArgumentsPart): void {
		const calls = getCalls(part);
		const roles = calls.map((call) => this.classifyCall(call));
		const isSkill = part.kind === "output" && SKILL_FRONT_MATTER.test(part.text.slice(0, MAX_PATH_CHARS));
		const role = isSkill ? "instructions" : (roles.find((role) => role && role !== "plan") ?? roles.find(Boolean));
		if (!role) return;
		this.roles.set(part, role);
		const planCall = role === "plan" && calls.find(({ tool }) => getToolRole(tool) === "plan");
		if (!planCall || part.chars < MIN_PLAN_CHARS || (part.kind === "output" && part.isError)) return;
		const planKey = `${planCall.tool} ${planCall.input.action}`;
		const previousPlan = this.latestPlans.get(planKey);
		if (previousPlan) this.roles.delete(previousPlan);
		this.latestPlans.set(planKey, part);
	}

	private classifyCall(call: Call): Role | undefined {
		if (getRecallId(call) !== undefined) return "recall";
		const pathText = getPathText(call);
		this.addSkillDirectories(pathText);
		const isInSkill =
			SKILL_DIRECTORY.test(pathText) || [...this.skillDirectories].some((directory) => pathText.includes(directory));
		if (INSTRUCTION_FILE.test(pathText) || (isInSkill && DOCUMENT.test(pathText))) return "instructions";
		return getToolRole(call.tool) ?? (PLAN_FILE.test(pathText) ? "plan" : undefined);
	}

	private addSkillDirectories(text: string): void {
		if (!text.includes("SKILL.md")) return;
		for (const [, directory = ""] of text.matchAll(SKILL_PATH))
			if (/\w/.test(directory)) this.skillDirectories.add(directory);
	}
}

/** The arguments that may contain paths: `command`, `code` or `path`, or else all short single-line strings. */
function getPathText({ input }: Call): string {
	const pathText = input.command ?? input.code ?? input.path;
	if (typeof pathText === "string") return pathText;
	return collectStrings(input)
		.filter((text) => text.length <= MAX_PATH_CHARS && !text.includes("\n"))
		.join(" ");
}

function getToolRole(tool: string): Role | undefined {
	const words = tool.replace(/([a-z])(?=[A-Z])|_/g, "$1 ").toLowerCase();
	return TOOL_NAME_PATTERNS.find(([, pattern]) => pattern.test(words))?.[0];
}
