import { expect, test } from "bun:test";
import { planLimitPass } from "../../src/compaction/limit-pass.ts";
import { createContext, createUneditedPi } from "../support/contexts.ts";
import { claude } from "../support/models.ts";

test.each([
	[40_000, "bytes"],
	[400_000, undefined],
])("with a limit of %d bytes, a request of 60 kB gets a pass for the reason %p", (maxRequestBytes, reason) => {
	const pi = createUneditedPi(20, { model: { ...claude, inputLimits: { maxRequestBytes } } });
	expect(planLimitPass(createContext(pi, { keepTurns: 2 }))?.reason).toBe(reason);
});
