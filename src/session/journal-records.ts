import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { type Static, Type } from "typebox";
import { Compile, type Validator } from "typebox/compile";
import { Value } from "typebox/value";
import { EXTENSION_NAME } from "../extension-name.ts";

/** The format is described in docs/storage-format.md. */
export const FORMAT_VERSION = 5;
/** The `kind` of the usage entries that record the cost of digests. */
export const DIGEST_USAGE_KIND = "context-diet-digest";

const EditSchema = Type.Object({
	kind: Type.String(),
	id: Type.String(),
	/** The text that replaces the part. It is stored, so that no setting or upgrade can change a request. */
	text: Type.String(),
	/** The number of original characters kept before and after `text`. */
	head: Type.Optional(Type.Integer({ minimum: 0 })),
	tail: Type.Optional(Type.Integer({ minimum: 0 })),
	/** Set on the line with which a new log begins, so that a fold never changes the log before it. */
	opensLog: Type.Optional(Type.Boolean()),
	/** Set on the line whose call stays in the request, with the log as its result. */
	keepsCall: Type.Optional(Type.Boolean()),
	/** The call, as a line shows it before `text`. */
	label: Type.Optional(Type.String()),
	/** The symbols of the call and of its output, separated by spaces. A log lists them once `text` is empty. */
	callSymbols: Type.Optional(Type.String()),
	outputSymbols: Type.Optional(Type.String()),
	/** The lines of the call that another call had too, separated by line breaks. */
	repeatedLines: Type.Optional(Type.String()),
	/** Set if `text` holds symbols, a count or lines from the original. */
	hasExcerpt: Type.Optional(Type.Boolean()),
	/** Set by the migration from formats 1 to 4 on an edit that the next pass must replace. */
	isOutdated: Type.Optional(Type.Boolean()),
	/** Further ranges of the original that are kept between `head` and `tail`, as ascending `[from, to)` offsets. */
	parts: Type.Optional(Type.Array(Type.Tuple([Type.Integer({ minimum: 0 }), Type.Integer({ minimum: 0 })]))),
});

/**
 * A pass's cost estimate: the change in `tokens` per request, the tokens `rewritten` once, and their price in `dollars`
 * if billed.
 */
const CostEstimateSchema = Type.Object({
	tokens: Type.Number(),
	rewritten: Type.Number(),
	dollars: Type.Optional(Type.Number()),
	/**
	 * The cached prefix that is reusable under the provider's rules, and whether that needs one of our cache breakpoints.
	 */
	reach: Type.Optional(Type.Object({ tokens: Type.Number(), needsMarker: Type.Boolean() })),
});

/** The hash of a system prompt or a tool list, and the name and hash of each section or tool. */
const FingerprintSchema = Type.Object({
	hash: Type.String(),
	parts: Type.Array(Type.Tuple([Type.String(), Type.String()])),
});

const RecordSchema = Type.Union([
	Type.Object({
		type: Type.Literal("pass"),
		reason: Type.String(),
		edits: Type.Array(EditSchema),
		/** The ids of the parts whose edits this pass removes. */
		restored: Type.Optional(Type.Array(Type.String())),
		quote: Type.Optional(CostEstimateSchema),
	}),
	Type.Object({
		type: Type.Literal("steer"),
		action: Type.Enum(["pin", "unpin", "drop", "undo", "restore", "now"]),
		id: Type.Optional(Type.String()),
		/** Several parts, which one `undo` reverts together. */
		ids: Type.Optional(Type.Array(Type.String())),
		/** A file, a directory or a glob. */
		file: Type.Optional(Type.String()),
	}),
	/** Immediately precedes a compaction that we start. */
	Type.Object({ type: Type.Literal("compacting"), cause: Type.String() }),
	/**
	 * A model's context window and pi's compaction settings at the time. The ledger derives from them when plain pi
	 * compacts.
	 */
	Type.Object({
		type: Type.Literal("limits"),
		provider: Type.String(),
		model: Type.String(),
		window: Type.Number(),
		enabled: Type.Boolean(),
		reserveTokens: Type.Number(),
		keepRecentTokens: Type.Number(),
	}),
	Type.Object({ type: Type.Literal("warm"), only: Type.Enum(["ours", "plain"]) }),
	Type.Object({ type: Type.Literal("digest"), id: Type.String(), text: Type.Union([Type.String(), Type.Null()]) }),
	Type.Object({ type: Type.Literal("notice"), key: Type.String() }),
	Type.Object({ type: Type.Literal("setting"), key: Type.String(), value: Type.Optional(Type.Unknown()) }),
	Type.Object({ type: Type.Literal("markers"), after: Type.Array(Type.String()) }),
	Type.Object({ type: Type.Literal("room"), model: Type.String(), hasRoom: Type.Boolean() }),
	/** The route `model` accepted a request only after a pass had been rolled back. */
	Type.Object({ type: Type.Literal("refused"), model: Type.String() }),
	Type.Object({ type: Type.Literal("altered"), ids: Type.Array(Type.String()) }),
	/** The final payload's system prompt and tools, from the next reply on. Written when they change. */
	Type.Object({
		type: Type.Literal("prefix"),
		system: FingerprintSchema,
		tools: FingerprintSchema,
		/** The hashes of `part` before and after each other extension's handlers of `event`. */
		hooks: Type.Array(
			Type.Object({
				event: Type.String(),
				extension: Type.String(),
				part: Type.String(),
				input: Type.String(),
				output: Type.String(),
			}),
		),
	}),
	/** The next reply missed the cache. This is how its payload differed from the previous one. */
	Type.Object({
		type: Type.Literal("compared"),
		parameters: Type.Array(Type.String()),
		message: Type.Optional(
			Type.Object({ index: Type.Integer(), role: Type.String(), extension: Type.Optional(Type.String()) }),
		),
	}),
	/** Delivered messages. Each range is an inclusive pair of entry ids. */
	Type.Object({
		type: Type.Literal("arrived"),
		provider: Type.String(),
		ranges: Type.Array(Type.Tuple([Type.String(), Type.String()])),
	}),
	Type.Object({
		type: Type.Literal("compacted"),
		forced: Type.Boolean(),
		facts: Type.String(),
		/**
		 * Set if the facts are sent only when their own message precedes the next request. Format 2 had no such message.
		 */
		needsMessage: Type.Optional(Type.Boolean()),
		restored: Type.Number(),
	}),
]);

