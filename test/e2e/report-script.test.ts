import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../examples/pi-cli.ts";
import { createFakePi } from "../support/fake-pi.ts";
import { createSessionDirectory, serializeSession } from "../support/reports.ts";
import { createTempDirectory } from "../support/scratch.ts";

test("the script uses the user's own days, only reads, and refuses a missing path or an ambiguous date", () => {
	const file = serializeSession(
		createFakePi({ enabled: false })
			.work(60)
			.pause(24 * 60)
			.user()
			.work(60),
	);
	const directory = createSessionDirectory({ "a.jsonl": file });
	const runReportScript = (...args) =>
		Bun.spawnSync([process.execPath, join(ROOT, "scripts/report.ts"), ...args], {
			cwd: ROOT,
			env: { ...process.env, INIT_CWD: directory, PI_CODING_AGENT_DIR: createTempDirectory(), TZ: "America/New_York" },
		});
	const { rows, payback } = JSON.parse(runReportScript("a.jsonl", "--json").stdout.toString());
	expect([rows.map(({ name }) => name), payback.savedPct > 20]).toEqual([["2025-12-31", "2026-01-01"], true]);
	expect(readFileSync(join(directory, "a.jsonl"), "utf8")).toBe(file);
	expect([runReportScript("missing").exitCode, runReportScript(".", "--since", "1/2/2026").exitCode]).toEqual([2, 2]);
});
