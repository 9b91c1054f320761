import { describe, expect, test } from "bun:test";
import { createFakePi, createTextBlock } from "../support/fake-pi.ts";
import { claude, gpt, local } from "../support/models.ts";
import { createTestReport, serializeSession } from "../support/reports.ts";

const getReplies = (pi) => pi.getHistory().filter(({ role }) => role === "assistant");
const sumUsage = (replies) => {
	const sumField = (read) => replies.reduce((all, { usage }) => all + read(usage), 0);
	const tokens = ["input", "output", "cacheRead", "cacheWrite"].map((kind) => [kind, sumField((usage) => usage[kind])]);
	return { ...Object.fromEntries(tokens), cost: { total: sumField(({ cost }) => cost.total) } };
};

/** A parent on Claude whose one call runs children on GPT, with the diet. `record` gives how the tool reports their usage. */
function createSessionFamily(record, count = 1) {
	const parent = createFakePi().work(2);
	parent.reply([{ type: "toolCall", id: "sub", name: "subagent", arguments: {} }]);
	const children = Array.from({ length: count }, (_, n) =>
		createFakePi({ mode: "always", keepTurns: 0 }, { model: gpt })
			.pause(1 + n / 8)
			.work(10 + n)
			.reply(),
	);
	const result = record(children.flatMap(getReplies), parent.pause(30));
	parent.append({
		role: "toolResult",
		toolCallId: "sub",
		toolName: "subagent",
		content: [createTextBlock("Done.")],
		...result,
	});
	const files = Object.fromEntries(children.map((child, n) => [`child${n}.jsonl`, serializeSession(child)]));
	const childBill = children.reduce((all, { bill }) => all + bill, 0);
	return { parent: parent.reply(), files, childBill };
}

const recordAsEntry = (usage, pi) => void pi.store.appendUsage("subagent", gpt.provider, gpt.id, usage);
const recordAsDetails = (messages) => ({
	details: { results: [{ model: gpt.id, usage: sumUsage(messages), messages }] },
});
const RECORDS = {
	"the tool's usage": (replies) => ({ usage: sumUsage(replies), details: { model: gpt.id, usage: sumUsage(replies) } }),
	"a usage entry": (replies, pi) => recordAsEntry(sumUsage(replies), pi),
	"a usage entry for each reply": (replies, pi) =>
		replies.reduce((_, { usage }) => recordAsEntry(usage, pi), undefined),
	"replies in the details": recordAsDetails,
	"the details and the tool's usage": (replies) => ({ ...recordAsDetails(replies), usage: sumUsage(replies) }),
	"the details and a usage entry": (replies, pi) => recordAsEntry(sumUsage(replies), pi) ?? recordAsDetails(replies),
};

describe.each(Object.keys(RECORDS))("a subagent's spend that is recorded as %s", (how) => {
	test.each([1, 3])("counts once, under its model and with its saving, where %d saved a session", async (count) => {
		const { parent, files, childBill } = createSessionFamily(RECORDS[how], count);
		const report = await createTestReport({ "parent.jsonl": serializeSession(parent), ...files });
		expect(report.byModel).toEqual({
			[claude.id]: expect.objectContaining({ bill: expect.closeTo(parent.bill, 6) }),
			[gpt.id]: expect.objectContaining({ bill: expect.closeTo(childBill, 6) }),
		});
		expect([report.alreadySaved > 0, report.unfiledBill, report.text.includes("not known")]).toEqual([true, 0, false]);
	});

	test("counts once where it saved none, and its saving is said to be unknown", async () => {
		const { parent, childBill } = createSessionFamily(RECORDS[how]);
		const report = await createTestReport({
			"parent.jsonl": serializeSession(parent),
			"backup.jsonl": serializeSession(parent),
		});
		expect([report.bill, report.byModel[gpt.id].bill]).toEqual([
			expect.closeTo(parent.bill + childBill, 6),
			expect.closeTo(childBill, 6),
		]);
		expect(report.text).toMatch(/went to subagents.*not\sknown/s);
	});
});

test("replies in the details of two sessions' entries with the same id count once", async () => {
	const files = {};
	let expectedBill = 0;
	for (const count of [1, 2]) {
		const { parent, childBill } = createSessionFamily((replies, pi) => {
			const shiftedReplies = replies.map((reply) => ({ ...reply, timestamp: reply.timestamp + count }));
			return RECORDS["the details and the tool's usage"](shiftedReplies, pi);
		}, count);
		const { id } = parent.store.getEntries().find(({ message }) => message?.toolCallId === "sub");
		files[`${count}.jsonl`] = serializeSession(parent).replaceAll(id, "same-id");
		expectedBill += parent.bill + childBill;
	}
	expect((await createTestReport(files)).bill).toBeCloseTo(expectedBill, 6);
});

test("a total without a model is not put under the parent's", async () => {
	const { parent, childBill } = createSessionFamily((replies) => ({ usage: sumUsage(replies) }));
	const { byModel } = await createTestReport({ "parent.jsonl": serializeSession(parent) });
	expect(byModel["(subagents)"].bill).toBeCloseTo(childBill, 6);
});

test("a total that a tool only mentions is said to be missing, unless its session is there", async () => {
	const { parent, files } = createSessionFamily((replies) => ({
		details: { model: gpt.id, usage: sumUsage(replies) },
	}));
	const alone = await createTestReport({ "parent.jsonl": serializeSession(parent) });
	expect([alone.bill, alone.text]).toEqual([expect.closeTo(parent.bill, 6), expect.stringContaining("Not counted: 1")]);
	expect((await createTestReport({ "parent.jsonl": serializeSession(parent), ...files })).uncountedSubagents).toBe(0);
});

test.each([
	[claude, "at list prices", "list"],
	[local, "of the estimated cost", "est"],
])("a loss where nothing was paid shows as a loss (%#)", async (model, words, unit) => {
	const pi = createFakePi({ mode: "always", keepTurns: 20 }, { model }).work(30);
	const modelInfo = { find: () => model, isSubscription: () => model === claude };
	const report = await createTestReport({ "a.jsonl": serializeSession(pi) }, { modelInfo: modelInfo });
	expect([report.unbilledSavedPct < -10, report.losses[0].savedPct]).toEqual([true, report.unbilledSavedPct]);
	expect(report.text).toMatch(
		new RegExp(`^The diet added \\S+% ${words}.*−\\S+% ${unit}.*lost \\S+%, mostly to rewrites`, "s"),
	);
});
