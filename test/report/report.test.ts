import { describe, expect, test } from "bun:test";
import { utimesSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { DEFAULTS } from "../../src/config/config-schema.ts";
import { getRecommendation } from "../../src/report/recommendation.ts";
import { parseOptions } from "../../src/report/report-options.ts";
import { createReport } from "../../src/report/usage-totals.ts";
import { sumBy } from "../../src/utils/math.ts";
import { createFakePi, createPlainThinking, generateLog } from "../support/fake-pi.ts";
import { claude, deepseek, gpt, local, MODELS } from "../support/models.ts";
import { createSessionDirectory, createTestReport, serializeSession } from "../support/reports.ts";

const OFF = { enabled: false };
const DAY = 24 * 60;
const LONG = { turns: 60 };
const recordings = new Map();

/** Two runs of `turns` turns, a day apart. Each set of arguments is simulated once, and then restored from its entries. */
function createRecordedSession(config, { model = claude, turns = 25 } = {}) {
	const createSession = () => createFakePi({ keepTurns: 20, ...config }, { model });
	const { entries, caches, ...state } = recordings.getOrInsertComputed(JSON.stringify([config, model, turns]), () => {
		const { store, caches, now, bill, serial } = createSession().work(turns).pause(DAY).user().work(turns);
		return { entries: [store.getHeader(), ...store.getEntries()], caches, now, bill, serial };
	});
	return Object.assign(createSession(), state, { caches: new Map(caches) })
		.pause(0)
		.restart(entries);
}

describe("the forecast", () => {
	test.each([claude, gpt])("for each mode on $id is within 3 points of really running it", async (model) => {
		const recorded = createRecordedSession(OFF, { model, turns: 60 });
		const report = await createTestReport(
			{ "a.jsonl": serializeSession(recorded) },
			{ config: { cacheMarkers: false } },
		);
		expect([report.bill, report.alreadySaved]).toEqual([expect.closeTo(recorded.bill), 0]);
		for (const mode of ["cold", "payback"]) {
			const real = recorded.bill - createRecordedSession({ mode }, { model, turns: 60 }).bill;
			expect(Math.abs(report[mode].dollars - real) / recorded.bill).toBeLessThan(0.03);
		}
	});

	test("stands apart from what was really saved", async () => {
		const [ran, without] = [createRecordedSession({}, LONG), createRecordedSession(OFF, LONG)];
		const [one, both] = [{}, { "b.jsonl": serializeSession(without) }].map((more) =>
			createTestReport({ "a.jsonl": serializeSession(ran), ...more }),
		);
		expect([(await one).payback.dollars, (await one).alreadySaved]).toEqual([0, (await both).alreadySaved]);
		expect((await one).alreadySaved / (without.bill - ran.bill)).toBeWithin(0.95, 1.05);
		expect(await both).toMatchObject({
			sessions: 2,
			sessionsWithDiet: 1,
			billWithoutDiet: expect.closeTo(without.bill),
		});
	});

	test.each([
		["read", { path: "a.ts" }, generateLog("a")],
		["write", { path: "a.ts", content: generateLog("a") }, "ok"],
	])("charges an edit of an elided %s as a re-fetch", async (...call) => {
		const measureSavings = async (oldText) => {
			const pi = createFakePi(OFF)
				.call(...call)
				.work(30)
				.pause(90)
				.user()
				.call("edit", { path: "a.ts", oldText, newText: "b" }, "ok");
			return (await createTestReport({ "a.jsonl": serializeSession(pi) })).cold.dollars;
		};
		const [knownLine, unknownLine] = ["a", "z"].map((name) => generateLog(name).split("\n")[5]);
		expect(await measureSavings(knownLine)).toBeLessThan((await measureSavings(unknownLine)) - 0.004);
	});

	test("makes the warms that this user's pauses call for, unless pi's settings forbid them", async () => {
		const pi = createFakePi(OFF).user("x".repeat(100_000));
		for (let run = 0; run < 12; run++) pi.reply().pause(7).user();
		const findModel = (_provider, id) => MODELS.find((model) => model.id === id);
		const measureSavings = async (warming) =>
			(await createTestReport({ "a.jsonl": serializeSession(pi) }, { modelInfo: { find: findModel, warming } })).payback
				.savedPct;
		expect([(await measureSavings("idle")) > 50, await measureSavings("off")]).toEqual([true, expect.closeTo(0)]);
	});
});

describe("each payment counts once", () => {
	test("beside a fork, and a copy of the file", async () => {
		const pi = createRecordedSession({});
		const parent = serializeSession(pi);
		const header = { id: "fork", parentSession: "a.jsonl", timestamp: new Date(pi.pause(1).now).toISOString() };
		const files = {
			"a.jsonl": parent,
			"a.jsonl.gz": gzipSync(parent),
			"b.jsonl": serializeSession(pi.work(5), header),
		};
		const status = JSON.parse(await pi.command("status --json"));
		expect(await createTestReport(files)).toMatchObject({
			sessions: 2,
			requests: 55,
			bill: expect.closeTo(pi.bill),
			alreadySaved: expect.closeTo(status.saved),
		});
	});

	test.each([[["b"]], [["b", "c"]], [["b", "c", "grandparent"]]])(
		"in forks whose parent file is missing: %j",
		async (names) => {
			const pi = createFakePi(OFF).work(3);
			const grandparent = serializeSession(pi);
			const header = { parentSession: "/missing/a.jsonl", timestamp: new Date(pi.work(4).pause(1).now).toISOString() };
			pi.work(2);
			const files = names.map((id) => [
				`${id}.jsonl`,
				id === "grandparent" ? grandparent : serializeSession(pi, { ...header, id }),
			]);
			expect(await createTestReport(Object.fromEntries(files))).toMatchObject({
				requests: 9,
				bill: expect.closeTo(pi.bill, 6),
			});
		},
	);

	test("beside a backup that was made before the session went on", async () => {
		const pi = createRecordedSession({});
		const files = { "backup.jsonl": serializeSession(pi), "later.jsonl": serializeSession(pi.work(5)) };
		expect(await createTestReport(files)).toMatchObject({ requests: 55, bill: expect.closeTo(pi.bill) });
	});

	test("and a summary goes to the model that was selected", async () => {
		const pi = createFakePi(OFF, { model: local }).work(3);
		pi.store.appendModelChange(claude.provider, claude.id);
		pi.store.appendCompaction("A summary.", pi.store.getLeafId(), 0, undefined, false, { cost: { total: 0.3 } });
		const { byModel } = await createTestReport(
			{ "a.jsonl": serializeSession(pi) },
			{ modelInfo: { find: (_provider, id) => (id === claude.id ? claude : local) } },
		);
		expect(byModel).toMatchObject({ qwen: { bill: 0, requests: 3 }, [claude.id]: { bill: 0.3 } });
	});

	test.each([1, 30])("on %d abandoned branches", async (branches) => {
		const pi = createRecordedSession({}, LONG);
		const [fork, alone] = [pi.store.getLeafId(), await createTestReport({ "a.jsonl": serializeSession(pi) })];
		for (let branch = 0; branch <= branches; branch++) {
			pi.store.branch(fork);
			pi.user().reply();
		}
		const report = await createTestReport({ "a.jsonl": serializeSession(pi) });
		expect([report.requests, report.bill]).toEqual([121 + branches, expect.closeTo(pi.bill)]);
		expect(report.alreadySaved).toBeGreaterThan(alone.alreadySaved + 0.02);
	});

	test("for warms, summaries and digests", async () => {
		const pi = createFakePi({ thinking: true }, { model: deepseek }).work(1, () => [
			createPlainThinking(generateLog("hmm", 1000)),
		]);
		pi.usage("context-diet-digest", 0, 0.001).usage("cache_warm", 100, 0.02);
		pi.store.appendCompaction("A summary.", pi.store.getLeafId(), 0, undefined, false, { cost: { total: 0.3 } });
		expect((await createTestReport({ "a.jsonl": serializeSession(pi.chat(1)) })).bill).toBeCloseTo(pi.bill + 0.321, 5);
	});
});

describe("rows", () => {
	const createFiles = () => ({
		"a.jsonl": serializeSession(createRecordedSession({}), { id: "aaaaaaaa", cwd: "/home/me/projects/the-first-one" }),
		"b.jsonl": serializeSession(
			createFakePi({}, { model: gpt })
				.pause(40 * DAY)
				.call("read", { path: "a" }, generateLog("a"))
				.work(9)
				.pause(DAY)
				.chat(2),
			{ id: "bbbbbbbb" },
		),
	});

	test.each([
		["day", ["2026-01-01", "2026-01-02", "2026-02-10", "2026-02-11"]],
		["week", ["2025-12-29", "2026-02-09"]],
		["month", ["2026-01", "2026-02"]],
		["project", ["/home/me/projects/the-first-one", "/project"]],
		["model", ["claude-opus-4-8", "gpt-5.6-sol"]],
		["session", ["2026-01-01 Fix the build.", "2026-02-10 Fix the build."]],
		["tool", ["bash", "read"]],
	])("by %s add up to the total", async (by, names) => {
		const { rows, text, ...total } = await createTestReport(createFiles(), { args: `--by ${by}` });
		expect(rows.map(({ name }) => name)).toEqual(names);
		for (const field of by === "tool" ? ["alreadySaved"] : ["requests", "bill", "alreadySaved"])
			expect(rows.reduce((sum, row) => sum + row[field], 0)).toBeCloseTo(total[field]);
		expect(text).toContain(names[0].slice(-15));
	});

	test("the splits by token type and by source add up in every row", async () => {
		const report = await createTestReport(createFiles(), { args: "--breakdown" });
		for (const { bill, billByTokenType, alreadySaved, savedBySource, tokensByType, sentTokens } of [
			report,
			...report.rows,
		]) {
			expect(sumBy(Object.values(billByTokenType), Number)).toBeCloseTo(bill, 6);
			expect(sumBy(Object.values(savedBySource), Number)).toBeCloseTo(alreadySaved, 6);
			expect(tokensByType.input + tokensByType.cacheRead + tokensByType.cacheWrite).toBeCloseTo(sentTokens, -1);
		}
		expect(report.text).toMatch(
			/By month +input +output +cache reads +cache writes +paid|By day +input +output +cache reads/,
		);
	});

	test("beyond the first 20 are listed with --all-rows", async () => {
		const pi = createFakePi().work(1);
		const files = Object.fromEntries(
			Array.from({ length: 22 }, (_, id) => [`${id}.jsonl`, serializeSession(pi, { id })]),
		);
		const [short, full] = [
			await createTestReport(files, { args: "--by session" }),
			await createTestReport(files, { args: "--by session --all-rows" }),
		];
		expect([short, full].map(({ text }) => text.match(/pi --session/g).length)).toEqual([20, 22]);
		expect(short.text).toContain("and 2 more. Add --all-rows");
	});

	test.each(["day", "week", "month"])("by %s name an invalid timestamp's period as unknown", async (by) => {
		const damaged = serializeSession(createFakePi().work(2)).replace(/"timestamp":"[^"]+"/g, '"timestamp":"invalid"');
		const { rows, text } = await createTestReport({ ...createFiles(), "c.jsonl": damaged }, { args: `--by ${by}` });
		expect([rows.at(-1).name, rows.at(-1).requests]).toEqual(["unknown", 2]);
		expect(text).toContain("2026-01-01 to 2026-02-11");
	});

	test("a range cuts through a session", async () => {
		const { rows } = await createTestReport(createFiles());
		const directory = createSessionDirectory(createFiles());
		const ranged = await createTestReport(directory, { args: "--since 2026-01-02 --until 2026-02-10" });
		expect(ranged.rows).toEqual(rows.slice(1, 3));
		expect((await createTestReport(directory, { args: "--until 2025" })).text).toEndWith("was found in that period.");
	});

	test("files that a range rules out are not opened", async () => {
		const directory = createSessionDirectory({
			"2026-05-01T00-00-00-000Z_late.jsonl": "broken",
			"early.jsonl": "broken",
		});
		utimesSync(join(directory, "early.jsonl"), 1e9, 1e9);
		expect((await createTestReport(directory, { args: "--since 2026-01 --until 2026-03" })).skippedFiles).toBe(0);
		expect((await createTestReport(directory)).skippedFiles).toBe(2);
	});
});

const createLosingSession = async () => {
	const pi = createFakePi({ keepTurns: 20 }).work(25);
	await pi.command("now");
	pi.store.appendSessionInfo("\x1b[2J漢字 tidy-up");
	return pi.reply();
};

test("the text fits its width, holds no escapes, names losses and ends with one recommendation", async () => {
	const free = createFakePi({}, { model: local })
		.pause(3 * DAY)
		.call(`\x1b[2J${"tool".repeat(20)}`, {}, generateLog("x"))
		.work(25)
		.compact(60)
		.chat(9);
	const files = {
		"a.jsonl": serializeSession(createRecordedSession(OFF, LONG)),
		"b.jsonl": serializeSession(createRecordedSession({}, LONG)),
		"c.jsonl": serializeSession(free),
		"d.jsonl": serializeSession(await createLosingSession(), { id: "d" }),
		"e.jsonl": serializeSession((await createLosingSession()).chat(2), { id: "e" }),
	};
	for (const args of ["", "--by tool"]) {
		const { text } = await createTestReport(files, { args, config: { mode: "cold" } });
		expect(text.split("\n").filter((line) => line.length > 78 || line.includes("\x1b"))).toEqual([]);
		expect(text).toMatchSnapshot();
	}
	for (const [args, width] of [
		["", 58],
		["--by model", 58],
		["--by session", 58],
		["--breakdown", 58],
		["", 118],
	]) {
		const { text } = await createTestReport(files, { args, width });
		expect(text.split("\n").filter((line) => Bun.stringWidth(line) > width)).toEqual([]);
		const figures = text
			.split("\n\n")[0]
			.replaceAll("\n", " ")
			.match(/\$\S+ \(\S+%\)/g);
		if (args !== "--breakdown")
			expect(/^Total.*/m.exec(text)[0].match(/\$\S+ \(\S+%\)/g)).toEqual([figures[0], figures[1]]);
	}
});

test.each([
	[() => createRecordedSession(OFF, LONG), OFF, "on"],
	[() => createRecordedSession({}, LONG), { mode: "cold" }, "mode payback"],
	[() => createRecordedSession({ mode: "always" }, LONG), { mode: "always" }, "mode payback"],
	[createLosingSession, {}, "mode cold"],
	[() => createRecordedSession({ mode: "payback" }, LONG), {}, null],
	[() => createRecordedSession(OFF, LONG), {}, null],
])("the recommendation follows from the sessions (%#)", async (make, config, change) => {
	const { recommendedCommand } = await createTestReport({ "a.jsonl": serializeSession(await make()) }, { config });
	expect(recommendedCommand).toBe(change && `/context-diet ${change}`);
});

test.each([
	["global", ""],
	["project", " project"],
	["PI_CONTEXT_DIET", " session"],
])("a recommendation overrides a setting from %s", async (mode, scope) => {
	const files = { "a.jsonl": serializeSession(createRecordedSession({}, LONG)) };
	const { recommendedCommand } = await createTestReport(files, { config: { mode: "cold" }, settingSources: { mode } });
	expect(recommendedCommand).toBe(`/context-diet mode payback${scope}`);
});

describe("presets", () => {
	const config = { keepTurns: "auto", cacheMarkers: false };

	test("are each forecast within 3 points of really running them, and a better one is recommended", async () => {
		const recorded = createRecordedSession(OFF, LONG);
		const report = await createTestReport(
			{ "a.jsonl": serializeSession(recorded) },
			{ config: { ...config, preset: "conservative" } },
		);
		for (const [preset, { dollars }] of Object.entries(report.presets)) {
			const actual = recorded.bill - createRecordedSession({ ...config, mode: "payback", preset }, LONG).bill;
			expect(Math.abs(dollars - actual) / recorded.bill).toBeLessThan(0.03);
		}
		expect(report.recommendedCommand).toMatch(/preset aggressive$/);
	});

	test("count the re-fetches of text that a later call repeats", async () => {
		const pi = createFakePi(OFF).call("read", { path: "a.ts" }, generateLog("a", 300)).work(7).pause(90).user();
		pi.call("write", { path: "b.ts", content: generateLog("a", 20) }, "ok");
		const { presets } = await createTestReport({ "a.jsonl": serializeSession(pi) }, { config });
		expect([presets.conservative.refetches, presets.aggressive.refetches]).toEqual([0, 1]);
	});

	test.each([
		[9.5, "/context-diet preset conservative"],
		[7, undefined],
	])("with fewer re-fetches are recommended only if they save about as much ($%d of $10)", (saved, command) => {
		const report = createReport(parseOptions([], 0), DEFAULTS, {});
		Object.assign(report.presets.balanced, { requests: 100, refetches: 5, paid: { bill: 90, saved: 10 } });
		Object.assign(report.presets.conservative, { requests: 100, paid: { bill: 100 - saved, saved } });
		expect(getRecommendation(report)?.command).toBe(command);
	});

	test("are forecast on a large file only with --presets", async () => {
		const file = serializeSession(createFakePi().work(1));
		const directory = createSessionDirectory({
			"a.jsonl": `${file}\n${" ".repeat(20_000_000)}`,
			"b.jsonl": serializeSession(createFakePi().work(2)),
		});
		expect((await createTestReport(directory)).text).toMatch(/on 1 of your 2 sessions.*Add --presets/s);
		expect((await createTestReport(directory, { args: "--presets" })).presetSessions).toBe(2);
	});
});

test("a subscription's dollars are left out of the text, and marked as list prices in the JSON", async () => {
	const files = {
		"a.jsonl": serializeSession(createRecordedSession({})),
		"b.jsonl": serializeSession(createRecordedSession(OFF)),
	};
	const { text, bill, listPrice } = await createTestReport(files, { modelInfo: { isSubscription: () => true } });
	expect([text.includes("$"), listPrice.bill]).toEqual([false, bill]);
	expect(text).toMatch(/^The diet saved \S+% at list prices/);
});

test("gzip, a BOM and CRLF read the same, and damage is skipped and counted", async () => {
	const file = serializeSession(createRecordedSession(OFF));
	expect(await createTestReport({ "a.jsonl.gz": gzipSync(`\ufeff${file.replaceAll("\n", "\r\n")}\r\n`) })).toEqual(
		await createTestReport({ "a.jsonl": file }),
	);
	const lines = file.split("\n").with(2, '{"type":"message","message":{"role":"assistant"}}').with(4, '{"type":"mess');
	const report = await createTestReport({
		"a.jsonl": lines.join("\n"),
		"b.jsonl": "hello",
		"c.jsonl.gz": "hello",
		"d.jsonl": "",
	});
	expect([report.requests, report.problems.at(-1)]).toEqual([48, "d.jsonl: it is empty"]);
	expect(report.text).toMatch(
		/Skipped 2 damaged lines and 3 files.\na.jsonl line 3: usage is missing.*\nb.jsonl: no session header/,
	);
});

test("a cancelled report stops before the next file", async () => {
	const cancel = new AbortController();
	const job = { signal: cancel.signal, onProgress: () => cancel.abort() };
	expect((await createTestReport({ "a.jsonl": serializeSession(createFakePi().work(1)) }, job)).text).toBe(
		"No saved session with a model request was found.",
	);
});

test("the forecast for a local model spares the summaries that folds would have replaced", async () => {
	const model = { ...local, contextWindow: 60_000 };
	const pi = createFakePi(OFF, { model }).work(62);
	const usage = { input: 30_000, output: 1500, cacheRead: 0, cacheWrite: 0, cost: { total: 0 } };
	pi.store.appendCompaction("A summary.", pi.store.getBranch().at(-8).id, 45_000, undefined, false, usage);
	const files = { "a.jsonl": serializeSession(pi.work(5)) };
	const getSavedShare = async (folds, find = () => model) =>
		(await createTestReport(files, { config: { folds }, modelInfo: { find } })).payback.unpricedSavedPct;
	expect(await getSavedShare(true, () => undefined)).toBeCloseTo(await getSavedShare(true), 0);
	expect([(await getSavedShare(true)) > 20, await getSavedShare(false)]).toEqual([true, expect.closeTo(0)]);
});

test("on the first day, rows show their forecast, sessions their first prompt, and there is no chart", async () => {
	const files = { "a.jsonl": serializeSession(createFakePi(OFF).work(90), { id: "an-id" }) };
	for (const by of ["model", "project", "session"]) {
		const { text } = await createTestReport(files, { args: `--by ${by}` });
		expect([text.match(/ \$\S+ +\$\S+ \(\S+%\)/g).length, text.includes("█")]).toEqual([2, false]);
		expect(text.includes("  Fix the build.\n  pi --session an-id")).toBe(by === "session");
	}
});
