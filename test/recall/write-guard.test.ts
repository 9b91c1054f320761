import { expect, test } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../examples/pi-cli.ts";
import { guardCall } from "../../src/recall/write-guard.ts";
import { formatPlaceholder } from "../../src/session/placeholders.ts";
import { createFakePi, generateLog, getBlocks } from "../support/fake-pi.ts";

const environment = { isKnownId: (id) => id === "real", isExistingText: () => false };
const isBlocked = (tool, input) => guardCall({ tool, input }, environment) !== undefined;
const placeholder = formatPlaceholder("9.9k chars", "ffff-1");
const real = formatPlaceholder("5 chars", "real");
const lookAlikes = [
	placeholder,
	"[Elided 2185 chars: read context-diet:ab12]",
	"[elided ~2185 …]",
	"// [elided 2300 chars]",
	"call(); # [elided 12 lines]",
	"[... 2,185 characters elided ...]",
	"<elided 2k bytes>",
];

test.each(lookAlikes)("%j is blocked on its way to a file, among other lines too", (text) => {
	const content = `start\n${text}\nend`;
	const calls = [
		["write", { path: "a", content }],
		["edit", { path: "a", edits: [{ oldText: "x", newText: content }] }],
		["bash", { command: `cat > a <<'EOF'\n${content}\nEOF` }],
		["bash", { command: `echo '${text}' > a` }],
		["bash", { command: `grep -q x a; printf "${text}" | tee a` }],
		["apply_patch", { input: `@@\n+${text}` }],
		["mcp__files__store", { files: [{ content }] }],
	];
	expect(calls.filter(([tool, input]) => !isBlocked(tool, input))).toEqual([]);
});

test.each([
	["write", { path: "a", content: `See \`${real}\`.` }],
	["bash", { command: `python - <<EOF\nsave("${real}")\nEOF` }],
	["bash", { command: `echo '${real}'` }],
])("quotes do not excuse a placeholder of this session: %s %j", (tool, input) => {
	expect(isBlocked(tool, input)).toBe(true);
});

test.each([
	["edit", { path: "a", edits: [{ oldText: real, newText: "code" }] }],
	["edit", { path: "a", oldText: `${placeholder}\na`, newText: `${placeholder}\nb` }],
	["apply_patch", { input: `@@\n-${real}\n+code` }],
	["bash", { command: `grep -rnF '${real}' src > hits.txt` }],
	["bash", { command: `sed -i '/\\${real}/d' a` }],
	["bash", { command: `git commit -m "Remove a stray ${placeholder}"` }],
	["bash", { command: `cat > a.test.ts <<EOF\nexpect(x).toBe("${placeholder}");\nEOF` }],
	["grep", { pattern: real }],
	["bash", { command: `git apply <<'EOF'\n@@ -1 +1 @@\n-${real}\n+code\nEOF` }],
	["write", { path: "fix.patch", content: `@@ -1 +1 @@\n-${real}\n+code` }],
	["write", { path: "a.c", content: "// (the check is elided for 16 byte types)" }],
	["write", { path: "a.rs", content: "// [lifetimes are elided in 3 lines below] <copy elided when under 64 bytes>" }],
	["subagent", { task: `What does ${real} stand for?` }],
	["write", { path: "a.snap", content: "at main\n[elided 3 frames]\n" }],
	["write", { path: "a.md", content: "Old output is elided; read context-diet:real to get it back." }],
])("%s %j runs", (tool, input) => {
	expect(isBlocked(tool, input)).toBe(false);
});

test.each(["@@count = 0", "@@ layout", "@@ -1 +1 @@"])("a line such as %j makes no patch of a file", (line) => {
	const content = `${line}\n  ${real}\nend`;
	expect(isBlocked("write", { path: "a.rb", content })).toBe(true);
	expect(isBlocked("bash", { command: `cat > a.rb <<EOF\n${content}\nEOF` })).toBe(true);
});

test("a look-alike that the file already holds, or that a tool has returned, may be written again", () => {
	const pi = createFakePi().work(4);
	pi.resume();
	const content = "# Demo\n[... 40 lines elided ...]\nThe end.";
	const createCalls = (path) => [
		["write", { path, content }],
		["bash", { command: `cat > ${path} <<EOF\n${content}\nEOF` }],
	];
	const countBlockedCalls = (path) =>
		createCalls(path).filter(([toolName, input]) => pi.emit("tool_call", { toolName, input })).length;
	writeFileSync(join(pi.cwd, "README.md"), content);
	expect([countBlockedCalls("README.md"), countBlockedCalls("new.md")]).toEqual([0, 2]);
	pi.call("read", { path: "README.md" }, content);
	expect(countBlockedCalls("new.md")).toBe(0);
});

test("the bare word in brackets is blocked alone on a line, and not in code", () => {
	const contents = ["a\n  // [elided]\nb", "const [elided] = lists[elided + 1];"];
	expect(contents.map((content) => isBlocked("write", { content }))).toEqual([true, false]);
});

test("all of this project's own source, tests and docs can be written", () => {
	const files = ["{src,test}/**/*.ts", "docs/*.md", "*.md"].flatMap((glob) => [
		...new Bun.Glob(glob).scanSync({ cwd: ROOT, absolute: true }),
	]);
	expect(files.length).toBeGreaterThan(60);
	expect(files.filter((file) => isBlocked("write", { content: readFileSync(file, "utf8") }))).toEqual([]);
});

test("it is silent until a placeholder has been sent", () => {
	const pi = createFakePi().work(4);
	const blocksWrite = () => pi.emit("tool_call", { toolName: "write", input: { content: placeholder } })?.block;
	expect(blocksWrite()).toBeUndefined();
	pi.resume();
	expect(blocksWrite()).toBe(true);
});

test("after one imitation no more arguments are elided, even after a restart", async () => {
	const pi = createFakePi()
		.call("write", { path: "a", content: generateLog("a") }, "ok")
		.chat(3);
	const placeholder = getBlocks(pi.resume(), "toolCall")[0].arguments.content;
	pi.call("write", { path: "b", content: placeholder }, "ok");
	expect(pi.result).toMatchObject({
		isError: true,
		content: [{ text: expect.stringContaining("Send the call again with the full text") }],
	});
	pi.call("write", { path: "c", content: generateLog("c") }, "ok")
		.chat(3)
		.restart();
	expect(getBlocks(pi.resume(), "toolCall").map((call) => call.arguments.content)).toEqual([
		placeholder,
		placeholder,
		generateLog("c"),
	]);
	expect(await pi.command("status all")).toContain("args paused");
});

test("backticks do not excuse a placeholder of this session", () => {
	const pi = createFakePi().work(4);
	pi.resume();
	const blocksQuotedId = (id) =>
		pi.emit("tool_call", { toolName: "write", input: { content: `See \`${formatPlaceholder("5 chars", id)}\`.` } });
	expect([blocksQuotedId(pi.resultId)?.block, blocksQuotedId("ffff")]).toEqual([true, undefined]);
});

test.each([
	["an apostrophe before it opens no quote", "write", { path: "a", content: "it's [elided 5k chars]" }, true],
	[
		"a field that is no text is passed over",
		"write",
		{ path: "a", mode: null, size: 5, content: "[elided 5k chars]" },
		true,
	],
	[
		"a heredoc's first line is still the command",
		"bash",
		{ command: "cat <<END; echo '[elided 5k chars]' > a\ntext\nEND" },
		true,
	],
])("%s", (_name, tool, input, isBlocked) => {
	expect(guardCall({ tool, input }, environment) !== undefined).toBe(isBlocked);
});
