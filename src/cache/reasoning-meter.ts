import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ModelProfile } from "../models/model-profiles.ts";
import { getPromptTokens } from "../models/pricing.ts";
import type { ReasoningScope } from "../models/reasoning-scope.ts";
import type { Journal } from "../session/journal.ts";
import type { Transcript } from "../session/transcript.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import type { PendingChanges } from "./request-record.ts";

/** One counted request. Sizes are in characters, as sent. */
interface Sample {
	profile: ModelProfile;
	promptTokens: number;
	messageCount: number;
	imageCount: number;
	/** Everything but the model's own plain reasoning. */
	visibleChars: number;
	reasoningChars: Record<ReasoningScope, number>;
}

/** Compares consecutive requests, to find out how much of a model's plain reasoning reaches its prompt. */
export class ReasoningMeter {
	private readonly transcript: ReadOnly<Transcript>;
	private readonly journal: ReadOnly<Journal>;
	private previous: Sample | undefined;

	constructor(transcript: ReadOnly<Transcript>, journal: ReadOnly<Journal>) {
		this.transcript = transcript;
		this.journal = journal;
	}

	/**
	 * Updates the reasoning scope of the model of `reply`. Call it before `reply` is added to the transcript, so that the
	 * request's size is calculated with the updated scope.
	 */
	observeReply(reply: AssistantMessage, changes: PendingChanges): void {
		const { transcript } = this;
		const profile = transcript.models.registerAuthor(reply);
		const isComparable = this.previous?.profile === profile && !changes.isCompacted && !changes.hasExternalChange;
		const previous = isComparable ? this.previous : undefined;
		const isMeasurable = getPromptTokens(reply.usage) > 0 && transcript.templateModel === profile;
		const sample = isMeasurable ? this.takeSample(profile, reply, changes.rewrite ? undefined : previous) : undefined;
		this.previous = sample;
		if (!sample || !previous || sample.imageCount !== previous.imageCount) return;
		const { calibrator } = profile;
		const getGrowthTokens = (scope: ReasoningScope): number =>
			calibrator.toTokens(sample.reasoningChars[scope] - previous.reasoningChars[scope]);
		const visibleGrowthChars = sample.visibleChars - previous.visibleChars;
		const addedChars = this.journal.getSentChars() - this.journal.getSentChars(previous.messageCount + 1);
		profile.reasoning.addStep({
			actualTokens: sample.promptTokens - previous.promptTokens,
			visibleTokens: calibrator.toTokens(visibleGrowthChars),
			// A pass and new messages can cancel out, while their errors do not.
			estimatedTokens: calibrator.toTokens(addedChars + Math.abs(visibleGrowthChars - addedChars)),
			reasoningTokens: { all: getGrowthTokens("all"), run: getGrowthTokens("run"), none: 0 },
		});
	}

	/** `base` is an earlier sample whose messages are unchanged, so that only later ones need to be read. */
	private takeSample(profile: ModelProfile, reply: AssistantMessage, base: Sample | undefined): Sample {
		const { thinkingParts, messages, lastUserIndex, firstLiveIndex, totals } = this.transcript;
		const startIndex = base?.messageCount ?? firstLiveIndex;
		const reasoningChars = {
			all: base?.reasoningChars.all ?? 0,
			run: base && lastUserIndex < startIndex ? base.reasoningChars.run : 0,
			none: 0,
		};
		for (const part of thinkingParts.slice(thinkingParts.findLastIndex(({ owner }) => owner.index < startIndex) + 1)) {
			if (!part.isPlain || part.author !== profile || part.owner.isWithheld) continue;
			const { length } = this.journal.edits.get(part)?.text ?? part.content.thinking;
			reasoningChars.all += length;
			if (part.owner.index > lastUserIndex) reasoningChars.run += length;
		}
		return {
			profile,
			promptTokens: getPromptTokens(reply.usage),
			messageCount: messages.length,
			imageCount: totals.images,
			visibleChars: this.journal.getSentChars() - reasoningChars[profile.reasoning.scope],
			reasoningChars,
		};
	}
}
