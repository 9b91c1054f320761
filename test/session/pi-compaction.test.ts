import { expect, test } from "bun:test";
import { estimateSummaryTokens } from "../../src/session/pi-compaction.ts";
import { createFakePi } from "../support/fake-pi.ts";

test.each([
	["before a prompt", 0, 6, 1500],
	["in the first run", 0, 3, 1500],
	["in a later run", 0, 9, 3000],
	["in a run whose start is already summarised", 7, 9, 1500],
])("a summary that ends %s", (_where, from, to, tokens) => {
	const { transcript } = createFakePi().work(2).reply().user().work(3).createContext().session;
	expect(estimateSummaryTokens(transcript, from, to)).toBe(tokens);
});
