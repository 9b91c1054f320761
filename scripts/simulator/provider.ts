// A mock provider behind `fetch`: it sizes each request, applies the cache and reasoning rules, and totals the cost.
import type { Agent, Answer } from "./agent.ts";
import { BodyParser } from "./body-parser.ts";
import { type Cache, InvalidRequestError, type Prefix } from "./caches.ts";
import { CostBreakdown, type RequestCost } from "./cost-breakdown.ts";
import { memoizeByIdentity, type Part, type Reply, type Usage } from "./format.ts";
import { estimateTokens } from "./messages.ts";
import type { SimulatedModel } from "./models.ts";

const SUMMARY_TOKENS = 1500;
const MAX_WARM_OUTPUT_TOKENS = 16;
/** A request that loses more than this of a live cache counts as a rewrite. */
const REWRITE_THRESHOLD_TOKENS = 2048;
const FILLER = "The work goes on as planned. ";

/** The fields that are read here. The format reads the others, without validation. */
interface Body {
	max_tokens?: number;
	max_output_tokens?: number;
	prompt_cache_options?: { mode?: string };
}

class ContextOverflowError extends InvalidRequestError {}

const hashPart = memoizeByIdentity(({ key, texts }: Part): string =>
	String(texts.reduce((seed, text) => Bun.hash.wyhash(text, seed), Bun.hash.wyhash(key))),
);

export class Provider {
	readonly totals = { requests: 0, cost: 0, tokens: 0, warms: 0, rewrites: 0, midRunLosses: 0, refused: 0 };
	readonly breakdown = new CostBreakdown();
	/** The cumulative cost when each step of the script was first reached. */
	readonly costByStep: number[] = [];
	/** Set just before pi sends a turn of the conversation, as opposed to a warming or summary request. */
	expectsTurn = false;
	/** Set when the history has been compacted since the last turn. */
	isCompacted = false;

	private readonly simulated: SimulatedModel;
	private readonly charsPerToken: number;
	private readonly agent: Agent;
	private readonly cache: Cache;
	private readonly parser: BodyParser;
	private replyCount = 0;
	private lastTurn: Prefix[] = [];

	constructor(simulated: SimulatedModel, charsPerToken: number, agent: Agent) {
		[this.simulated, this.charsPerToken, this.agent] = [simulated, charsPerToken, agent];
		this.cache = simulated.createCache();
		this.parser = new BodyParser(simulated.format.historyField);
	}

