/** The plain reasoning that a chat template renders: all of it, only that after the last user message, or none. */
export const REASONING_SCOPES = ["all", "run", "none"] as const;
export type ReasoningScope = (typeof REASONING_SCOPES)[number];

/** The error expected of a predicted step: a share of the estimated text, plus the tokens that frame its messages. */
const STEP_ERROR = { share: 0.2, tokens: 50 };
/** Squared standard errors. The cap keeps a step that fits no scope from favouring any. */
const MAX_PENALTY = 9;
const SWITCH_PENALTY = 4;

/** The change from one request to the next, in tokens. */
export interface PromptStep {
	/** As reported by the provider. */
	actualTokens: number;
	/** The estimate for everything but plain reasoning, and the total size of the text that this estimate is based on. */
	visibleTokens: number;
	estimatedTokens: number;
	/** The estimate for plain reasoning, under each scope. */
	reasoningTokens: Record<ReasoningScope, number>;
}

/** Learns one model's `ReasoningScope` from how its prompts grow and shrink. */
export class ReasoningScopeEstimator {
	scope: ReasoningScope;
	/** For each scope, the accumulated amount by which it fits recent steps better than the current scope. */
	private readonly advantages = new Map<ReasoningScope, number>();

	constructor(prior: ReasoningScope) {
		this.scope = prior;
	}

	addStep({ actualTokens, visibleTokens, estimatedTokens, reasoningTokens }: PromptStep): void {
		const getPenalty = (scope: ReasoningScope): number => {
			const error = actualTokens - visibleTokens - reasoningTokens[scope];
			const tolerance = STEP_ERROR.share * (estimatedTokens + Math.abs(reasoningTokens[scope])) + STEP_ERROR.tokens;
			return Math.min(MAX_PENALTY, (error / tolerance) ** 2);
		};
		const currentPenalty = getPenalty(this.scope);
		let best = { scope: this.scope, advantage: SWITCH_PENALTY };
		for (const scope of REASONING_SCOPES) {
			// A step within one standard error is ignored, so that a small bias in the ratio cannot accumulate.
			const gain = Math.max(1, currentPenalty) - Math.max(1, getPenalty(scope));
			const advantage = Math.max(0, (this.advantages.get(scope) ?? 0) + gain);
			this.advantages.set(scope, advantage);
			if (advantage > best.advantage) best = { scope, advantage };
		}
		if (best.scope !== this.scope) this.advantages.clear();
		this.scope = best.scope;
	}
}
