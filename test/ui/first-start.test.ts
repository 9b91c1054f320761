import { expect, test } from "bun:test";
import { join } from "node:path";
import { createFakePi } from "../support/fake-pi.ts";

const countHints = (pi) => pi.notices.filter((notice) => notice.includes("/context-diet report")).length;

test("the hint is shown once, on the first start in the terminal UI", () => {
	const pi = createFakePi();
	const hintCounts = ["print", "rpc", "tui", "tui"].map((mode) => countHints(Object.assign(pi, { mode }).restart()));
	expect(hintCounts).toEqual([0, 0, 1, 1]);
});

test("the hint is not shown if its marker cannot be stored", () => {
	const pi = createFakePi();
	Object.assign(pi, { mode: "tui", agentDir: join(pi.agentDir, "missing") }).restart();
	expect(pi.notices).toEqual([]);
});
