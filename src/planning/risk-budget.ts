import { TUNING } from "../config/tuning.ts";
import type { PlanningContext } from "../planning-context.ts";
import { getCostTotalsForModel } from "../savings/usage-account.ts";

/**
 * The maximum optional spending now, at the model's weights, that keeps the session's loss against plain pi within
 * `TUNING.risk` if it ends here. `upcomingCost` is what plain pi is about to pay in any case.
 */
export function getRiskBudget({ session, profile }: PlanningContext, upcomingCost = 0): number {
	const { bill, saved } = getCostTotalsForModel(session.ledger.account, profile);
	const { isInToolLoop, turn, messages, runStartIndex } = session.transcript;
	const isShortRun = isInToolLoop && turn - (messages[runStartIndex]?.turn ?? 0) < TUNING.risk.shortRunTurns;
	return Math.max(
		0,
		saved +
			(isShortRun ? TUNING.risk.maxLossRatioInShortRun : TUNING.risk.maxLossRatio) * (bill + saved + upcomingCost),
	);
}
