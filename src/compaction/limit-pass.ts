// Passes that keep a request within a limit, regardless of their cost. During a run they replace a compaction.

import { TUNING } from "../config/tuning.ts";
import { findDueCandidates, getNextRequestTokens, sumCandidateTokens } from "../elision/candidates.ts";
import { createStubEdit } from "../elision/output-policies.ts";
import { MAX_PRESSURE } from "../elision/retention.ts";
import { getContextWindow, type PlanningContext } from "../planning-context.ts";
import type { Candidate } from "../policy.ts";
import { isFinal } from "../session/edit-kinds.ts";
import type { PassReason } from "../session/journal-records.ts";
import type { IndexedMessage, OutputPart } from "../session/message-parts.ts";
import { sumBy } from "../utils/math.ts";
import { checkSchedule, getTriggerTokens } from "./compaction-scheduler.ts";
import { getLiveLoad, MAX_REQUEST_BYTES_SHARE } from "./history-limits.ts";
import { selectToFreeTokens } from "./window-pass.ts";

export interface LimitPass {
	reason: PassReason;
	candidates: Candidate[];
}

export function planLimitPass(context: PlanningContext): LimitPass | undefined {
	return planInputLimitPass(context) ?? planContextSizePass(context) ?? planScheduledPass(context);
}

/** For the model's `inputLimits`: elides the oldest images and, for the size in bytes, stale text too. */
function planInputLimitPass(context: PlanningContext): LimitPass | undefined {
	const { journal, transcript } = context.session;
	const { inputLimits } = context.profile.model;
	const maxImages = inputLimits?.images?.maxPerRequest ?? Number.POSITIVE_INFINITY;
	const maxBytes = MAX_REQUEST_BYTES_SHARE * (inputLimits?.maxRequestBytes ?? Number.POSITIVE_INFINITY);
	const load = getLiveLoad(context);
	let [imageCount, requestBytes] = [load.images, journal.getSentChars() + load.extraBytes + load.imageBytes];
	if (imageCount <= maxImages && requestBytes <= maxBytes) return undefined;

	const subtractImages = ({ content }: OutputPart): void => {
		const images = content.filter((block) => block.type === "image");
		imageCount -= images.length;
		requestBytes -= sumBy(images, ({ data }) => data.length);
	};
	const results = transcript.messages.slice(transcript.firstLiveIndex).flatMap(getResultsWithImages);
	for (const result of results)
		if (result.owner.isWithheld || isFinal(journal.edits.get(result))) subtractImages(result);
	if (imageCount <= maxImages && requestBytes <= maxBytes) return undefined;

	const reason = imageCount > maxImages ? "images" : "bytes";
	const candidates = reason === "bytes" ? findDueCandidates(context) : [];
	requestBytes -= sumBy(candidates, ({ savedChars }) => savedChars);
	for (const part of results) {
		if (
			imageCount <= TUNING.window.inputLimitTargetShare * maxImages &&
			requestBytes <= TUNING.window.inputLimitTargetShare * maxBytes
		)
			break;
		const isKept = journal.overrides.isPinned(part) || journal.altered.has(part.id) || transcript.getAge(part) === 0;
		if (isKept || part.owner.isWithheld || isFinal(journal.edits.get(part))) continue;
		subtractImages(part);
		candidates.push({
			part,
			edit: createStubEdit(part),
			fromIndex: part.owner.index,
			savedChars: part.chars,
			overdueTurns: 0,
		});
	}
	return candidates.length > 0 ? { reason, candidates } : undefined;
}

function getResultsWithImages({ parts }: IndexedMessage): OutputPart[] {
	return parts.filter((part): part is OutputPart => part.kind === "output" && part.hasImages);
}

/** For a server whose context is smaller than the model declares, so that pi's own threshold comes too late. */
function planContextSizePass(context: PlanningContext): LimitPass | undefined {
	const contextWindow = getContextWindow(context);
	if (contextWindow >= context.profile.model.contextWindow) return undefined;
	const requestTokens = getNextRequestTokens(context);
	const maxTokens = (1 - TUNING.window.replyShare) * contextWindow;
	if (requestTokens <= maxTokens) return undefined;
	const selection = selectToFreeTokens(context, requestTokens, maxTokens);
	const candidates =
		selection.freeShare >= TUNING.window.minFreeShare ? selection.candidates : findDueCandidates(context, MAX_PRESSURE);
	return sumCandidateTokens(candidates, context) > 0 ? { reason: "context size", candidates } : undefined;
}

/** For `compactAbovePercent` during a run. */
function planScheduledPass(context: PlanningContext): LimitPass | undefined {
	if (!context.config.compact || !context.session.transcript.isInToolLoop) return undefined;
	if (checkSchedule(context, "streaming") === undefined) return undefined;
	const { candidates, freeShare } = selectToFreeTokens(
		context,
		getNextRequestTokens(context),
		getTriggerTokens(context, "streaming"),
	);
	return freeShare >= TUNING.window.minFreeShare ? { reason: "scheduled", candidates } : undefined;
}
