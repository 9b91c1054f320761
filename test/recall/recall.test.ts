import { expect, test } from "bun:test";
import { createFakePi, generateLog, getResultText } from "../support/fake-pi.ts";

function storeOutput(output) {
	const pi = createFakePi({ maxToolResultChars: 0 }).call("mcp", {}, output);
	pi.reply();
	return { pi, path: `context-diet:${pi.resultId}` };
}

/** Follows each page's continuation hint to the next, as a model would. */
function readAllPages(pi, start) {
	const pages = [];
	for (let next = { path: start }; next;) {
		const page = getResultText(pi.recall(next.path, next));
		const [placeholder = "", path, offset] =
			/\n\n\[(?:This line goes on\. Read (\S+) |Showing .* offset=(\d+) ).*\]$/.exec(page) ?? [];
		const body = page.slice(0, page.length - placeholder.length);
		expect(Buffer.byteLength(body)).toBeLessThanOrEqual(51_200);
		expect(body.isWellFormed()).toBe(true);
		pages.push(offset ? `${body}\n` : body);
		next = placeholder ? { path: path ?? next.path, offset } : undefined;
	}
	return pages;
}

test("offset and limit choose lines", () => {
	const { pi, path } = storeOutput("a\nb\nc\nd");
	expect(getResultText(pi.recall(path, { offset: 2, limit: 2 }))).toBe(
		"b\nc\n\n[Showing lines 2-3 of 4. Use offset=4 to continue.]",
	);
	expect(getResultText(pi.recall(path, { offset: 4, limit: 9 }))).toBe("d");
	expect(pi.recall(path, { offset: 5 })).toMatchObject({
		isError: true,
		content: [{ text: expect.stringContaining("4 lines") }],
	});
});

test.each([
	["many lines", "x\n".repeat(4500), 3],
	["many bytes", generateLog("wide", 1900), 2],
	["one long line of emoji between others", `a\r\nb${"😀".repeat(30_000)}\n\nz\n`, 4],
])("%s come in pages that add up to the original", (_name, output, count) => {
	const { pi, path } = storeOutput(output);
	const pages = readAllPages(pi, path);
	expect(pages).toHaveLength(count);
	expect(pages.join("")).toBe(output);
});

test("it works after a compaction, and with a directory in front", () => {
	const { pi, path } = storeOutput(generateLog("gone"));
	pi.chat(3).compact(2).restart();
	expect(getResultText(pi.recall(`/project/${path}`))).toBe(generateLog("gone"));
});

test("an unknown id is an error that names it, and other paths are not ours", () => {
	const { pi } = storeOutput("x");
	expect(pi.recall("context-diet:nope")).toMatchObject({
		isError: true,
		content: [{ text: expect.stringContaining("context-diet:nope") }],
	});
	expect(pi.recall("docs/context-diet.md")).toBeUndefined();
});

test("what pi withholds cannot be recalled", () => {
	const { pi, path } = storeOutput(generateLog("omitted"));
	pi.store.appendContextEdit(pi.resultId, null);
	pi.shell("env", generateLog("secret"), { excludeFromContext: true });
	expect(pi.recall(path).isError).toBe(true);
	expect(pi.recall(`context-diet:${pi.store.getLeafId()}`).isError).toBe(true);
});
