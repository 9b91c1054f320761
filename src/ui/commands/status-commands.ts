import { writeFile } from "node:fs/promises";
import { findDueCandidates, toChangeSet } from "../../elision/candidates.ts";
import { finalizeEdits } from "../../elision/stub-builder.ts";
import { getNoticeWidth, notifyUser, printJson } from "../../hooks/notifications.ts";
import { startCompaction } from "../../hooks/scheduler-hooks.ts";
import { estimateCost } from "../../planning/cost-estimate.ts";
import { mayRewrite } from "../../planning/elision-planner.ts";
import { searchForUser } from "../../recall/search-answer.ts";
import { pluralize } from "../../utils/format.ts";
import { formatRows } from "../../utils/layout.ts";
import { describeEstimate } from "../status/pass-text.ts";
import { describeStatus, getCompactionRows, getStatusData } from "../status/status-text.ts";
import { describeThinking, dumpThinking } from "../status/thinking-text.ts";
import { type Invocation, parseOption, requireContext } from "./command-types.ts";

export async function showStatus(invocation: Invocation): Promise<void> {
	const { runtime, ctx } = invocation;
	const context = requireContext(invocation);
	const pausedBy = runtime.getPause(context.config)?.cause;
	const option = parseOption(invocation, ["all", "--json"]);
	if (option === "--json") await printJson(ctx, getStatusData(context, pausedBy));
	else notifyUser(ctx, describeStatus(context, pausedBy, option === "all", getNoticeWidth(ctx)));
}

export function findText(invocation: Invocation): void {
	notifyUser(invocation.ctx, searchForUser(requireContext(invocation), invocation.args.join(" ")));
}

export function showCompaction(invocation: Invocation): void {
	notifyUser(invocation.ctx, formatRows(getCompactionRows(requireContext(invocation))));
}

export function showThinking(invocation: Invocation): void {
	notifyUser(invocation.ctx, describeThinking(requireContext(invocation)));
}

export function requestPass(invocation: Invocation): void {
	const { runtime, ctx } = invocation;
	const context = requireContext(invocation);
	const pause = runtime.getPause(context.config);
	if (pause) throw new Error(`nothing can be elided while ${pause.cause}`);
	const wasUndoing = context.session.journal.overrides.pendingReverts.size > 0;
	runtime.appendRecord(ctx, { type: "steer", action: "now" });
	const dueChanges = finalizeEdits(context, toChangeSet(findDueCandidates(context)));
	const requestText = mayRewrite(context) ? "The next request" : "The request after your next prompt";
	const confirmation = `${requestText} elides at least ${pluralize(dueChanges.size, "item")}: ${describeEstimate(estimateCost(context, dueChanges))}.`;
	notifyUser(
		ctx,
		dueChanges.size > 0
			? confirmation
			: wasUndoing
				? "The pending undo is cancelled, and nothing else is stale."
				: "Nothing is stale yet.",
	);
}

export function compactIfIdle({ runtime, ctx }: Invocation): void {
	if (ctx.isIdle()) startCompaction(runtime, ctx, "user");
	else notifyUser(ctx, "The session is busy. Try again when the agent has finished.", "warning");
}

export async function dumpThinkingFiles(invocation: Invocation): Promise<void> {
	const sessionFile = invocation.ctx.sessionManager.getSessionFile();
	if (!sessionFile) throw new Error("this session is not saved, so there is no directory for the dump");
	const paths: string[] = [];
	for (const [variant, text] of Object.entries(dumpThinking(requireContext(invocation)))) {
		const path = `${sessionFile.replace(/\.jsonl$/, "")}.thinking-${variant}.md`;
		await writeFile(path, text, { mode: 0o600 });
		paths.push(path);
	}
	notifyUser(invocation.ctx, paths.join("\n"));
}
