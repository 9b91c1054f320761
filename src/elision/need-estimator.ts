// Estimates how likely the agent is to need a text again. `npm run fit-retention` fits the weights in `TUNING.need`.

import { TUNING, type Tuning } from "../config/tuning.ts";
import type { FileIndex } from "../session/file-index.ts";
import type { Transcript } from "../session/transcript.ts";
import { getTextChars, type IndexedText } from "../session/usage-index.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import { isSearch } from "./symbols.ts";

/** Lines shorter than this on average are data rather than code, and count by their total size. */
const MIN_CHARS_PER_LINE = 50;

export type NeedFeatures = Record<keyof Tuning["need"], number>;
type TextKind = Exclude<keyof NeedFeatures, "base" | "logUniqueLines" | "earlierRun">;
type Files = Pick<FileIndex, "getShownFiles" | "getLastUseTurn">;

/** The chance that `text` is needed on a given turn is this rate, divided by the turns since its last use. */
export function getNeedRate(text: IndexedText, transcript: ReadOnly<Transcript>): number {
	const { need } = TUNING;
	const size = need.logUniqueLines * getLogUniqueLines(text);
	const run = isFromEarlierRun(text, transcript) ? need.earlierRun : 0;
	return Math.exp(need.base + need[getTextKind(text, transcript.files)] + size + run);
}

/** The features that `getNeedRate` weighs. */
export function getNeedFeatures(text: IndexedText, transcript: ReadOnly<Transcript>): Partial<NeedFeatures> {
	return {
		base: 1,
		[getTextKind(text, transcript.files)]: 1,
		logUniqueLines: getLogUniqueLines(text),
		earlierRun: Number(isFromEarlierRun(text, transcript)),
	};
}

/** The turn in which `text` was created or quoted, or its file was changed or named in a prompt. */
export function getLastUseTurn({ part, isScript, lastUseTurn }: IndexedText, files: Files): number {
	return Math.max(part.owner.turn, lastUseTurn, isScript ? 0 : files.getLastUseTurn(part));
}

function getTextKind({ part, isScript }: IndexedText, files: Files): TextKind {
	if (isScript) return "script";
	if (part.kind === "arguments") return part.tool === "edit" ? "edit" : "write";
	if (files.getShownFiles(part).some((file) => !file.endsWith(".log"))) return "fileView";
	return isSearch(part) ? "search" : "otherOutput";
}

function isFromEarlierRun({ part }: IndexedText, { runStartIndex }: ReadOnly<Transcript>): boolean {
	return part.owner.index < runStartIndex;
}

function getLogUniqueLines(text: IndexedText): number {
	return Math.log1p(Math.min(text.uniqueLineCount, getTextChars(text) / MIN_CHARS_PER_LINE));
}
