// Decides how long text stays whole, by the price of keeping it and the expected loss without it.

import { getRequestTokens } from "../cache/cache-context.ts";
import { getRefetchCost } from "../cache/session-costs.ts";
import { TUNING } from "../config/tuning.ts";
import { getWeights } from "../models/model-profiles.ts";
import { getCost } from "../models/pricing.ts";
import { getTurnsWithoutPass, type PlanningContext } from "../planning-context.ts";
import { NEVER_DUE, type Retention } from "../policy.ts";
import type { ArgumentsPart, IndexedMessage, OutputPart } from "../session/message-parts.ts";
import { getTextChars, INDEXED_TURNS, type IndexedText } from "../session/usage-index.ts";
import { getLastUseTurn, getNeedRate } from "./need-estimator.ts";
import { getDynamicProtection, isWorthKeeping } from "./protections.ts";

/** No finite pressure keeps fewer turns than this. */
export const MIN_KEPT_TURNS = 3;
/** The highest finite pressure. It keeps little more than `MIN_KEPT_TURNS`. */
export const HIGH_PRESSURE = 1024;
/** Keeps only the last turn. */
export const MAX_PRESSURE = Number.POSITIVE_INFINITY;

/**
 * At a pass, text is kept while
 *
 *     P(needed before the next pass) × (re-fetch cost + penalty) > tokens × (write price + read price × horizon)
 *
 * `pressure` is set when tokens must be freed. It multiplies the right side.
 */
export function createRetention(context: PlanningContext, pressure?: number): Retention {
	const { session, profile, config } = context;
	const weights = getWeights(profile);
	const writePrice = getCost(weights, { prompt: 1, read: 0 });
	const readPrice = Math.max(
		getCost(weights, { prompt: 1, read: 1 }),
		writePrice / TUNING.retention.maxWriteToReadRatio,
	);
	const horizonTurns = getHorizonTurns(context, writePrice / readPrice);
	const tokensPerChar = profile.calibrator.toTokens(1);
	const keepCostPerChar = (pressure ?? 1) * tokensPerChar * (writePrice + readPrice * horizonTurns);
	const penalty = TUNING.presets[config.preset].penaltyRequests * TUNING.retention.typicalPromptTokens * readPrice;
	const refetchRequestCost = getRefetchCost(context, getRequestTokens(context), 1, 0);
	const refetchCostPerChar = getRefetchCost(context, 0, 0, tokensPerChar);
	const needFactor = config.autoProtect ? session.recovery.getNeedFactor() : 1;
	const getBreakEvenTurns = (needRate: number, chars: number, loss: number): number => {
		// From `idle` to `idle + horizon`, a hazard of rate / idle gives P = 1 - (idle / (idle + horizon)) ^ rate.
		const survival = Math.max(0, 1 - (chars * keepCostPerChar) / loss) ** (1 / needRate);
		return Math.round((horizonTurns * survival) / (1 - survival));
	};
	return {
		pressure,
		getTextTurns: (needRate, chars, savedChars) =>
			getBreakEvenTurns(needFactor * needRate, savedChars, penalty + refetchRequestCost + chars * refetchCostPerChar),
		getLogTurns: (needRate, chars) => getBreakEvenTurns(needRate, chars, penalty),
	};
}

/** For how many requests `reply` has been old enough to fold. Negative before that. */
export function getFoldOverdueTurns(reply: IndexedMessage, context: PlanningContext, retention: Retention): number {
	const { turn, runStartIndex } = context.session.transcript;
	const { minFoldTurns, minTurnsAfterRun } = TUNING.presets[context.config.preset];
	return (
		turn - reply.turn - 1 - applyPressure(reply.index < runStartIndex ? minTurnsAfterRun : minFoldTurns, retention)
	);
}

/** For how many requests `part` has been stale. See `PartRule.getOverdueTurns`. */
export function getStaleTurns(
	part: OutputPart | ArgumentsPart,
	context: PlanningContext,
	retention: Retention,
): number {
	const { transcript } = context.session;
	if (getDynamicProtection(part, context)) return NEVER_DUE;
	// The model sees every result at least once.
	if (context.config.keepTurns === "auto" && part.supersededBy) {
		return Math.min(transcript.getAge(part) - 1, transcript.getAge(part.supersededBy));
	}
	const staleTurns = -getRemainingTurns(part, context, retention);
	return staleTurns >= 0 && retention.pressure === undefined && isWorthKeeping(part, context) ? NEVER_DUE : staleTurns;
}

/** The turns until `part` is stale, unless it is used again. `extraChars` would be saved together with it. */
export function getRemainingTurns(
	part: OutputPart | ArgumentsPart,
	context: PlanningContext,
	retention: Retention,
	extraChars = 0,
): number {
	const text = context.session.transcript.usage.getText(part);
	return getRemainingTextTurns(
		text ?? { part, isScript: false, uniqueLineCount: 0, lastUseTurn: 0 },
		context,
		retention,
		extraChars,
	);
}

export function getRemainingTextTurns(
	text: IndexedText,
	{ session: { transcript, recovery }, config }: PlanningContext,
	retention: Retention,
	extraChars: number,
): number {
	const { part, isScript } = text;
	const idleTurns = transcript.turn - getLastUseTurn(text, transcript.files);
	if (config.keepTurns !== "auto") return applyPressure(config.keepTurns, retention) + 1 - idleTurns;
	const isRefetch = !isScript && part.kind === "output" && recovery.refetchResults.has(part);
	const preset = TUNING.presets[config.preset];
	const presetTurns = part.owner.index < transcript.runStartIndex ? preset.minTurnsAfterRun : preset.minTurns;
	const minTurns = isRefetch ? TUNING.retention.turnsAfterRefetch : presetTurns;
	const chars = getTextChars(text);
	const pricedTurns = retention.getTextTurns(getNeedRate(text, transcript), chars, chars + extraChars);
	return Math.max(applyPressure(minTurns, retention), Math.min(INDEXED_TURNS, pricedTurns)) + 1 - idleTurns;
}

/** The expected number of requests between two passes. */
function getHorizonTurns(context: PlanningContext, writeToReadRatio: number): number {
	const { rewrittenTurns, maxHorizonTurns } = TUNING.retention;
	// The economic order quantity: a pass rewrites a fixed amount, and stale text accumulates at a steady rate.
	const cheapestInterval = Math.sqrt(2 * rewrittenTurns * writeToReadRatio);
	return Math.min(maxHorizonTurns, Math.max(cheapestInterval, getTurnsWithoutPass(context)));
}

function applyPressure(turns: number, { pressure = 1 }: Retention): number {
	return pressure === MAX_PRESSURE ? 0 : Math.max(Math.min(turns, MIN_KEPT_TURNS), Math.round(turns / pressure));
}
