// Searches the text that has been elided or compacted. There is no index, so a session that never searches has no
// overhead.

import { getRecallId, getSearchQuery, omitImitatedPlaceholders } from "../session/placeholders.ts";
import type { VisibilityContext } from "../session/visibility.ts";
import { sumBy } from "../utils/math.ts";
import { measureText, sliceStart, toPrintable, truncateText } from "../utils/text.ts";
import { getRecallTargets, type RecallTarget } from "./recall-targets.ts";

const MAX_TERMS = 12;
const MAX_TERM_CHARS = 200;
const MAX_HITS = 5;
const MAX_LINES_PER_HIT = 3;
const MAX_LINE_CHARS = 160;
/** The number of recall targets, those with the rarest terms, that are scored line by line. */
const SHORTLIST_SIZE = 30;

export interface SearchHit {
	target: RecallTarget;
	/** The target's highest-scoring lines in order, each truncated around a matched term. */
	lines: { number: number; text: string }[];
}

/** A query term in upper case, in each Unicode normalisation form, and its inverse document frequency. */
interface SearchTerm {
	forms: string[];
	/** Matches the same ASCII texts as `forms`, in any case. */
	asciiPattern: RegExp;
	weight: number;
}

/** The best matches for `query` among the elided recall targets that pass `mayShow`. Ties are ordered newest first. */
export function searchElided(
	session: VisibilityContext["session"],
	query: string,
	mayShow: (target: RecallTarget) => boolean,
): SearchHit[] {
	const terms = parseQuery(query);
	const targets = terms.length > 0 ? getElidedTargets(session).filter(mayShow).reverse() : [];
	const matches = targets
		.map((target) => ({ target, matchedTerms: findTerms(target.text, terms) }))
		.filter(({ matchedTerms }) => matchedTerms.length > 0);
	for (const term of terms) {
		term.weight = Math.log(
			1 + targets.length / (sumBy(matches, ({ matchedTerms }) => Number(matchedTerms.includes(term))) || 1),
		);
	}
	const shortlist = matches
		.map(({ target, matchedTerms }) => ({ target, score: sumWeights(matchedTerms) }))
		.sort((a, b) => b.score - a.score)
		.slice(0, SHORTLIST_SIZE)
		.map(({ target, score }) => ({ target, score, ...selectBestLines(target.text, terms) }))
		.sort((a, b) => b.score + b.lineScore - a.score - a.lineScore);
	const joinHitLines = ({ lines }: SearchHit): string => lines.map(({ text }) => text).join("\n");
	return shortlist
		.filter((hit, index) => shortlist.findIndex((other) => joinHitLines(other) === joinHitLines(hit)) === index)
		.slice(0, MAX_HITS);
}

function getElidedTargets({ transcript, journal }: VisibilityContext["session"]): RecallTarget[] {
	const isElided = ({ owner, part }: RecallTarget): boolean =>
		owner.index < transcript.firstLiveIndex || (part ? journal.edits.has(part) : journal.isFolded(owner));
	const targets: RecallTarget[] = [];
	for (const message of transcript.messages) {
		for (const target of getRecallTargets(message)) {
			if (isElided(target) && !isRecallOrSearchResult(target)) targets.push(target);
		}
	}
	return targets;
}

/** The result of a recall or a search only repeats other recall targets. */
function isRecallOrSearchResult({ part }: RecallTarget): boolean {
	return part?.kind === "output" && (getRecallId(part) ?? getSearchQuery(part)) !== undefined;
}

function parseQuery(query: string): SearchTerm[] {
	const rawTerms = query
		.split(/\s+/)
		.map((term) => sliceStart(term.replace(/^["']+|["']+$/g, "") || term, MAX_TERM_CHARS));
	return [...new Set(rawTerms.filter(Boolean).map((term) => term.toUpperCase()))].slice(0, MAX_TERMS).map((term) => ({
		forms: [...new Set([term.normalize("NFC"), term.normalize("NFD")])],
		asciiPattern: new RegExp(RegExp.escape(term.normalize()), "i"),
		weight: 0,
	}));
}

function findTerms(text: string, terms: SearchTerm[]): SearchTerm[] {
	// Most text is ASCII, and can be searched without an upper-case copy.
	if (measureText(text).extraBytes === 0) return terms.filter(({ asciiPattern }) => asciiPattern.test(text));
	// Upper case, unlike lower case, unifies ß with ss, and the two sigmas.
	const upperCaseText = text.toUpperCase();
	return terms.filter(({ forms }) => forms.some((form) => upperCaseText.includes(form)));
}

function sumWeights(terms: SearchTerm[]): number {
	return sumBy(terms, ({ weight }) => weight);
}

function selectBestLines(text: string, terms: SearchTerm[]): { lines: SearchHit["lines"]; lineScore: number } {
	const bestLines: { number: number; line: string; matchedTerms: SearchTerm[] }[] = [];
	for (const [index, line] of text.split("\n").entries()) {
		const matchedTerms = findTerms(line, terms);
		if (
			matchedTerms.length === 0 ||
			sumWeights(matchedTerms) <= sumWeights(bestLines[MAX_LINES_PER_HIT - 1]?.matchedTerms ?? [])
		)
			continue;
		bestLines.push({ number: index + 1, line, matchedTerms });
		bestLines.sort((a, b) => sumWeights(b.matchedTerms) - sumWeights(a.matchedTerms)).splice(MAX_LINES_PER_HIT);
	}
	const lines = bestLines.map(({ number, line, matchedTerms }) => ({ number, text: buildExcerpt(line, matchedTerms) }));
	return { lines: lines.sort((a, b) => a.number - b.number), lineScore: sumWeights(bestLines[0]?.matchedTerms ?? []) };
}

/** The excerpt of `line` around the rarest of `matchedTerms`, without text that imitates a placeholder. */
function buildExcerpt(line: string, matchedTerms: SearchTerm[]): string {
	const [rarestTerm] = matchedTerms.toSorted((a, b) => b.weight - a.weight);
	const upperCaseText = line.toUpperCase();
	const matchOffset = Math.max(...(rarestTerm?.forms ?? []).map((form) => upperCaseText.indexOf(form)));
	const start =
		line.length > MAX_LINE_CHARS ? Math.max(0, Math.min(matchOffset, line.length) - MAX_LINE_CHARS / 3) >> 0 : 0;
	const excerpt = toPrintable(sliceStart(line.slice(start).trim(), 4 * MAX_LINE_CHARS));
	return `${start > 0 ? "…" : ""}${truncateText(omitImitatedPlaceholders(excerpt), MAX_LINE_CHARS)}`;
}
