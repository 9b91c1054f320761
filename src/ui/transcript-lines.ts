// Renders passes, folds, recalls and searches in the terminal UI's transcript. None of it is sent to the model.

import type { EntryRenderOptions, SessionEntry, Theme, ToolRenderers } from "@earendil-works/pi-coding-agent";
import type { Component } from "@earendil-works/pi-tui";
import { ignoreErrors } from "../hooks/notifications.ts";
import { describeReason } from "../hooks/reasons.ts";
import type { ExtensionRuntime } from "../hooks/runtime.ts";
import { Text } from "../pi-host.ts";
import type { SessionState } from "../planning-context.ts";
import { resolveRecall } from "../recall/recall-pages.ts";
import type { PassAccount } from "../savings/pass-ledger.ts";
import { FOLDED_REASON } from "../session/edit-kinds.ts";
import { decodeRecord } from "../session/journal-records.ts";
import { getRecallId, getSearchQuery } from "../session/placeholders.ts";
import { formatCount } from "../utils/format.ts";
import { toSingleLine } from "../utils/text.ts";
import { describeElisionReason, getPartLabel } from "./status/part-inventory.ts";
import { describePass, getPassParts } from "./status/pass-text.ts";
import { fitLabel } from "./text-width.ts";

const MAX_LISTED_PARTS = 40;
const MAX_QUERY_CHARS = 200;
/** The minimum width at which a part and its reason share a line. */
const MIN_SINGLE_LINE_WIDTH = 100;

export class TranscriptLines {
	private readonly runtime: ExtensionRuntime;

	constructor(runtime: ExtensionRuntime) {
		this.runtime = runtime;
	}

	renderEntry(entry: SessionEntry, options: EntryRenderOptions, theme: Theme): Component | undefined {
		const record = decodeRecord(entry);
		if (record?.type !== "pass" && record?.type !== "compacting") return undefined;
		const fallbackHeading =
			record.type === "pass"
				? describePass({ reason: record.reason, action: record })
				: `asked pi to compact: ${describeReason(record.cause)}`;
		return createPassComponent(
			() => this.getSession()?.ledger.passes.findByEntry(entry.id),
			(pass, width) =>
				renderPassLines(pass ? describePass(pass) : fallbackHeading, pass, this.getSession(), {
					...options,
					theme,
					width,
				}),
		);
	}

	addRecallRenderers(readRenderers: ToolRenderers): ToolRenderers {
		return wrapReadRenderers(readRenderers, () => this.getSession());
	}

	private getSession(): SessionState | undefined {
		const { runtime } = this;
		return ignoreErrors(() => runtime.sessionCtx && runtime.syncSession(runtime.sessionCtx));
	}
}

/**
 * pi renders on every frame, so lines are cached until the width, the pass or the presence of `pass.actual` changes.
 */
function createPassComponent(
	findPass: () => PassAccount | undefined,
	renderLines: (pass: PassAccount | undefined, width: number) => string[],
): Component {
	let cached: { pass: PassAccount | undefined; hasActual: boolean; width: number; lines: string[] } | undefined;
	return {
		invalidate() {
			cached = undefined;
		},
		render(width) {
			const pass = cached?.hasActual ? cached.pass : findPass();
			const hasActual = pass?.actual !== undefined;
			if (cached?.width !== width || cached.pass !== pass || cached.hasActual !== hasActual) {
				cached = { pass, hasActual, width, lines: renderLines(pass, width) };
			}
			return cached.lines;
		},
	};
}

function renderPassLines(
	heading: string,
	pass: PassAccount | undefined,
	session: SessionState | undefined,
	{ expanded, keyText, theme, width }: EntryRenderOptions & { theme: Theme; width: number },
): string[] {
	const renderText = (text: string): string[] => [...new Text(theme.fg("dim", text), 1, 0).render(width)];
	if (!pass || !session) return renderText(`🥗 ${heading}`);
	if (!expanded) return renderText(`🥗 ${heading} (${keyText("app.tools.expand")} to expand)`);
	const parts = getPassParts(pass, session).sort(([a], [b]) => b.chars - a.chars);
	const partLines = parts.slice(0, MAX_LISTED_PARTS).flatMap(([part, edit]) => {
		const tokenCell = `${formatCount(session.lastRequest?.profile.calibrator.toTokens(part.chars) ?? 0).padStart(8)}  `;
		const uneditedReason = pass.action.type === "fold" ? FOLDED_REASON : "restored in full";
		const reason = edit ? describeElisionReason(part, edit, session) : uneditedReason;
		const availableWidth = width - 2 - tokenCell.length;
		const formatLabel = (labelWidth: number): string =>
			tokenCell + fitLabel(part, getPartLabel(part, session), labelWidth);
		return width >= MIN_SINGLE_LINE_WIDTH
			? `${formatLabel(availableWidth - 54)}  ${reason}`
			: [formatLabel(availableWidth), " ".repeat(tokenCell.length) + toSingleLine(reason, availableWidth)];
	});
	const overflowLines =
		parts.length > MAX_LISTED_PARTS ? [`   and ${parts.length - MAX_LISTED_PARTS} smaller, in /context-diet show`] : [];
	return [`🥗 ${heading}`, ...partLines, ...overflowLines].flatMap(renderText);
}

/** Wraps `renderers` to show a recall by its target's label, and a search by its query. */
function wrapReadRenderers(renderers: ToolRenderers, getSession: () => SessionState | undefined): ToolRenderers {
	const { renderCall } = renderers;
	if (!renderCall) return renderers;
	return {
		...renderers,
		renderCall(input, theme, context) {
			const call = { tool: "read", input: Object(input) };
			const [id, query] = [getRecallId(call), getSearchQuery(call)];
			const subject = id && describeRecallTarget(id, getSession());
			const [verb, argument] =
				query === undefined ? ["recall", subject] : ["search elided text for", toSingleLine(query, MAX_QUERY_CHARS)];
			if (!argument) return renderCall(input, theme, context);
			return new Text(`${theme.fg("toolTitle", theme.bold(verb))} ${theme.fg("accent", argument)}`, 0, 0);
		},
	};
}

function describeRecallTarget(id: string, session: SessionState | undefined): string | undefined {
	if (!session) return undefined;
	const target = resolveRecall(session.transcript, id);
	return target?.part ? getPartLabel(target.part, session) : target?.describeSource();
}
