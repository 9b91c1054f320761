import { TUNING } from "../config/tuning.ts";
import { isLocal, type ModelProfile } from "../models/model-profiles.ts";
import { sumBy } from "../utils/math.ts";

/** No provider documents a shorter TTL, so a miss after a shorter pause has another cause. */
const MIN_TTL_MINUTES = 5;

export interface Ttl {
	minutes: number;
	source: "config" | "local" | "model" | "family" | "default" | "learned";
}

interface PauseSample {
	minutes: number;
	isHit: boolean;
}

/** Estimates the TTL of one model's cache from the requests that followed a pause. */
export class TtlEstimator {
	private samples: PauseSample[] = [];
	private fittedTtl: { statedMinutes: number; minutes: number } | undefined;

	addSample(profile: ModelProfile, minutes: number, isHit: boolean): void {
		// A pause of up to `MIN_TTL_MINUTES` is no evidence, unless it was a hit after an even shorter stated TTL.
		if (minutes <= (isHit ? Math.min(MIN_TTL_MINUTES, getStatedTtl(profile).minutes) : MIN_TTL_MINUTES)) return;
		this.samples = [...this.samples.slice(1 - TUNING.ttl.maxSampleCount), { minutes, isHit }];
		this.fittedTtl = undefined;
	}

	/**
	 * True if the TTL is unknown, no miss was observed, `minutes` < `expensiveMissMinutes` and `input` ≥
	 * `expensiveMissRatio` × `cacheRead`. Wrongly assuming an expiry would then be expensive.
	 */
	isRiskyGuess(profile: ModelProfile, minutes: number): boolean {
		const { cacheRead, input } = profile.cost;
		const isMissExpensive =
			cacheRead > 0 && input >= TUNING.ttl.expensiveMissRatio * cacheRead && minutes < TUNING.ttl.expensiveMissMinutes;
		return isMissExpensive && getStatedTtl(profile).source === "default" && this.samples.every(({ isHit }) => isHit);
	}

	getTtl(profile: ModelProfile, setting: number | "auto"): Ttl {
		if (setting !== "auto") return { minutes: setting, source: "config" };
		const statedTtl = getStatedTtl(profile);
		if (statedTtl.source === "local") return statedTtl;
		if (this.fittedTtl?.statedMinutes !== statedTtl.minutes) {
			this.fittedTtl = { statedMinutes: statedTtl.minutes, minutes: fitTtl(statedTtl.minutes, this.samples) };
		}
		const { minutes } = this.fittedTtl;
		return minutes === statedTtl.minutes ? statedTtl : { minutes, source: "learned" };
	}
}

function getStatedTtl(profile: ModelProfile): Ttl {
	if (profile.declaredTtlMinutes) return { minutes: profile.declaredTtlMinutes, source: "model" };
	if (isLocal(profile)) return { minutes: Number.POSITIVE_INFINITY, source: "local" };
	const minutes = profile.rules.ttlMinutes;
	return minutes ? { minutes, source: "family" } : { minutes: TUNING.ttl.defaultMinutes, source: "default" };
}

/** The TTL in minutes that best predicts `samples`. Ties go to the one nearest to `statedMinutes`. */
function fitTtl(statedMinutes: number, samples: PauseSample[]): number {
	const getErrorScore = (ttlMinutes: number): number =>
		(ttlMinutes < statedMinutes / TUNING.ttl.maxCutFactor ? 1 : 0) +
		sumBy(samples, ({ minutes, isHit }) => (minutes > ttlMinutes ? (isHit ? TUNING.ttl.hitWeight : 0) : isHit ? 0 : 1));
	const candidateTtls = samples.map(({ minutes, isHit }) =>
		isHit ? minutes * TUNING.ttl.headroomFactor : Math.max(MIN_TTL_MINUTES, minutes - 1),
	);
	candidateTtls.sort((a, b) => Math.abs(a - statedMinutes) - Math.abs(b - statedMinutes));
	return candidateTtls.reduce(
		(best, candidate) => (getErrorScore(candidate) < getErrorScore(best) ? candidate : best),
		statedMinutes,
	);
}
