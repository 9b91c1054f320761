import type { TextSize } from "../utils/text.ts";

const INITIAL_CHARS_PER_TOKEN = 3;
export const MAX_CHARS_PER_TOKEN = 6;
const PLAUSIBLE_CHARS_PER_TOKEN = { min: 1.5, max: MAX_CHARS_PER_TOKEN };
/** In a smaller sample, the tokens that frame each message outweigh its text. */
const MIN_SAMPLE_CHARS = 400;
/** Text with at least this ratio of `extraBytes` to `chars` counts as a non-ASCII script. */
const MIN_WIDE_BYTE_RATIO = 0.1;
/** Used until there are samples: pi's own estimate for ASCII, and one token per three-byte character. */
const PRIORS = { asciiCharsPerToken: 4, tokensPerExtraByte: 0.375 };

/**
 * A least-squares slope through the origin, so that large samples, where framing matters least, have the most weight.
 */
class SlopeEstimator {
	private sumOfSquares = 0;
	private sumOfProducts = 0;

	add(x: number, y: number): void {
		this.sumOfSquares += x * x;
		this.sumOfProducts += x * y;
	}

	getSlope(fallback: number): number {
		return this.sumOfSquares > 0 ? this.sumOfProducts / this.sumOfSquares : fallback;
	}
}

/** Learns how one model counts tokens, from how its prompts grow. */
export class Calibrator {
	/** Measured on this session's mix of text. */
	charsPerToken: number = INITIAL_CHARS_PER_TOKEN;
	sampleCount = 0;
	private readonly mixed = new SlopeEstimator();
	private readonly ascii = new SlopeEstimator();
	private readonly wide = new SlopeEstimator();

	addSample({ chars, extraBytes }: TextSize, tokens: number): void {
		const isPlausible =
			(chars + 2 * extraBytes) / tokens >= PLAUSIBLE_CHARS_PER_TOKEN.min &&
			chars / tokens <= PLAUSIBLE_CHARS_PER_TOKEN.max;
		if (chars < MIN_SAMPLE_CHARS || !isPlausible) return;
		this.sampleCount++;
		this.mixed.add(chars, tokens);
		this.charsPerToken = 1 / this.mixed.getSlope(0);
		if (extraBytes < MIN_WIDE_BYTE_RATIO * chars) this.ascii.add(chars, tokens);
		else this.wide.add(extraBytes, tokens - this.toTokensByScript({ chars, extraBytes: 0 }));
	}

	toTokens(chars: number): number {
		return chars / this.charsPerToken;
	}

	/** The tokens of a text whose mix of scripts may not be the session's. */
	toTokensByScript({ chars, extraBytes }: TextSize): number {
		return (
			chars * this.ascii.getSlope(1 / PRIORS.asciiCharsPerToken) +
			extraBytes * this.wide.getSlope(PRIORS.tokensPerExtraByte)
		);
	}
}
