import { expect, test } from "bun:test";
import { SEARCH_HINT } from "../../src/session/placeholders.ts";
import { createFakePi, generateLog } from "../support/fake-pi.ts";

/** What follows the summary once pi has compacted the whole history. `edit` simulates a hook that runs after ours. */
async function compactAndGetFacts(pi, summary = "A summary.", edit = () => {}) {
	const history = pi.reply().getHistory();
	const previousSummary = history.find(({ role }) => role === "compactionSummary")?.summary;
	const messagesToSummarize = history.filter(({ role }) => role !== "compactionSummary");
	const preparation = { messagesToSummarize, turnPrefixMessages: [], previousSummary };
	pi.emit("session_before_compact", { preparation, reason: "manual" });
	edit(preparation);
	pi.store.appendCompaction(summary, null, 0);
	await pi.emit("session_compact", { reason: "manual" });
	const [facts, ...afterHint] = pi.user().request()[0].summary.slice(summary.length).split(`\n\n${SEARCH_HINT}`);
	expect(afterHint).toEqual([""]);
	return facts;
}

test("changed files are those of successful calls that the summary does not name, a script's too", async () => {
	const pi = createFakePi().call("write", { path: "failed.ts" }, "no", { isError: true });
	for (const path of ["a.ts", "b.ts"]) pi.call("edit", { path }, "ok");
	const calls = [
		{ name: "write", arguments: { path: "made.ts" }, status: "ok" },
		{ name: "edit", arguments: { path: "no.ts" }, status: "error" },
	];
	pi.append({ role: "toolResult", toolName: "codemode", content: [], nestedCalls: { calls } });
	expect(await compactAndGetFacts(pi, "Fix the build. Wrote a.ts and lib.ts.")).toEndWith(
		"precedence.\n<files-changed>\nb.ts\nmade.ts\n</files-changed>",
	);
});

test("a summary that lost nothing gets only how to search", async () => {
	expect(await compactAndGetFacts(createFakePi().work(3), "The user said: Fix the build.")).toBe("");
});

test("requests start at the first that is missing, and carry over to the next compaction", async () => {
	const pi = createFakePi().user("Then test.").user("Then ship.");
	expect(await compactAndGetFacts(pi, "Fix the build. Then ship.")).toContain(
		"<user-messages>\nUser: Then test.\nUser: Then ship.\n<",
	);
	expect(await compactAndGetFacts(pi.user("No, wait."))).toContain(
		"User: Then test.\nUser: Then ship.\nUser: Go on.\nUser: No, wait.\n<",
	);
});

test("nothing comes from what a later hook took out of the summariser's input", async () => {
	const pi = createFakePi()
		.call("write", { path: "private.ts" }, "ok")
		.call("read", { path: "private/AGENTS.md" }, generateLog("a"));
	const facts = await compactAndGetFacts(pi, "A summary.", (preparation) => {
		preparation.messagesToSummarize = [];
	});
	expect(facts).toMatch(/^[^<]*<read-again-if-needed>\ninstructions from read: read context-diet:\w+\n[^\n]*$/);
});

test("a skill that the user invoked, and the latest plan, get a recall path", async () => {
	const pi = createFakePi().user(`<skill name="x" location="/s/x/SKILL.md">\n${"Do. ".repeat(3000)}\n</skill>`);
	pi.call("todo", {}, generateLog("old")).call("todo", { add: 1 }, generateLog("new"));
	expect(await compactAndGetFacts(pi)).toContain(`/s/x/SKILL.md\nplan from todo: read context-diet:${pi.resultId}\n`);
});

test("the user's text is unchanged, inside a fence that it cannot close", async () => {
	const prompt = "<details><summary>a</summary>\n```\n</user-messages>";
	expect(await compactAndGetFacts(createFakePi().user(prompt))).toContain(
		`User:\n\`\`\`\`\n${prompt}\n\`\`\`\`\n</user-messages>`,
	);
});
