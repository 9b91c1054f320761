import { type Static, type TArray, type TBoolean, type TInteger, type TNumber, type TString, Type } from "typebox";
import { Value } from "typebox/value";
import { SIMPLE_GLOB } from "../utils/glob.ts";

export const MAX_GLOBS = 500;

const defineBoolean = (defaultValue: boolean, description: string): TBoolean =>
	Type.Boolean({ default: defaultValue, description });

const defineInteger = (
	defaultValue: number,
	description: string,
	range: { minimum?: number; maximum?: number } = {},
): TInteger => Type.Integer({ minimum: 0, ...range, default: defaultValue, description });

const defineRatio = (defaultValue: number, description: string): TNumber =>
	Type.Number({ minimum: 0, maximum: 1, default: defaultValue, description });

const defineGlobList = (description: string): TArray<TString> =>
	Type.Array(Type.String({ pattern: SIMPLE_GLOB.source }), { maxItems: MAX_GLOBS, default: [], description });

/** The single source of the config's type, defaults, validation, JSON Schema and reference table. */
export const ConfigSchema = Type.Object({
	enabled: defineBoolean(true, "Elide stale text from requests. When false, requests are whole."),
	preset: Type.Union([Type.Literal("conservative"), Type.Literal("balanced"), Type.Literal("aggressive")], {
		default: "balanced",
		description: "Trades savings against keeping text that may be needed again. Other keys override it.",
	}),
	mode: Type.Union([Type.Literal("cold"), Type.Literal("payback"), Type.Literal("always")], {
		default: "payback",
		description: "When to elide: on a cold cache, also when the rewrite pays back, or on every request.",
	}),
	keepTurns: Type.Union([Type.Integer({ minimum: 0 }), Type.Literal("auto")], {
		default: "auto",
		description: "Assistant turns to keep output after its last use. With auto, its price decides.",
	}),
	minChars: defineInteger(400, "Shorter output and arguments stay until their turn is folded."),
	cacheTtlMinutes: Type.Union([Type.Number({ minimum: 0 }), Type.Literal("auto")], {
		default: "auto",
		description: "The prompt cache's TTL. With auto, it is inferred from the model and usage.",
	}),
	keepErrors: defineBoolean(
		true,
		"Keep errors of up to 4,000 characters until folded. With a numeric keepTurns, keep any error until its call is rerun.",
	),
	neverElide: defineGlobList("Tools whose output and arguments are never elided, such as mcp__jira__*."),
	keepFiles: defineGlobList("Files whose reads are never elided, such as docs/**/*.md."),
	showStatus: defineBoolean(true, "Show the footer."),
	stubTailLines: defineInteger(3, "Trailing lines kept in a command's stub.", { maximum: 100 }),
	stubErrorLines: defineInteger(1, "Error lines kept in a command's stub.", { maximum: 100 }),
	folds: defineBoolean(true, "Fold old turns into a log, and summarise without a model."),
	elideArgs: defineBoolean(true, "Elide the content of old, successful write and edit calls."),
	elideImages: Type.Union([Type.Boolean(), Type.Literal("auto")], {
		default: "auto",
		description: "Elide tool results with images. With auto, only the aggressive preset does.",
	}),
	autoProtect: defineBoolean(true, "Keep output longer after re-fetches."),
	recoveryThreshold: defineRatio(
		0.25,
		"Above this re-fetch rate, a tool's output is elided only if that is still cheaper.",
	),
	cacheMarkers: defineBoolean(true, "Add cache breakpoints, so that a pass rewrites less."),
	warmArbitration: defineBoolean(true, "Decide pi's cache warming from this session's pauses."),
	expectedTurns: defineInteger(30, "Expected remaining requests, for pricing warming and autoProtect."),
	stopWarmingShare: defineRatio(0.2, "Without prices, stop idle warming above this share of stale context."),
	maxToolResultChars: defineInteger(50_000, "Truncate longer results to their head and tail. 0 disables this."),
	safeCompaction: defineBoolean(
		true,
		"Fit pi's summary request to the window, and restore facts that the summary omits.",
	),
	compact: defineBoolean(false, "Compact early, at compactAboveTokens or compactAbovePercent."),
	compactAboveTokens: defineInteger(150_000, "Compact an idle session above this request size.", {
		minimum: 1,
	}),
	compactAbovePercent: defineInteger(
		75,
		"Above this percentage of the window, compact when idle or elide during a run.",
		{
			minimum: 10,
			maximum: 99,
		},
	),
	progressColor: defineBoolean(true, "Colour the footer's distance to the next compaction."),
	thinking: defineBoolean(false, "Digest old plain-text reasoning with background model calls."),
	thinkingKeep: defineInteger(5, "Recent reasoning blocks to keep unchanged."),
	thinkingMinTokens: defineInteger(512, "Shorter reasoning blocks are not digested."),
	thinkingAcceptRatio: defineRatio(0.95, "Reject a digest longer than this share of its block."),
	thinkingDrop: defineBoolean(false, "Drop old signed or encrypted reasoning where the provider allows it."),
});

export type Config = Static<typeof ConfigSchema>;

export type Key = keyof Config;

export const DEFAULTS: Config = Value.Default(ConfigSchema, {}) as Config;

export const KEYS = Object.keys(DEFAULTS) as Key[];

export function getDescription(key: Key): string {
	return Reflect.get(ConfigSchema.properties[key], "description");
}