/** Format 1 kept a compaction's record in the entry's own `details`, and its facts in the summary. */
const Format1Details = Type.Object({ contextDiet: Type.Object({ forced: Type.Boolean(), restored: Type.Number() }) });

/** The only session setting of format 1 was the compaction threshold. */
const Format1Trigger = Type.Object({
	type: Type.Literal("trigger"),
	percent: Type.Union([Type.Number(), Type.Null()]),
});

export type ColdCause = "pause" | "model change" | "thinking level" | "compaction" | "discarded reasoning";
/**
 * Why a pass ran. `off` also removes all earlier edits, `upkeep` holds only edits that cannot be deferred, `recall`
 * restores what the agent has requested, and `refused` rolls back what a route has not accepted.
 */
export type PassReason =
	| ColdCause
	| "payback"
	| "window"
	| "uncached"
	| "always"
	| "now"
	| "user"
	| "off"
	| "upkeep"
	| "recall"
	| "refused"
	| "images"
	| "bytes"
	| "context size"
	| "scheduled";
/**
 * Why we compact: a full window, a limit that the history could exceed because of elision, the scheduler, or a command.
 */
export type CompactionCause = "full" | "summary" | "images" | "bytes" | "scheduled" | "user";
export type Edit = Static<typeof EditSchema>;
export type JournalRecord = Static<typeof RecordSchema>;
export type Pass = Extract<JournalRecord, { type: "pass" }>;
export type PrefixRecord = Extract<JournalRecord, { type: "prefix" }>;
export type ComparisonRecord = Extract<JournalRecord, { type: "compared" }>;
export type Limits = Extract<JournalRecord, { type: "limits" }>;
export type DeliveryRecord = Extract<JournalRecord, { type: "arrived" }>;
/** A user's override. It is stored as `steer`, which is unrelated to pi's steering messages. */
export type Override = Extract<JournalRecord, { type: "steer" }>;
export type CostEstimate = Static<typeof CostEstimateSchema>;
export type UnreadableRecord = { type: "damaged" } | { type: "newer" };

export function encodeRecord(record: JournalRecord): object {
	return { v: FORMAT_VERSION, ...record };
}

/** The record in a session entry, or undefined when the entry holds none. */
export function decodeRecord(entry: SessionEntry): JournalRecord | UnreadableRecord | undefined {
	if (entry.type === "compaction" && Value.Check(Format1Details, entry.details)) {
		return { ...entry.details.contextDiet, type: "compacted", facts: "" };
	}
	if (entry.type !== "custom" || entry.customType !== EXTENSION_NAME) return undefined;
	const { data } = entry;
	const version = typeof data === "object" && data && "v" in data ? data.v : undefined;
	if (typeof version !== "number") return { type: "damaged" };
	if (version > FORMAT_VERSION) return { type: "newer" };
	if (version === 1 && Value.Check(Format1Trigger, data)) {
		return { type: "setting", key: "compactAbovePercent", value: data.percent ?? undefined };
	}
	if (!getRecordValidator().Check(data)) return { type: "damaged" };
	return version < 5 && data.type === "pass" ? { ...data, edits: data.edits.map(migrateEdit) } : data;
}

/** Before format 5, a log was a message of its own, an edit call had an empty `oldText`, and reasoning could be blank. */
function migrateEdit(edit: Edit): Edit {
	const { kind, text } = edit;
	const isOutdated = kind === "line" || kind === "args" || (kind === "digest" && (text === "" || text === "…"));
	const hasExcerpt = (kind === "stub" || kind === "args") && /\n|; names /.test(text);
	return { ...edit, ...(isOutdated && { isOutdated }), ...(hasExcerpt && { hasExcerpt }) };
}

let validator: Validator<Record<never, never>, typeof RecordSchema> | undefined;

/** Compiled on first use, since a long session holds many thousands of edits and a new one none. */
function getRecordValidator(): NonNullable<typeof validator> {
	validator ??= Compile(RecordSchema);
	return validator;
}
