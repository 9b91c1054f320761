import { getSignificantLines, sampleLines } from "../session/line-sampling.ts";
import { type ArgumentsPart, getShownText, type MessagePart, type OutputPart } from "../session/message-parts.ts";

/** A part is indexed by one line per this many characters. */
const INDEX_INTERVAL_CHARS = 700;
const MAX_INDEXED_LINES = 80;
/** A result is looked up by the lines in a prefix of this length, which spans several index intervals. */
const LOOKUP_CHARS = 2500;
/** A prefix of this length is an index key too. */
const PREFIX_KEY_CHARS = 160;
/** A result is a re-fetch if at least this share of its sampled lines comes from elided parts. */
const MIN_MATCH_RATIO = 0.8;
const SAMPLE_LINE_COUNT = 16;
/** A shorter result matches by coincidence, or is a lookup rather than a re-fetch. */
const MIN_REFETCH_CHARS = 300;

type SourcePart = OutputPart | ArgumentsPart;

/** Recognises the content of elided parts in a result, regardless of the call that returned it. */
export class RefetchDetector {
	private readonly partsByLine = new Map<string, SourcePart>();
	private unindexedParts: SourcePart[] = [];
	/** For each part, the last result that re-fetched it. */
	private readonly lastRefetches = new Map<MessagePart, OutputPart>();
	private readonly isElided: (part: MessagePart) => boolean;

	constructor(isElided: (part: MessagePart) => boolean) {
		this.isElided = isElided;
	}

	add(part: SourcePart): void {
		this.unindexedParts.push(part);
	}

	/** The elided part that most of `result` repeats, unless the request still includes that content. */
	findSource(result: OutputPart): MessagePart | undefined {
		const { text } = result;
		if (text.length < MIN_REFETCH_CHARS) return undefined;
		for (const part of this.unindexedParts.splice(0)) this.indexPart(part);
		if (this.partsByLine.size === 0) return undefined;
		const keys = [text.slice(0, PREFIX_KEY_CHARS), ...getSignificantLines(text.slice(0, LOOKUP_CHARS))];
		const matchedParts = [...new Set(keys.flatMap((key) => this.partsByLine.get(key) ?? []))].filter(this.isElided);
		if (matchedParts.length === 0) return undefined;
		const elidedTexts = matchedParts.map(getShownText);
		const liveCopies = matchedParts.flatMap((part) => this.getLiveCopies(part, result));
		const isOnlyInElidedText = (fragment: string): boolean =>
			elidedTexts.some((elidedText) => elidedText.includes(fragment)) &&
			!liveCopies.some((copy) => copy.includes(fragment));
		const sampledLines = sampleLines(text, SAMPLE_LINE_COUNT);
		const isRefetch =
			sampledLines.length > 0
				? sampledLines.filter(isOnlyInElidedText).length >= MIN_MATCH_RATIO * sampledLines.length
				: isOnlyInElidedText(text);
		const source = isRefetch ? matchedParts.reduce((a, b) => (b.owner.index > a.owner.index ? b : a)) : undefined;
		if (source) this.lastRefetches.set(source, result);
		return source;
	}

	private indexPart(part: SourcePart): void {
		const text = this.isElided(part) ? getShownText(part) : "";
		const lineCount = Math.min(MAX_INDEXED_LINES, Math.ceil(text.length / INDEX_INTERVAL_CHARS));
		for (const key of [text.slice(0, PREFIX_KEY_CHARS), ...sampleLines(text, lineCount)])
			this.partsByLine.set(key, part);
	}

	/** The texts that have replaced `part` and are still sent. For a write, that is the call's `content`. */
	private getLiveCopies(part: MessagePart, excludedResult: OutputPart): string[] {
		const texts: string[] = [];
		const getNextCopy = (original: MessagePart): OutputPart | undefined =>
			this.lastRefetches.get(original) ?? original.supersededBy;
		for (let copy = getNextCopy(part); copy; copy = getNextCopy(copy)) {
			if (copy !== excludedResult && !this.isElided(copy))
				texts.push(copy.tool === "write" ? String(copy.input.content) : copy.text);
		}
		return texts;
	}
}
