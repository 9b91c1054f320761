import { notifyUser, printJson } from "../../hooks/notifications.ts";
import type { PlanningContext } from "../../planning-context.ts";
import type { Override } from "../../session/journal-records.ts";
import { createFrameHost } from "../panel/frame.ts";
import { Panel } from "../panel/panel.ts";
import { describeItems, getItemsData } from "../status/items-text.ts";
import type { PromptInventory } from "../status/overhead-breakdown.ts";
import { getPromptInventory } from "../status/prompt-inventory.ts";
import { type Invocation, parseOption, requireContext } from "./command-types.ts";
import { submitOverrides } from "./override-commands.ts";

export async function showItems(invocation: Invocation): Promise<void> {
	const context = requireContext(invocation);
	const promptInventory = getPromptInventory(invocation.runtime.pi, invocation.ctx, context.session);
	if (parseOption(invocation, ["--json"])) return printJson(invocation.ctx, getItemsData(context, promptInventory));
	const records = await openPanel(invocation, context, promptInventory);
	if (!records) notifyUser(invocation.ctx, describeItems(context, promptInventory));
	else if (records.length > 0) submitOverrides(invocation, records, "Your changes are applied with the next request");
}

/** Returns the overrides that the user applied. Outside the terminal UI, pi shows nothing and returns undefined. */
function openPanel(
	{ ctx }: Invocation,
	context: PlanningContext,
	promptInventory: PromptInventory,
): Promise<Override[] | undefined> {
	return ctx.ui.custom<Override[] | undefined>(
		(tui, theme, keybindings, closePanel) =>
			new Panel(context, {
				promptInventory,
				...createFrameHost(tui, theme, keybindings),
				closePanel,
			}),
	);
}
