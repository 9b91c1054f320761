// Inputs for tests that call the planning modules directly.
import { createFakePi } from "./fake-pi.ts";

/** A FakePi after `turns` turns of about 730 tokens each, with no pass and a warm cache. */
export function createUneditedPi(turns, options) {
	return createFakePi({ keepTurns: 999, folds: false }, options).work(turns);
}

/** The planning context of the next request of `pi`, with `config` merged into its settings. */
export function createContext(pi, config = {}) {
	const context = pi.createContext();
	return { ...context, config: { ...context.config, ...config } };
}

/** A copy of `context` in which pi compacts above `threshold` tokens. */
export function overrideThreshold(context, threshold, piCompaction = {}) {
	const { model } = context.profile;
	// Profiles compare by identity, so the window stays and the reserve changes.
	const reserveTokens = model.contextWindow - threshold;
	return { ...context, piCompaction: { enabled: true, reserveTokens, keepRecentTokens: 1000, ...piCompaction } };
}

export const getOutputParts = ({ session }) => session.transcript.parts.filter(({ kind }) => kind === "output");

/** Candidates that remove each of `parts` entirely, independent of any retention rule. */
export function createCandidates(parts, overdueTurns) {
	return parts.map((part) => ({
		part,
		edit: { kind: "stub", id: part.id, text: "" },
		fromIndex: part.owner.index,
		savedChars: part.chars,
		overdueTurns,
	}));
}
