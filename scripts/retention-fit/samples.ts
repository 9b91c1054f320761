// Replays a recording, and records when each text, symbol and log line was needed again.
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { TUNING, type Tuning } from "../../src/config/tuning.ts";
import { getLastUseTurn, getNeedFeatures } from "../../src/elision/need-estimator.ts";
import { extractCallSymbols, extractSymbols } from "../../src/elision/symbols.ts";
import { type ModelInfoProvider, ModelProfiles } from "../../src/models/model-profiles.ts";
import type { OutputPart } from "../../src/session/message-parts.ts";
import { getReply } from "../../src/session/session-entries.ts";
import { Transcript } from "../../src/session/transcript.ts";
import { getCallLines, getTextChars, type IndexedText } from "../../src/session/usage-index.ts";
import type { Sample } from "./poisson.ts";

export const FEATURE_NAMES = Object.keys(TUNING.need) as (keyof Tuning["need"])[];
/** Younger text is never elided, so its reuse says nothing about retention. */
const MIN_AGE_TURNS = 3;
/** A log holds nothing that was used more recently than this. */
const MIN_LOG_IDLE_TURNS = 10;

const NO_MODELS: ModelInfoProvider = {
	find: () => undefined,
	hasLongRetention: () => false,
	getAwsRegion: () => undefined,
	isSubscription: () => false,
	getCompactionSettings: () => ({ enabled: false, reserveTokens: 0, keepRecentTokens: 0 }),
	warming: "off",
	getWarmer: () => undefined,
};

export type LogContent = keyof Tuning["logNeed"];

export interface RecordingSamples {
	texts: (Sample & { chars: number })[];
	log: (Omit<Sample, "features"> & { content: LogContent })[];
}

export function collectSamples(branch: SessionEntry[]): RecordingSamples {
	const transcript = new Transcript(new ModelProfiles(NO_MODELS), "/");
	const [texts, log] = [new TextSampler(transcript), new LogSampler(transcript)];
	for (const entry of branch) {
		const blocks = getReply(entry)?.content.filter((block) => block.type === "toolCall");
		if (blocks)
			texts.addTurn(
				transcript.usage.findSources(blocks.map((call) => ({ tool: call.name, input: call.arguments ?? {} }))),
			);
		// The recorded agent could not use what its own compaction had removed.
		if (entry.type === "compaction") log.closeIntervals();
		transcript.add(entry);
		const [result] = entry.type === "message" ? (transcript.messages.at(-1)?.parts ?? []) : [];
		if (result?.kind === "output") log.addResult(result);
	}
	log.closeIntervals();
	return { texts: texts.samples, log: log.samples };
}

/** One sample for each text and each period in which its features stay the same. */
class TextSampler {
	readonly samples: RecordingSamples["texts"] = [];
	private readonly transcript: Transcript;
	private readonly current = new WeakMap<IndexedText, { key: string; sample: Sample }>();

	constructor(transcript: Transcript) {
		this.transcript = transcript;
	}

	addTurn(neededTexts: IndexedText[]): void {
		const { transcript } = this;
		for (const text of transcript.usage.getAllTexts()) {
			const { part, uniqueLineCount } = text;
			if (!transcript.isLive(part) || part.supersededBy || transcript.getAge(part) < MIN_AGE_TURNS) continue;
			const key = `${uniqueLineCount} ${part.owner.index < transcript.runStartIndex}`;
			let period = this.current.get(text);
			if (period?.key !== key) {
				const values = getNeedFeatures(text, transcript);
				const features = FEATURE_NAMES.map((name) => values[name] ?? 0);
				const sample = { features, exposure: 0, eventCount: 0, chars: getTextChars(text) };
				period = { key, sample };
				this.current.set(text, period);
				this.samples.push(sample);
			}
			period.sample.exposure += 1 / (transcript.turn - getLastUseTurn(text, transcript.files) + 1);
			period.sample.eventCount += Number(neededTexts.includes(text));
		}
	}
}

/** One sample for each interval in which only a log would hold a symbol, a repeated line or a call. */
class LogSampler {
	readonly samples: RecordingSamples["log"] = [];
	private readonly transcript: Transcript;
	private readonly intervals = new Map<string, { content: LogContent; turn: number }>();

	constructor(transcript: Transcript) {
		this.transcript = transcript;
	}

	addResult(result: OutputPart): void {
		const { usage, files } = this.transcript;
		const keys: [LogContent, string[]][] = [
			["callSymbols", extractCallSymbols(result, files)],
			[
				"repeatedLines",
				getCallLines(result)
					.filter((line) => usage.isRepeated(line))
					.map((line) => `\n${line}`),
			],
			// A line is needed to repeat its call exactly.
			["line", [`${result.tool}\0${JSON.stringify(result.input)}`]],
		];
		// A call that lacks several things is still one loss, so they share one event.
		const neededCount = keys.flatMap(([, list]) => list).filter((key) => this.getExposure(key) > 0).length;
		for (const [content, list] of keys) for (const key of list) this.restartInterval(key, content, 1 / neededCount);
		for (const key of extractSymbols(result, files))
			this.restartInterval(key, this.intervals.get(key)?.content ?? "outputSymbols", 0);
	}

	closeIntervals(): void {
		for (const [key, { content }] of this.intervals) this.restartInterval(key, content, 0);
		this.intervals.clear();
	}

	/** The sum of 1 / idle turns over the part of the interval of `key` that a log would cover. */
	private getExposure(key: string): number {
		const { turn } = this.transcript;
		return Math.log(Math.max(1, (turn - (this.intervals.get(key)?.turn ?? turn)) / MIN_LOG_IDLE_TURNS));
	}

	private restartInterval(key: string, content: LogContent, eventCount: number): void {
		const [previous, exposure] = [this.intervals.get(key), this.getExposure(key)];
		if (previous && exposure > 0) this.samples.push({ content: previous.content, exposure, eventCount });
		this.intervals.set(key, { content, turn: this.transcript.turn });
	}
}
