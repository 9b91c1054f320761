import { TUNING } from "../config/tuning.ts";
import { sumBy } from "../utils/math.ts";

/** Providers cache in blocks of up to this many tokens, so a shorter history is not a valid sample. */
export const MIN_SAMPLE_TOKENS = 1024;

interface Sample {
	expectedTokens: number;
	actualTokens: number;
}

/** Tracks the accuracy of one kind of estimate on a route, such as the prefix that is read at a cache breakpoint. */
export class EstimateAccuracy {
	private samples: Sample[] = [];

	/** Records the `expectedTokens` of a cost estimate, and the `actualTokens` that usage then reported. */
	add(expectedTokens: number, actualTokens: number): void {
		if (expectedTokens < 2 * MIN_SAMPLE_TOKENS) return;
		this.samples = [
			...this.samples.slice(1 - TUNING.cache.accuracySampleCount),
			{ expectedTokens, actualTokens: Math.max(0, actualTokens) },
		];
	}

	/**
	 * The factor to apply to an estimate: 1, or the shortfalls' ratio of actual to expected tokens once there are
	 * `shortfallCount` of them among the recent samples.
	 */
	getDiscount(): number {
		const shortfalls = this.samples.filter(isShortfall);
		if (shortfalls.length < TUNING.cache.shortfallCount) return 1;
		return (
			sumBy(shortfalls, ({ actualTokens }) => actualTokens) / sumBy(shortfalls, ({ expectedTokens }) => expectedTokens)
		);
	}

	/** Whether the last sample reached half of its `expectedTokens`. Undefined if there is no sample. */
	wasLastAccurate(): boolean | undefined {
		const lastSample = this.samples.at(-1);
		return lastSample && !isShortfall(lastSample);
	}
}

function isShortfall({ expectedTokens, actualTokens }: Sample): boolean {
	return actualTokens < expectedTokens / 2;
}
