// Other extensions, as people write them.
import { Type } from "typebox";
import contextDiet from "../../index.ts";

export const ORDERS = ["before", "after"];
export const arrangeExtensions = (order, ...others) =>
	order === "before" ? [...others, contextDiet] : [contextDiet, ...others];

export const KEY_BLOCK = `-----BEGIN PRIVATE KEY-----\n${"SECRETkeyline\n".repeat(4)}-----END PRIVATE KEY-----`;
export const TOKEN = `tok_${"SECRET".repeat(20)}_end`;
export const PASSWORD = "hunter2SECRET";

/** It knows a key block or a token only when it sees all of it. */
export const redact = (value) =>
	JSON.parse(JSON.stringify(value).replace(/-----BEGIN[^"]*?END PRIVATE KEY-----|tok_\w+_end|hunter2SECRET/g, "***"));

const redactSummaries = (pi) =>
	pi.on("session_before_compact", ({ preparation }) => {
		for (const key of ["messagesToSummarize", "turnPrefixMessages"]) preparation[key] = redact(preparation[key]);
	});

/** The same redactor on each hook where one can work. */
export const REDACTORS = Object.fromEntries(
	["context", "context_with_system", "before_provider_request"].map((hook) => [
		hook,
		(pi) => {
			pi.on(hook, ({ messages, payload }) => (payload ? redact(payload) : { messages: redact(messages) }));
			redactSummaries(pi);
		},
	]),
);

export const registerSummarizer = (pi) =>
	pi.on("session_before_compact", ({ preparation: { firstKeptEntryId, tokensBefore } }) => ({
		compaction: { summary: "Their summary.", firstKeptEntryId, tokensBefore },
	}));

export const addGatewayHeader = (pi) =>
	pi.on("before_provider_headers", ({ headers }) => {
		headers["x-team"] = "blue";
	});

export const restrictReads = (pi) =>
	pi.on("tool_call", ({ toolName, input }) =>
		toolName === "read" && !/^f\d/.test(input.path) ? { block: true, reason: "Only project files." } : undefined,
	);

export const createToolExtension =
	(name, run, parameters = {}) =>
	(pi) =>
		pi.registerTool({
			name,
			label: name,
			description: name,
			parameters: Type.Object(parameters),
			async execute(_id, input) {
				const output = run(input);
				return { content: typeof output === "string" ? [{ type: "text", text: output }] : output };
			},
		});
