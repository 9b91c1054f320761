import { expect, test } from "bun:test";
import { createFakePi, findRecallPath, generateLog, getResults } from "../support/fake-pi.ts";
import { gpt } from "../support/models.ts";

const theme = { fg: (_color, value) => value, bold: (value) => value };
const renderLines = (component, width = 200) => component.render(width).map((line) => line.trim());
const getTranscriptLines = (pi, expanded = false) =>
	pi.store
		.getBranch()
		.flatMap(
			(entry) => (entry.type === "custom" && pi.renderEntry(entry, { expanded, keyText: () => "ctrl+o" }, theme)) || [],
		);
const getPassRows = async (pi) => JSON.parse(await pi.command("show --json")).passes;

test("a pass's line gives an estimate and then the real figures, which are the same wherever they are shown", async () => {
	const pi = createFakePi().work(30);
	await pi.command("now");
	pi.request();
	const [line] = getTranscriptLines(pi);
	expect(renderLines(line)).toEqual([
		expect.stringMatching(/^🥗 elided 27 items: you requested it · .* \(estimated\) \(ctrl\+o to expand\)$/),
	]);
	pi.answer();
	const [, tokens, price] = /· −(\S+) tokens per request, cache rewrite (\$\S+) \(ctrl/.exec(renderLines(line)[0]);
	const status = await pi.work(2).restart().command();
	expect(status).toContain(`Eliding 27 old items (${tokens} tokens)`);
	expect(status).toContain(`−${tokens} tokens per request, cache rewrite ${price}`);
	expect(await pi.command("show")).toContain(`Elided: 27 items, ${tokens} tokens`);
});

test("the line is drawn once for many frames, and again after pi invalidates it", () => {
	const pi = createFakePi().work(30);
	pi.resume();
	const [line] = getTranscriptLines(pi);
	const first = line.render(80);
	expect(line.render(80)).toBe(first);
	line.invalidate();
	expect(line.render(80)).not.toBe(first);
	expect(line.render(80)).toEqual(first);
});

test("the line expands to what went and why, as plain text, with paths that keep their file's name", () => {
	const pi = createFakePi();
	const path = `${pi.cwd}/${"deep/".repeat(20)}name.ts`;
	pi.call("read", { path }, generateLog("a", 300)).call("read", { path }, generateLog("b", 200));
	pi.call("bash", { command: `cd ${pi.cwd} && make \x1b[2J${pi.cwd}/all` }, generateLog("c"))
		.work(50)
		.resume();
	const wide = renderLines(getTranscriptLines(pi, true)[0], 120);
	expect(wide.slice(1, 3)).toEqual([
		expect.stringMatching(/^\S+ +read …\S+\/name\.ts +a later result supersedes it$/),
		expect.stringMatching(/name\.ts +it is stale$/),
	]);
	expect([wide.length, wide.at(-1)]).toEqual([42, expect.stringMatching(/^and \d+ smaller/)]);
	expect(renderLines(getTranscriptLines(pi, true)[0], 60).join("\n")).toMatch(/name\.ts\na later result/);
	const short = createFakePi();
	short
		.call("bash", { command: `cd ${short.cwd} && make \x1b[2J${short.cwd}/all` }, generateLog("c"))
		.chat(3)
		.resume();
	expect(renderLines(getTranscriptLines(short, true)[0])[1]).toMatch(/bash make ␛\[2Jall +it is stale$/);
});

test("what the passes have earned, less what they cost, is the session's saving", async () => {
	const pi = createFakePi({ mode: "payback" }).work(60).pause(600).user().work(30);
	await pi.command("undo");
	const passes = await getPassRows(pi.work(5));
	const net = passes.reduce((all, { earned, real }) => all + earned.dollars - real.dollars, 0);
	expect([passes.length > 2, net]).toEqual([
		true,
		expect.closeTo(JSON.parse(await pi.command("status --json")).saved, 4),
	]);
});

test("a pass stops earning when its items come back, and the tokens earned are those that the session was spared", async () => {
	const pi = createFakePi().work(20).pause(600).user().work(3);
	await pi.command("restore all");
	const [before] = await getPassRows(pi);
	const [after, restoring] = await getPassRows(pi.chat(5));
	expect([after.earned, restoring.earned]).toEqual([before.earned, { tokens: 0, dollars: 0 }]);
	expect(after.earned.tokens / JSON.parse(await pi.command("status --json")).keptOutTokens).toBeCloseTo(1);
});

test("drop estimates the size and price that its pass then records", async () => {
	const source = Array.from({ length: 200 }, (_, n) => `export function step${n}() {}`).join("\n");
	const pi = createFakePi().call("read", { path: "a.ts" }, source).work(1).reply();
	const [, quoted] = /: (−.*)\.$/.exec(await pi.command("drop a.ts"));
	pi.request();
	expect(renderLines(getTranscriptLines(pi)[0])[0]).toContain(quoted);
});

test("a compaction ends a pass's earnings", async () => {
	const pi = createFakePi().work(20).pause(600).user().work(3).compact();
	const [before] = await getPassRows(pi);
	expect([before.earned.dollars > 0, (await getPassRows(pi.chat(3)))[0].earned]).toEqual([true, before.earned]);
});

test("a compaction that we ask for says why", () => {
	const pi = createFakePi();
	pi.api.appendEntry("context-diet", { v: 4, type: "compacting", cause: "scheduled" });
	expect(renderLines(getTranscriptLines(pi)[0])).toEqual([
		expect.stringMatching(/asked pi to compact: the request exceeded your compaction threshold/),
	]);
});

test("a recall is drawn by its file, a search by its words, and any other read as usual", () => {
	const pi = createFakePi().call("read", { path: "src/a.ts" }, generateLog("a")).chat(3);
	const usual = { renderCall: () => ({ render: () => ["as usual"] }) };
	const renderCallLine = (path) =>
		renderLines(pi.resolveRenderers("read", () => usual).renderCall({ path }, theme, {}))[0];
	const paths = [
		findRecallPath(getResults(pi.resume())[0]),
		"context-diet:?two \x1b[2Jwords",
		"context-diet:none",
		"b.ts",
	];
	expect(paths.map(renderCallLine)).toEqual([
		"recall read src/a.ts",
		"search elided text for two words",
		"as usual",
		"as usual",
	]);
	expect(pi.resolveRenderers("bash", () => usual)).toBe(usual);
});

test("of two passes before one request, the one that reaches further back pays for the rewrite", async () => {
	const pi = createFakePi({}, { model: gpt }).work(12);
	const [early, late] = [1, 10].map((index) => pi.createContext().session.transcript.parts[index].id);
	for (const id of [late, early]) {
		await pi.command(`drop ${id}`);
		pi.request();
	}
	expect((await getPassRows(pi.answer())).map(({ real }) => real.dollars > 0)).toEqual([false, true]);
});
