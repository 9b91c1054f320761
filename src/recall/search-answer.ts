import { RECALL_SCHEME, SEARCH_HINT } from "../session/placeholders.ts";
import type { VisibilityContext } from "../session/visibility.ts";
import { mayQuote } from "../session/visibility.ts";
import { pluralize } from "../utils/format.ts";
import { toSingleLine } from "../utils/text.ts";
import type { RecallTarget } from "./recall-targets.ts";
import { type SearchHit, searchElided } from "./search.ts";

const MAX_LABEL_CHARS = 100;

/**
 * The search result for the model. It includes only text that its provider may be sent, and a count of the skipped
 * targets.
 */
export function searchForModel(context: VisibilityContext, query: string): string {
	if (!query.trim()) return SEARCH_HINT;
	let skippedCount = 0;
	const isSearchable = (target: RecallTarget): boolean => {
		const isAllowed = mayQuote(context, target);
		if (!isAllowed && target.text) skippedCount++;
		return isAllowed;
	};
	const hits = searchElided(context.session, query, isSearchable);
	if (skippedCount === 0) return formatHits(hits, query);
	const skippedNotice = `${pluralize(skippedCount, "elided message")} could not be searched, because another extension may withhold text from this provider. What you are looking for may be there: read the source again.`;
	return hits.length > 0
		? `${formatHits(hits, query)}\n\n${skippedNotice}`
		: `This search is incomplete. ${skippedNotice}`;
}

/** The search result for the user, who may see the whole session. */
export function searchForUser({ session }: VisibilityContext, query: string): string {
	return formatHits(
		searchElided(session, query, () => true),
		query,
	);
}

function formatHits(hits: SearchHit[], query: string): string {
	if (hits.length === 0) return `Nothing that has been elided holds any of: ${toSingleLine(query, MAX_LABEL_CHARS)}`;
	const formatHit = ({ target, lines }: SearchHit): string =>
		[
			`${toSingleLine(target.describeSource(), MAX_LABEL_CHARS)} (turn ${target.owner.turn}): read ${RECALL_SCHEME}${target.id}`,
			...lines.map(({ number, text }) => `  ${number}: ${text}`),
		].join("\n");
	return hits.map(formatHit).join("\n\n");
}
