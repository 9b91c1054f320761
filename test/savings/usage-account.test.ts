import { expect, test } from "bun:test";
import { createAccount, getUnbilledCostTotals } from "../../src/savings/usage-account.ts";

test("of a subscription's saving and a local model's, the worse is shown", () => {
	const [gain, loss] = [
		{ bill: 1, saved: 1 },
		{ bill: 100, saved: -5 },
	];
	const account = { ...createAccount(), readTokens: 1 };
	expect(getUnbilledCostTotals({ ...account, listed: gain, weighed: loss })).toBe(loss);
	expect(getUnbilledCostTotals({ ...account, listed: loss, weighed: gain })).toBe(loss);
});
