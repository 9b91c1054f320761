import { describe, expect, test } from "bun:test";
import { buildLine } from "../../src/elision/line-builder.ts";
import { SymbolDeduplicator } from "../../src/elision/symbol-deduplicator.ts";
import { formatLogLine } from "../../src/session/fold-log.ts";
import { createFakePi, generateLog } from "../support/fake-pi.ts";

function getLine(tool, input, output, more) {
	const pi = Object.assign(createFakePi(), { cwd: "/project" }).restart().call(tool, input, output, more);
	const context = pi.createContext();
	const { transcript } = context.session;
	const deduplicator = new SymbolDeduplicator(transcript, []);
	const line = buildLine(context, transcript.findPart(pi.resultId), {
		deduplicator,
		maxSymbolChars: 500,
		allowsVerbatim: true,
	});
	return formatLogLine(line).replace(/context-diet:[\w-]+/g, "PATH");
}
const runCommand = (command, output, more) => getLine("bash", { command }, output, more);
const getSymbols = (line) => /; names (.*): read /.exec(line)?.[1] ?? "";

describe("a line says what was asked", () => {
	test.each([
		["grep", { pattern: "Commit\\w+", path: "/project/cmd/cli", glob: "*.go" }, 'grep "Commit\\w+" cmd/cli glob=*.go'],
		["read", { path: "/project/a.ts", offset: 100, limit: 80 }, "read a.ts:100-179"],
		["read", { path: "/etc/hosts", offset: 7 }, "read /etc/hosts:7-"],
		["ls", { path: "/project" }, "ls ."],
		["fetch", { body: "x".repeat(90), retries: 2 }, `fetch retries=2 body=${"x".repeat(90)}`],
		["bash", { command: "cd /project && wc -l /project/src/a.ts" }, "bash wc -l src/a.ts"],
		[
			"bash",
			{ command: "set -euo pipefail\n# Build.\ncd /project\necho '--- go'\nmake \\\n  all\nls" },
			"bash make all ⏎ ls",
		],
		["bash", { command: "python3 - <<'EOF'\nimport json\nprint(1)\nEOF" }, "bash python3 - <<'EOF' ⏎ print(1)"],
	])("by %s %j", (tool, input, label) => {
		expect(getLine(tool, input, "ok")).toBe(`- ${label} → ok`);
	});
});

describe("a line says what came of it", () => {
	test.each([
		["0 issues.\n", "0 issues."],
		["", "(no output)"],
	])("with the short result %j as it is", (output, text) => {
		expect(runCommand("make lint", output)).toBe(`- bash make lint → ${text}`);
	});

	test("with the failures of tests whose exit code a pipe hid", () => {
		const output = `${generateLog("test", 20)}\n(pass) reports an error\n(fail) parses dates\n 40 pass\n 3 fail\nRan 43 tests.`;
		expect(runCommand("npm test | tail -50", output)).toEndWith("] (fail) parses dates … 3 fail");
	});

	test("with the count of tests that passed, and no title that only mentions an error", () => {
		const output = `${generateLog("test", 20)}\n(pass) reports an error\n 41 pass\n 0 fail\nRan 41 tests.`;
		expect(runCommand("npm test", output)).toEndWith("] 41 pass");
	});

	test("with the exit code and the first error of a long failure", () => {
		const output = `error: no rule for a.o\n${generateLog("make")}\n\nCommand exited with code 2`;
		expect(runCommand("make", output, { isError: true })).toMatch(
			/^- bash make \(failed, exit 2\) → .*\] error: no rule for a.o$/,
		);
	});

	test.each([true, false])("with the whole reason of a short refusal (isError: %p)", (isError) => {
		const reason = `The user denied this call: ${"it touches production. ".repeat(8)}Use staging.`;
		expect(runCommand("deploy", reason, { isError })).toEndWith(`→ ${reason}`);
	});

	test("with the count of matches, without lines of context", () => {
		const output = Array.from({ length: 12 }, (_, line) => `src/a.go${line % 3 ? `-${line}-` : `:${line}:`} x.y = z`);
		expect(runCommand("grep -rn -A2 'x;y' src", output.join("\n"))).toContain(" chars, 4 matches");
	});

	test("with the size of an edit and its first new line", () => {
		const context = generateLog("same", 5);
		const edits = [{ oldText: `${context}\nold`, newText: `${context}\n\tnew one\n\tnew two` }];
		expect(getLine("edit", { path: "a.go", edits }, "ok")).toEndWith("+2 -1 lines: read PATH] + new one");
	});
});

describe("a line's symbols", () => {
	test("are not listed for a search that found nothing", () => {
		expect(getLine("grep", { pattern: "CommitStrategy", path: "a.go" }, "No matches found")).toBe(
			'- grep "CommitStrategy" a.go → No matches found',
		);
	});

	test.each([
		[
			"a.go",
			"type Options struct {\n\tdone bool\n\theld string\n}\nvar err error\nfunc rewind(n int) {",
			"Options rewind",
		],
		["a.ts", "const done = 1;\nlet what;\nand so on, after\nconst maxRetries = useConfig();", "maxRetries useConfig"],
	])("of %s are declared symbols first, and no keyword or plain word", (path, source, symbols) => {
		expect(getSymbols(getLine("read", { path }, source + "\n".repeat(900)))).toBe(symbols);
	});

	test("of a search hold its files, and no property that looks like one", () => {
		const output = "src/a.ts:3: item.slot = 1;\n".repeat(9);
		expect(getSymbols(getLine("grep", { pattern: "slot" }, output))).toBe("src/a.ts");
	});
});
