import type { PlanningContext } from "../planning-context.ts";
import type { PartRule } from "../policy.ts";
import type { KnownEdit } from "../session/edit-kinds.ts";
import type { ArgumentsPart, MessagePart, OutputPart } from "../session/message-parts.ts";
import { formatPlaceholder } from "../session/placeholders.ts";
import { pluralize } from "../utils/format.ts";
import { splitHeadAndTail } from "../utils/text.ts";
import { getStaticProtection } from "./protections.ts";
import { getStaleTurns } from "./retention.ts";
import { buildStubText } from "./stub-text.ts";

/** pi's built-in tools truncate their output to 50 KB and append a notice. */
const PI_TRUNCATION = { tools: new Set(["read", "bash", "powershell", "grep", "find", "ls"]), maxChars: 53_000 };

/** Replaces stale output with a stub, and the content of a stale write or edit with a placeholder. */
export const STALE_TEXT_RULE: PartRule<OutputPart | ArgumentsPart> = {
	appliesTo: (part, context): part is OutputPart | ArgumentsPart =>
		part.kind !== "thinking" && !getStaticProtection(part, context),
	getOverdueTurns: getStaleTurns,
	createEdit: createStubEdit,
};

/** A result above `maxToolResultChars` is trimmed to its head and tail, at any age. */
export const OVERSIZE_OUTPUT_RULE: PartRule<OutputPart> = {
	appliesTo: isOversize,
	getOverdueTurns: (part, { session }) => session.transcript.getAge(part),
	createEdit: createTrimEdit,
};

export function createStubEdit(part: OutputPart | ArgumentsPart): KnownEdit {
	return { kind: part.kind === "output" ? "stub" : "args", id: part.id, text: buildStubText(part) };
}

function isOversize(part: MessagePart, { session, config }: PlanningContext): part is OutputPart {
	const maxChars = config.maxToolResultChars;
	if (part.kind !== "output" || maxChars === 0 || part.text.length <= maxChars) return false;
	if (part.owner.message.role !== "toolResult" || session.transcript.roles.getRole(part)) return false;
	return (
		!session.journal.recalled.has(part) &&
		!(PI_TRUNCATION.tools.has(part.tool) && part.text.length <= PI_TRUNCATION.maxChars)
	);
}

function createTrimEdit(part: OutputPart, { config }: PlanningContext): KnownEdit {
	const maxChars = config.maxToolResultChars;
	const formatGap = (chars: number): string => `\n${formatPlaceholder(pluralize(chars, "char"), part.id)}\n`;
	const [head, tail] = splitHeadAndTail(part.text, maxChars - formatGap(part.text.length).length);
	const keptChars = { head: head.length, tail: tail.length };
	return {
		kind: "bound",
		id: part.id,
		text: formatGap(part.text.length - keptChars.head - keptChars.tail),
		...keptChars,
	};
}
