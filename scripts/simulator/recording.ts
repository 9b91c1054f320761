// A saved pi session: its longest branch, and how its model counted tokens.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Usage } from "@earendil-works/pi-ai";
import {
	convertToLlm,
	migrateSessionEntries,
	parseSessionEntries,
	type SessionEntry,
} from "@earendil-works/pi-coding-agent";
import { sumBy } from "../../src/utils/math.ts";
import { countChars, getPromptTokens, getVisibleContent } from "./messages.ts";

const DEFAULT_CHARS_PER_TOKEN = 3.5;
/** In a smaller sample, message framing tokens would distort the ratio. */
const MIN_SAMPLE_CHARS = 2000;
/** A branch's length is its reply count. Other entries only break a tie. */
const OTHER_ENTRY_WEIGHT = 0.001;

export interface Recording {
	branch: SessionEntry[];
	charsPerToken: number;
}

/** Throws if a damaged line disconnects the history in `file`. */
export function readRecording(file: string): Recording {
	const bytes = readFileSync(file);
	const text = new TextDecoder().decode(/\.gz$/i.test(file) ? gunzipSync(bytes) : bytes);
	const all = parseSessionEntries(text);
	migrateSessionEntries(all);
	const ids = new Set(all.map(({ id }) => id));
	const isOrphan = ({ parentId }: SessionEntry): boolean => parentId !== null && !ids.has(parentId);
	const branch = findLongestBranch(all.filter((entry) => entry.type !== "session"));
	// pi skips a damaged line, which disconnects all earlier entries.
	const isDamaged = all.length < text.split("\n").filter((line) => line.trim()).length;
	if (isDamaged && all.some((entry) => entry.type !== "session" && isOrphan(entry)))
		throw new Error("a damaged line breaks its history");
	return { branch, charsPerToken: measureCharsPerToken(branch) };
}

function findLongestBranch(entries: SessionEntry[]): SessionEntry[] {
	const byId = new Map<string | null, SessionEntry>(entries.map((entry) => [entry.id, entry]));
	const lengths = new Map<string | null, number>();
	let leaf: SessionEntry | undefined;
	for (const entry of entries) {
		const isReply = entry.type === "message" && entry.message.role === "assistant";
		const length = (lengths.get(entry.parentId) ?? 0) + (isReply ? 1 : OTHER_ENTRY_WEIGHT);
		lengths.set(entry.id, length);
		if (!leaf || length >= (lengths.get(leaf.id) ?? 0)) leaf = entry;
	}
	const branch: SessionEntry[] = [];
	for (let entry = leaf; entry && branch.length < entries.length; entry = byId.get(entry.parentId)) branch.push(entry);
	return branch.reverse();
}

/** Samples the steps in which the prompt grew by one reply and by large results without images. */
function measureCharsPerToken(branch: SessionEntry[]): number {
	const measured = { chars: 0, tokens: 0 };
	let previous: Usage | undefined;
	let between: AgentMessage[] = [];
	for (const entry of branch) {
		if (entry.type === "compaction") previous = undefined;
		if (entry.type !== "message") continue;
		const { message } = entry;
		if (message.role !== "assistant") {
			between.push(message);
			continue;
		}
		const sent = convertToLlm(between).filter(({ role }) => role !== "system");
		const chars = sumBy(sent.map(getVisibleContent), countChars);
		const tokens = getPromptTokens(message.usage) - getPromptTokens(previous) - (previous?.output ?? 0);
		const isPlain = sent.every((each) => each.role === "toolResult" && getVisibleContent(each).images === 0);
		if (previous && isPlain && chars > MIN_SAMPLE_CHARS && tokens > chars / 8 && tokens < chars) {
			measured.chars += chars;
			measured.tokens += tokens;
		}
		[previous, between] = [getPromptTokens(message.usage) ? message.usage : undefined, []];
	}
	return measured.tokens ? measured.chars / measured.tokens : DEFAULT_CHARS_PER_TOKEN;
}