	async fetch(init: RequestInit | undefined): Promise<Response> {
		try {
			const json = typeof init?.body === "string" ? init.body : await new Response(init?.body).text();
			const events = [...this.simulated.format.createEvents(...this.handleRequest(this.parser.parseBody(json)))];
			const stream = events.map(
				(event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`,
			);
			return new Response(stream.join(""), { headers: { "content-type": "text/event-stream" } });
		} catch (cause) {
			if (!(cause instanceof InvalidRequestError)) console.error(cause);
			if (!(cause instanceof ContextOverflowError)) this.totals.refused++;
			const error = { type: "invalid_request_error", message: Object(cause).message };
			return Response.json({ type: "error", error }, { status: 400 });
		}
	}

	private handleRequest(body: Body): [Reply, Usage] {
		const { cache, expectsTurn: isTurn } = this;
		const { model } = this.simulated;
		const isWarm = !isTurn && Number(body.max_tokens ?? body.max_output_tokens) <= MAX_WARM_OUTPUT_TOKENS;
		this.expectsTurn = false;
		const { request, history } = this.buildPrefixes(body);
		const prompt = request.at(-1)?.end ?? 0;
		if (prompt > model.contextWindow)
			throw new ContextOverflowError(`prompt is too long: ${prompt} tokens > ${model.contextWindow} maximum`);
		const liveTokens = this.lastTurn.findLast((prefix) => cache.hasEntry(prefix))?.end ?? 0;
		const cached = cache.serveRequest(request, body.prompt_cache_options?.mode === "explicit");
		const answer = isTurn ? this.agent.createAnswer(request) : this.createSideAnswer(isWarm);
		const usage = { prompt, output: answer.output, ...cached };
		const cost = this.chargeUsage(usage);
		if (isTurn)
			this.breakdown.addTurn({ request, cost, readTokens: cached.read, liveTokens, isCompacted: this.isCompacted });
		else this.breakdown.addSideRequest(cost, isWarm);
		if (isTurn) this.recordTurn(request, Math.min(liveTokens, prompt) - cached.read, answer);
		if (isWarm) this.totals.warms++;

		const { reasoningTokens } = answer;
		const reasoning = reasoningTokens > 0 && {
			signature: `${reasoningTokens}-${history}`,
			reasoning: createFiller(Math.round(reasoningTokens * this.charsPerToken)),
		};
		return [{ ...answer, id: `r${++this.replyCount}`, model: model.id, ...reasoning }, usage];
	}

	private createSideAnswer(isWarm: boolean): Answer {
		const text = isWarm ? "." : `## Goal\n${createFiller(SUMMARY_TOKENS * this.charsPerToken)}`;
		return { text, calls: [], output: isWarm ? 1 : SUMMARY_TOKENS, reasoningTokens: 0 };
	}

	/** A signature holds the size of its reasoning, and the hash of the visible history that it is bound to. */
	private buildPrefixes(body: Body): { request: Prefix[]; history: bigint } {
		const { format, bindsReasoning } = this.simulated;
		const request: Prefix[] = [];
		let [hash, history, end] = [0n, 0n, 0];
		for (const part of format.getParts(body as never)) {
			const [reasoningTokens = 0, signedHistory] = part.signature?.split("-") ?? [];
			if (part.signature && part.breakpoint) throw new InvalidRequestError("a thinking block has cache_control");
			if (part.signature && bindsReasoning && signedHistory !== String(history)) {
				if (format.dropsStaleReasoning(body as never)) continue;
				throw new InvalidRequestError("a thinking block is bound to a different conversation");
			}
			const partHash = hashPart(part);
			hash = Bun.hash.wyhash(partHash, hash);
			if (!part.signature) history = Bun.hash.wyhash(partHash, history);
			end += Math.round(Number(reasoningTokens) + estimateTokens(part, this.charsPerToken));
			request.push({ ...part, hash, end });
		}
		return { request, history };
	}

	private recordTurn(request: Prefix[], lostTokens: number, { followsPrompt }: Answer): void {
		const { totals } = this;
		totals.requests++;
		totals.tokens += request.at(-1)?.end ?? 0;
		this.costByStep[this.agent.position] ??= totals.cost;
		const newest = this.lastTurn.findLast(({ signature }) => signature)?.signature;
		const losesReasoning = newest && !followsPrompt && !request.some(({ signature }) => signature === newest);
		if (!this.isCompacted && lostTokens > REWRITE_THRESHOLD_TOKENS) totals.rewrites++;
		if (!this.isCompacted && losesReasoning) totals.midRunLosses++;
		[this.lastTurn, this.isCompacted] = [request, false];
	}

	private chargeUsage({ prompt, read, write, writeLong, output }: Usage): RequestCost {
		const listed = this.simulated.prices ?? this.simulated.model.cost;
		const rates = listed.tiers?.findLast((tier) => prompt > tier.inputTokensAbove) ?? listed;
		const writing = (write - writeLong) * rates.cacheWrite + writeLong * 2 * rates.input;
		const unmarked = (prompt - read - write) * rates.input;
		this.totals.cost += (read * rates.cacheRead + writing + unmarked + output * rates.output) / 1e6;
		return {
			cached: (read * rates.cacheRead) / 1e6,
			uncached: (writing + unmarked) / 1e6,
			output: (output * rates.output) / 1e6,
		};
	}
}

function createFiller(chars: number): string {
	return "".padEnd(chars, FILLER);
}
