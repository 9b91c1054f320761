import { TUNING } from "../config/tuning.ts";
import { isFinal, isTrim } from "../session/edit-kinds.ts";
import type { Journal, Rewrite } from "../session/journal.ts";
import { getCalls, type MessagePart, type OutputPart } from "../session/message-parts.ts";
import { getRecallId, getSearchQuery } from "../session/placeholders.ts";
import type { Transcript } from "../session/transcript.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import { resolveRecall } from "./recall-pages.ts";
import { RefetchDetector } from "./refetch-detector.ts";
import { BLOCKED_PREFIX } from "./write-guard.ts";

/** The counts of one tool's elided and re-fetched results, as of `turn`. They decay with `halfLifeTurns`. */
interface ToolStats {
	elided: number;
	refetched: number;
	turn: number;
}

/** Counts the elided content that the agent had to fetch again. */
export class RecoveryMeter {
	/** The results that re-fetched or searched elided content. */
	readonly refetchResults = new Set<OutputPart>();
	/** The elided parts that `results` re-fetched. */
	readonly refetchedParts = new Set<MessagePart>();
	/** Whether the model has tried to write a placeholder to a file. */
	hasCopiedPlaceholder = false;

	/** Whether a burst of re-fetches has occurred, which shows that too much has been elided. */
	isInBurst = false;

	private elidedCount = 0;
	private readonly repeatedRefetches = new Set<MessagePart>();
	/** The turns of the latest re-fetches. */
	private refetchTurns: number[] = [];
	private readonly detector = new RefetchDetector(
		(part) => isFinal(this.journal.edits.get(part)) && this.transcript.isLive(part),
	);
	private readonly statsByTool = new Map<string, ToolStats>();
	private readonly transcript: ReadOnly<Transcript>;
	private readonly journal: ReadOnly<Journal>;

	constructor(transcript: ReadOnly<Transcript>, journal: ReadOnly<Journal>) {
		this.transcript = transcript;
		this.journal = journal;
	}

	observeRewrite({ parts }: Rewrite): void {
		for (const part of parts) {
			if (part.kind === "thinking" || isTrim(this.journal.edits.get(part))) continue;
			this.elidedCount++;
			this.detector.add(part);
			this.updateStats(part.tool).elided++;
		}
	}

	/** Records a new `result`, and returns whether it is a re-fetch. */
	observeResult(result: OutputPart): boolean {
		if (result.isError && result.text.startsWith(BLOCKED_PREFIX)) this.hasCopiedPlaceholder = true;
		if (result.owner.message.role !== "toolResult") return false;
		const sources = this.findSources(result);
		for (const source of sources) {
			if (this.transcript.isLive(source) && !this.refetchedParts.has(source)) this.updateStats(source.tool).refetched++;
			if (this.refetchedParts.has(source) || (source.kind === "output" && this.refetchResults.has(source)))
				this.repeatedRefetches.add(result);
			this.refetchedParts.add(source);
			if (this.transcript.isLive(source))
				this.refetchTurns = [...this.refetchTurns.slice(1 - TUNING.recovery.burstRefetchCount), result.owner.turn];
		}
		const isBurst =
			this.refetchTurns.length === TUNING.recovery.burstRefetchCount &&
			result.owner.turn - (this.refetchTurns[0] ?? 0) < TUNING.recovery.burstTurns;
		if (sources.length > 0 && isBurst) this.isInBurst = true;
		if (sources.length > 0 || getSearchQuery(result) !== undefined) this.refetchResults.add(result);
		return this.refetchResults.has(result);
	}

	observePrompt(): void {
		this.isInBurst &&= this.transcript.turn - (this.refetchTurns.at(-1) ?? 0) < TUNING.recovery.quietTurns;
	}

	/** Whether `result` re-fetched content that had been re-fetched before. */
	isRefetchedTwice(result: OutputPart): boolean {
		return this.repeatedRefetches.has(result);
	}

	/** The share of the elided results of `tool` that were re-fetched. It decays unless re-fetches continue. */
	getRecentRate(tool: string): number {
		const stats = this.statsByTool.get(tool);
		if (!stats?.refetched) return 0;
		const decay = this.getDecay(stats);
		return Math.min(1, (decay * stats.refetched) / Math.max(TUNING.recovery.minSampleCount, decay * stats.elided));
	}

	/** The tools whose recent re-fetch rate exceeds `threshold`. */
	getToolsAbove(threshold: number): string[] {
		return [...this.statsByTool.keys()].filter((tool) => this.getRecentRate(tool) > threshold);
	}

	/** The probability that an elided part is re-fetched. */
	getRefetchProbability(): number {
		return (this.refetchResults.size + 1) / (this.elidedCount + TUNING.recovery.priorElisionsPerRefetch);
	}

	/** How much more often this session fetches elided text again than a typical one does. At least 1. */
	getNeedFactor(): number {
		return (
			Math.max(1, this.getRefetchProbability() * TUNING.recovery.priorElisionsPerRefetch) **
			TUNING.recovery.needExponent
		);
	}

	private getDecay({ turn }: ToolStats): number {
		return 0.5 ** ((this.transcript.turn - turn) / TUNING.recovery.halfLifeTurns);
	}

	private updateStats(tool: string): ToolStats {
		const previousStats = this.statsByTool.get(tool) ?? { elided: 0, refetched: 0, turn: 0 };
		const decay = this.getDecay(previousStats);
		const stats = {
			elided: decay * previousStats.elided,
			refetched: decay * previousStats.refetched,
			turn: this.transcript.turn,
		};
		this.statsByTool.set(tool, stats);
		return stats;
	}

	/** The parts that `result` re-fetched: by a recall, direct or nested in a script, or by matching content. */
	private findSources(result: OutputPart): MessagePart[] {
		const ids = getCalls(result).flatMap((call) =>
			result.isError && call === result ? [] : (getRecallId(call) ?? []),
		);
		if (ids.length > 0) return ids.flatMap((id) => resolveRecall(this.transcript, id)?.part ?? []);
		// A repeated call with different output is a check or a poll, and a changed file is read to see the change.
		const { previous } = result;
		const isCheck = previous !== undefined && previous.text !== result.text;
		const source = isCheck ? undefined : this.detector.findSource(result);
		return source && this.transcript.files.getLastChangeTurn(result) <= source.owner.turn ? [source] : [];
	}
}
