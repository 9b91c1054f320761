// Breaks down the tokens of the system prompt and the tool definitions by owner.

import { isBilled } from "../../models/model-profiles.ts";
import { parseSkillBlock } from "../../pi-host.ts";
import type { PlanningContext } from "../../planning-context.ts";
import { getPromptText } from "../../session/message-integrity.ts";
import { getCalls } from "../../session/message-parts.ts";
import type { PromptPart } from "../../session/system-prompt.ts";
import { formatCount } from "../../utils/format.ts";
import { sumBy } from "../../utils/math.ts";
import { toSingleLine } from "../../utils/text.ts";

const MCP_TOOL_PATTERN = /^mcp__(.+?)__/;
const SKILL_FILE_PATTERN = /\bSKILL\.md\b/;
/** The lower bound on characters per token. Tokens beyond that bound are not attributed to the known parts. */
const MIN_CHARS_PER_TOKEN = 2;
/** An unused MCP server gets advice if it has at least `tokens` tokens and the session at least `turns` turns. */
const ADVICE_THRESHOLDS = { tokens: 1000, turns: 5 };

/** The data on the system prompt and the tools that only pi can provide. */
export interface PromptInventory {
	parts: readonly PromptPart[];
	/** Maps tool names to extension names. Built-in tools are omitted. */
	extensions: ReadonlyMap<string, string>;
}

export interface OverheadPart {
	kind: "prompt" | "section" | "file" | "skills" | "tools" | "extension" | "server" | "other";
	name: string;
	tokens: number;
	/** The cost so far. Null if the model is not billed per token. */
	dollars: number | null;
	/** The number of tool calls or skill loads. Null for static text. */
	uses: number | null;
	advice: string | null;
}

type Owner = Pick<OverheadPart, "kind" | "name">;

const FIXED_NAMES = { prompt: "pi's prompt", skills: "the list of skills", tools: "pi's tools" };

/** Returns the parts, largest first. Their tokens sum to `totalTokens`. */
export function getOverheadParts(
	context: PlanningContext,
	{ parts, extensions }: PromptInventory,
	totalTokens: number,
): OverheadPart[] {
	const { transcript, ledger } = context.session;
	const getOwner = ({ kind, name }: PromptPart): Owner => {
		if (kind === "file") return { kind, name: transcript.files.normalizePath(name) };
		if (kind !== "tool") return { kind, name: kind === "section" ? name : FIXED_NAMES[kind] };
		const [server, extension] = [MCP_TOOL_PATTERN.exec(name)?.[1], extensions.get(name)];
		if (server) return { kind: "server", name: server };
		return extension ? { kind: "extension", name: extension } : { kind: "tools", name: FIXED_NAMES.tools };
	};
	const getOwnerKey = (part: PromptPart): string => Object.values(getOwner(part)).join();
	const groups = Map.groupBy(parts, getOwnerKey);

	const tokensPerChar = Math.min(1 / MIN_CHARS_PER_TOKEN, totalTokens / sumBy(parts, ({ chars }) => chars));
	const attributedRatio = Math.min(1, (tokensPerChar * sumBy(parts, ({ chars }) => chars)) / totalTokens) || 0;
	const getBilledDollars = (dollars: number): number | null => (isBilled(context.profile) ? dollars : null);
	const useCounts = countUses(context);
	const rows = [...groups].map(([key, members]): OverheadPart => {
		// `Map.groupBy` creates no empty group.
		const owner = getOwner(members[0] as PromptPart);
		const tokens = Math.floor(tokensPerChar * sumBy(members, ({ chars }) => chars));
		const isUsable = members.some(({ kind }) => kind === "tool" || kind === "skills");
		const useCount = isUsable
			? sumBy(new Set(members.map(({ name }) => name)), (name) => useCounts.get(name) ?? 0)
			: null;
		const isUnusedServer =
			owner.kind === "server" &&
			useCount === 0 &&
			tokens >= ADVICE_THRESHOLDS.tokens &&
			transcript.turn >= ADVICE_THRESHOLDS.turns;
		const dollars = getBilledDollars(
			attributedRatio * ledger.overhead.getCost((part) => getOwnerKey(part) === key, parts),
		);
		return {
			...owner,
			tokens,
			dollars,
			uses: useCount,
			advice: isUnusedServer ? formatAdvice(owner.name, tokens) : null,
		};
	});
	rows.sort((a, b) => b.tokens - a.tokens);
	const remainingTokens = totalTokens - sumBy(rows, ({ tokens }) => tokens);
	if (rows[0] && remainingTokens <= rows.length) rows[0].tokens += remainingTokens;
	else if (remainingTokens > 0) {
		const dollars = getBilledDollars(
			(1 - attributedRatio) * ledger.overhead.getCost(() => true, [{ kind: "prompt", name: "", chars: 1 }]),
		);
		rows.push({
			kind: "other",
			name: "what the provider or a hook adds",
			tokens: remainingTokens,
			dollars,
			uses: null,
			advice: null,
		});
	}
	return rows;
}

export function describeOwner({ kind, name }: Owner): string {
	const prefix = { server: "MCP server ", extension: "tools of ", section: "prompt section " }[kind as string] ?? "";
	return prefix + toSingleLine(name, 200);
}

function formatAdvice(server: string, tokens: number): string {
	const name = toSingleLine(server, 60);
	return `${name} adds ${formatCount(tokens)} tokens to every request and has not been used. Give it "exposure": "deferred" in mcp.json, or "enabled": false to remove it; /mcp does either.`;
}

/** Counts calls by tool name. The empty key counts skills loaded by the agent or the user. */
function countUses({ session: { transcript } }: PlanningContext): Map<string, number> {
	const useCounts = new Map<string, number>();
	const countUse = (name: string): unknown => useCounts.set(name, (useCounts.get(name) ?? 0) + 1);
	for (const { message, results } of transcript.messages) {
		if (parseSkillBlock(getPromptText(message) ?? "")) countUse("");
		for (const { tool, input } of results.flatMap(getCalls)) {
			countUse(tool);
			if ((tool === "read" || tool === "bash") && SKILL_FILE_PATTERN.test(String(input.path ?? input.command)))
				countUse("");
		}
	}
	return useCounts;
}
