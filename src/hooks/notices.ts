import { predictCache } from "../cache/cache-context.ts";
import { TUNING } from "../config/tuning.ts";
import { getProtectedTools, isElisionSuspended } from "../elision/protections.ts";
import { mayPassInRun, type PlanningContext } from "../planning-context.ts";
import { toSingleLine } from "../utils/text.ts";

export const ALWAYS_WARNING =
	"mode always elides on every request. That invalidates the prompt cache each time, so use it only for models without one.";

const UNREADABLE_NOTICES = {
	damaged:
		"a journal entry in this session is corrupt. The items that it elided are sent in full until the next elision pass.",
	newer:
		"a newer version wrote to this session. The items that it elided are sent in full; update pi-context-diet to use it.",
};

/** Returns the notices to show once per session, each with the `key` that the journal deduplicates it by. */
export function getNotices(context: PlanningContext): [key: string, text: string][] {
	const { session, profile, config } = context;
	const { journal, changes } = session;
	const notices = [...journal.unreadable].map((cause): [string, string] => [cause, UNREADABLE_NOTICES[cause]]);
	if (!config.enabled) return notices;
	const { id } = profile.model;
	if (config.mode !== "always" && predictCache(context).isUncached) {
		const text = `has had no cache hit in ${TUNING.cache.uncachedMissCount} requests, so stale output is now elided every ${TUNING.cache.uncachedMissCount} requests.`;
		notices.push([`uncached ${id}`, `${toSingleLine(id, 60)} ${text}`]);
	}
	if (profile.rules.bindsReasoning && changes.rewrite) {
		const consequence = mayPassInRun(context)
			? "and the aggressive preset edits it during a run too"
			: "so elision is deferred until your next prompt";
		const text = `discards its earlier reasoning when the history is edited, ${consequence}.`;
		notices.push(["bound reasoning", `${toSingleLine(id, 60)} ${text}`]);
	}
	if (isElisionSuspended(context)) {
		const text = "the agent is repeatedly re-fetching elided output, so elision is suspended for the current task.";
		notices.push(["growing", text]);
	}
	for (const tool of getProtectedTools(context)) {
		const text = `the agent often re-fetches elided ${toSingleLine(tool, 60)} output, so it is temporarily elided only if the saving exceeds the re-fetch cost.`;
		notices.push([`protected ${tool}`, text]);
	}
	return notices;
}
