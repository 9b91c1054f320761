// Checked by tsc, and never run: each line would change the session through a PlanningContext.
import type { PlanningContext } from "../src/planning-context.ts";

export function mutateContext({ session, config }: PlanningContext): void {
	const { transcript, journal, ledger } = session;
	// @ts-expect-error
	journal.edits.clear();
	// @ts-expect-error
	journal.add({ type: "notice", key: "" });
	// @ts-expect-error
	journal.overrides.pinnedFiles.add("a.md");
	// @ts-expect-error
	journal.delivered.add({ type: "arrived", provider: "", ranges: [] });
	// @ts-expect-error
	transcript.messages.pop();
	// @ts-expect-error
	transcript.findMessage("id")?.parts.pop();
	// @ts-expect-error
	for (const part of transcript.parts) part.chars = 0;
	// @ts-expect-error
	transcript.files.addChange("a.md", 1);
	// @ts-expect-error
	ledger.account.paid.saved = 1;
	// @ts-expect-error
	ledger.passes.addEarnings({});
	// @ts-expect-error
	session.compactions.length = 0;
	// @ts-expect-error
	config.mode = "always";
}
