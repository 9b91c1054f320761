import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { createSavingSplit, formatSavingSources, SAVING_SOURCES } from "../../src/savings/saving-split.ts";
import { BILLING_TYPES } from "../../src/savings/usage-account.ts";
import { getSavingSplitData, getSavingSplitRow } from "../../src/ui/status/savings-text.ts";
import { formatDollars } from "../../src/utils/format.ts";
import { sumBy } from "../../src/utils/math.ts";
import { createFakePi, findRecallPath, getResults } from "../support/fake-pi.ts";
import { claude, gpt, local } from "../support/models.ts";

const getAccount = (pi) => pi.createContext().session.ledger.account;
const getSplit = (pi) => getSavingSplitData(getAccount(pi)).savedBySource;
const parseAmount = (text) => Number(text.split(" ")[0].replace("−", "-").replace(/[$%]/, ""));
const createColdStart = (options) => createFakePi({ mode: "cold" }, options).work(30).pause(90).user().reply();

const STEPS = {
	work: (pi) => pi.work(8),
	pause: (pi) => pi.pause(90).user().reply(),
	warm: (pi) => pi.usage("cache_warm", 1000, 0.001),
	digest: (pi) => pi.usage("context-diet-digest", 0, 0.01),
	compact: (pi) => pi.compact(2).chat(1),
	...Object.fromEntries([claude, gpt, local].map((model) => [model.id, (pi) => Object.assign(pi, { model }).chat(1)])),
};

test("the sources add up to the net saving in any session", () => {
	const steps = fc.array(fc.constantFrom(...Object.keys(STEPS)), { minLength: 3, maxLength: 8 });
	const property = fc.property(fc.constantFrom("cold", "payback", "always"), steps, (mode, names) => {
		const pi = createFakePi({ mode, keepTurns: 3 }).work(8);
		for (const name of names) STEPS[name](pi);
		const account = getAccount(pi);
		for (const type of BILLING_TYPES)
			expect(sumBy(Object.values(account.savedBySource[type]), Number)).toBeCloseTo(account[type].saved, 6);
	});
	fc.assert(property, { numRuns: 25 });
});

test("the formatted amounts add up to the formatted total", () => {
	const amounts = fc.array(fc.integer({ min: -1e6, max: 1e6 }), { minLength: 8, maxLength: 8 });
	const property = fc.property(amounts, fc.constantFrom(1e5, 1e7), (values, divisor) => {
		// The offset keeps the total away from a rounding tie.
		const split = Object.fromEntries(SAVING_SOURCES.map((source, index) => [source, (values[index] + 0.01) / divisor]));
		const total = parseAmount(formatDollars(sumBy(Object.values(split), Number)));
		expect(sumBy(formatSavingSources(split), parseAmount)).toBeCloseTo(total, 6);
	});
	fc.assert(property);
});

test("a pass after a pause is a smaller cold start, and later requests avoid reads", () => {
	const pi = createColdStart();
	const { saved } = getAccount(pi).paid;
	expect(saved).toBeGreaterThan(0.01);
	expect(getSplit(pi)).toMatchObject({ smallerColdStarts: expect.closeTo(saved, 6), rewrites: 0 });
	expect(getSplit(pi.work(5)).smallerColdStarts).toBeCloseTo(saved, 6);
	expect(getSavingSplitRow(getAccount(pi), "paid")[1]).toMatch(
		/^\+\$\S+ cache reads avoided · \+\$\S+ smaller cold starts$/,
	);
});

test("a pass on a warm cache is charged as a rewrite, at the pass's own price", async () => {
	const pi = createFakePi({ keepTurns: 20 }).work(25);
	await pi.command("now");
	const { dollars } = pi.reply().createContext().session.ledger.passes.accounts[0].actual;
	expect(dollars).toBeGreaterThan(0.01);
	expect(getSplit(pi)).toMatchObject({ rewrites: -dollars, smallerColdStarts: 0 });
});

test("re-fetches, warms and avoided summaries have their own sources", () => {
	const pi = createColdStart().usage("cache_warm", 1000, 0.0005);
	pi.call("read", { path: getResults(pi.sent).map(findRecallPath).find(Boolean) }).reply();
	expect([getSplit(pi).refetches < 0, getSplit(pi).warmsAvoided > 0]).toEqual([true, true]);
	const longSession = createFakePi({ mode: "payback" }, { model: { ...claude, contextWindow: 60_000 } }).work(100);
	expect(getSplit(longSession).summariesAvoided).toBeGreaterThan(0.01);
});

test("unbilled usage is split in percent, and a session without a saving has no row", () => {
	expect(formatSavingSources({ ...createSavingSplit(), readsAvoided: -30, rewrites: -5 }, 200)).toEqual([
		"−15.0% extra cache reads",
		"−2.5% cache rewrites",
	]);
	const account = getAccount(createFakePi().work(2));
	expect(BILLING_TYPES.map((type) => getSavingSplitRow(account, type))).toEqual([undefined, undefined, undefined]);
});

test("the status shows the split, and its JSON adds up to the saving", async () => {
	const pi = createColdStart().work(5);
	const { saved, savedBySource } = JSON.parse(await pi.command("status --json"));
	expect(sumBy(Object.values(savedBySource), Number)).toBeCloseTo(saved, 5);
	expect(await pi.command("status")).toMatch(/^Net saving +\+\$\S+ cache reads avoided/m);
});
