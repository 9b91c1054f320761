import { expect, test } from "bun:test";
import { getKeybindings } from "@earendil-works/pi-tui";
import { Panel } from "../../src/ui/panel/panel.ts";
import { colorizePlain } from "../../src/utils/layout.ts";
import { createFakePi } from "../support/fake-pi.ts";
import { createTestReport, serializeSession } from "../support/reports.ts";

/** A session without the diet, with two misses after a pause. */
const createSession = () => createFakePi({ enabled: false }).work(5).pause(30).work(2).pause(90).work(2);

test("the command lists each miss, as text and as JSON", async () => {
	const pi = createSession();
	expect(await pi.command("cache")).toMatch(/2 requests\slost cache.*TTL: idle for 30 min\n.*TTL: idle for 90 min$/s);
	expect(JSON.parse(await pi.command("cache --json"))).toMatchObject({
		type: "context-diet-cache",
		requests: 9,
		byCause: [{ cause: "ttl", count: 2 }],
		misses: [{ turn: 6, extension: null }, { turn: 8 }],
	});
});

test("the panel's tab lists the newest miss first", () => {
	const panel = new Panel(createSession().createContext(), {
		promptInventory: { parts: [], extensions: new Map() },
		paint: colorizePlain,
		keybindings: getKeybindings(),
		getRowCount: () => 40,
	});
	panel.handleInput("\x1b[Z");
	expect(panel.render(100).join("\n")).toMatch(/\[Cache\].*→.*90 min.*30 min.*Turn 8: .*Cache hit rate/s);
});

test("the report's totals equal the session's, and count a shared prefix of two branches once", async () => {
	const pi = createSession();
	const { byCause } = JSON.parse(await pi.command("cache --json"));
	pi.store.branch(pi.store.getBranch().at(-3).id);
	const report = await createTestReport({ "a.jsonl": serializeSession(pi.work(1)) });
	expect(report.cacheMisses).toEqual([{ ...byCause[0], dollars: expect.closeTo(byCause[0].dollars, 5) }]);
	expect(report.text).toMatch(/ 2 .* pause past the TTL/);
});
