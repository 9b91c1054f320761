import type { ArgumentsPart, OutputPart } from "../session/message-parts.ts";
import { formatPlaceholder } from "../session/placeholders.ts";
import { formatCount, pluralize } from "../utils/format.ts";

/** The placeholder for a stale output or argument. Apart from `detail`, it reveals only the size of `part`. */
export function buildStubText(part: OutputPart | ArgumentsPart, detail?: string): string {
	if (part.kind === "arguments")
		return formatPlaceholder([pluralize(part.chars, "char"), detail ?? []].flat().join(", "), part.id);
	const size = `${formatCount(part.text.length)} chars${part.hasImages ? " and an image" : ""}`;
	const annotation = part.tool === "read" && !part.isError ? "an old snapshot" : detail;
	return formatPlaceholder(annotation ? `${size}, ${annotation}` : size, part.id);
}
