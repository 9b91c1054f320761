import { describe, expect, test } from "bun:test";
import { decidePass, mayRewrite, planPass } from "../../src/planning/elision-planner.ts";
import { createContext, createUneditedPi, getOutputParts } from "../support/contexts.ts";
import { createFakePi } from "../support/fake-pi.ts";
import { bindingClaude, gpt } from "../support/models.ts";

const createWarmContext = (config, options) => createContext(createUneditedPi(6, options), { keepTurns: 2, ...config });
const createColdContext = (config) => createContext(createUneditedPi(6).pause(600).user(), { keepTurns: 2, ...config });
const getReason = (context, intent = "edit") => decidePass(context, intent).reason;

describe("decidePass", () => {
	test.each(["hold", "restore"])("selects nothing with the intent %s", (intent) => {
		expect(decidePass(createColdContext(), intent)).toEqual({ reason: "paused" });
	});

	test("selects nothing for a model that has refused a pass", () => {
		const context = createColdContext();
		context.session.journal.refusingModels.add(context.profile.key);
		expect(decidePass(context, "edit")).toEqual({ reason: "refusing model" });
	});

	test("waits for a prompt if an edit would invalidate reasoning", () => {
		expect(getReason(createWarmContext({ mode: "always" }, { model: bindingClaude }))).toBe("bound reasoning");
	});

	test("in mode cold, preserves a warm cache", () => {
		expect(decidePass(createWarmContext(), "edit")).toEqual({ reason: "warm cache" });
	});

	test("at a cold start, selects the results older than keepTurns, oldest first", () => {
		const context = createColdContext();
		const selectedIds = decidePass(context, "edit").candidates.map(({ part }) => part.id);
		expect(selectedIds).toEqual(
			getOutputParts(context)
				.slice(0, 3)
				.map(({ id }) => id),
		);
	});

	test("at a cold start, selects nothing if no result is older than keepTurns", () => {
		expect(decidePass(createColdContext({ keepTurns: 6 }), "edit")).toEqual({ reason: "nothing stale" });
	});

	test("in mode always, edits on a warm cache", () => {
		expect(getReason(createWarmContext({ mode: "always" }))).toBe("always");
	});

	test("after the command now, edits on a warm cache", async () => {
		const pi = createFakePi().work(6);
		await pi.command("now");
		expect(getReason(createContext(pi))).toBe("now");
	});

	test("in mode payback, waits while the rewrite costs more than it saves", () => {
		expect(decidePass(createWarmContext({ mode: "payback" }), "edit")).toEqual({ reason: "no payback" });
	});

	test("in mode payback, edits on a warm cache once the rewrite pays", () => {
		expect(getReason(createContext(createUneditedPi(40), { mode: "payback", keepTurns: 2 }))).toBe("payback");
	});

	test("at a model change, preserves the previous model's cache if the saving is small", () => {
		const pi = Object.assign(createUneditedPi(6), { model: gpt }).user();
		expect(getReason(createContext(pi, { keepTurns: 4 }))).toBe("warm cache");
	});
});

describe("planPass", () => {
	test("returns no pass if nothing changes", () => {
		expect(planPass(createWarmContext(), "edit")).toBeUndefined();
	});

	test("returns one stub for each candidate", () => {
		const context = createColdContext();
		const expectedEdits = decidePass(context, "edit").candidates.map(({ part }) => ({ kind: "stub", id: part.id }));
		expect(planPass(context, "edit").edits).toMatchObject(expectedEdits);
	});

	test("estimates no rewrite at a cold start", () => {
		expect(planPass(createColdContext(), "edit").quote.rewritten).toBe(0);
	});

	test("estimates a rewrite on a warm cache", () => {
		expect(planPass(createWarmContext({ mode: "always" }), "edit").quote.rewritten).toBeGreaterThan(0);
	});

	test("returns the same pass when called twice with one context", () => {
		const context = createColdContext();
		expect(planPass(context, "edit")).toEqual(planPass(context, "edit"));
	});

	test("with the intent restore, undoes an earlier pass", () => {
		const context = createContext(createFakePi().work(6).pause(600).user().reply());
		expect(planPass(context, "restore")).toEqual({ type: "pass", reason: "off", edits: [] });
	});

	test("with the intent restore, returns no pass if nothing was edited", () => {
		expect(planPass(createColdContext(), "restore")).toBeUndefined();
	});
});

describe("mayRewrite", () => {
	test("is true during a run if the model does not bind reasoning", () => {
		expect(mayRewrite(createWarmContext())).toBe(true);
	});

	test("is true after a prompt if the model binds reasoning", () => {
		expect(mayRewrite(createContext(createUneditedPi(2, { model: bindingClaude }).reply().user()))).toBe(true);
	});
});
