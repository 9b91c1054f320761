import { expect, test } from "bun:test";
import { lstatSync, readdirSync, readFileSync, rmSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { countStubs, createFakePi } from "../support/fake-pi.ts";
import { createTempDirectory } from "../support/scratch.ts";

const readSavedConfig = (pi) => JSON.parse(readFileSync(pi.configPath, "utf8"));

test("a hand edit, with a BOM and CRLF, applies without a restart", () => {
	const pi = createFakePi({ keepTurns: 20 }).work(6);
	pi.configure('\ufeff{\r\n"keepTurns": "1"\r\n}\r\n');
	expect(countStubs(pi.resume())).toBe(4);
	expect(pi.notices).toEqual([]);
});

test("an invalid value and an unknown key share one warning", () => {
	const pi = createFakePi({ minChars: "many", colour: 1 }).work(3);
	expect(pi.notices).toEqual([expect.stringMatching(/minChars must be .*unknown key "colour"/)]);
});

test("a file that does not parse is never overwritten, and the cause is named", async () => {
	const broken = '{"keepTurns": 5,}';
	const pi = createFakePi().configure(broken);
	await pi.command("args off");
	expect(pi.notices.at(-1)).toMatch(/not saved.*not valid JSON/s);
	expect(readFileSync(pi.configPath, "utf8")).toBe(broken);
	expect(readdirSync(pi.agentDir)).toEqual(["context-diet.json"]);
});

test("while the file does not parse, old stubs stay and nothing new is elided", async () => {
	const pi = createFakePi().work(5);
	const before = countStubs(pi.resume());
	pi.work(5).configure("{");
	expect(countStubs(pi.resume())).toBe(before);
	expect(pi.notices).toEqual([expect.stringContaining("Nothing new is elided")]);
	expect(await pi.command("now")).toContain("the config file cannot be used");
	expect(countStubs(pi.configure({ keepTurns: 2 }).resume())).toBeGreaterThan(before);
});

test("a file past the size limit is refused", () => {
	const pi = createFakePi().configure(" ".repeat(2 ** 20 + 1));
	pi.request();
	expect(pi.notices[0]).toContain("larger than 1 MB");
});

test("a save changes only its own key", async () => {
	const pi = createFakePi({ mode: "Cold", mine: true });
	await pi.command("ttl 30");
	expect(readSavedConfig(pi)).toEqual({ keepTurns: 2, mode: "Cold", mine: true, cacheTtlMinutes: 30 });
});

test.skipIf(process.platform === "win32")("a linked file stays a link", async () => {
	const pi = createFakePi();
	const target = join(createTempDirectory(), "dotfile.json");
	writeFileSync(target, "{}");
	rmSync(pi.configPath);
	symlinkSync(target, pi.configPath);
	await pi.command("keep 9");
	expect(lstatSync(pi.configPath).isSymbolicLink()).toBe(true);
	expect(JSON.parse(readFileSync(target, "utf8"))).toEqual({ keepTurns: 9 });
});

test("the lock and draft of a save that was killed do not stop the next", async () => {
	const pi = createFakePi();
	writeFileSync(`${pi.configPath}.tmp`, '{"keepT');
	writeFileSync(`${pi.configPath}.lock`, "");
	utimesSync(`${pi.configPath}.lock`, 0, 0);
	await pi.command("keep 9");
	expect(readSavedConfig(pi)).toEqual({ mode: "cold", keepTurns: 9 });
	expect(readdirSync(pi.agentDir)).toEqual(["context-diet.json"]);
});

test("a save waits for another process's lock", async () => {
	const pi = createFakePi();
	writeFileSync(`${pi.configPath}.lock`, "");
	// The clock is frozen, so the lock cannot become stale however slowly the test runs.
	utimesSync(`${pi.configPath}.lock`, new Date(pi.now), new Date(pi.now));
	const saving = pi.command("keep 9");
	pi.configure({ mode: "payback" });
	rmSync(`${pi.configPath}.lock`);
	await saving;
	expect(readSavedConfig(pi)).toEqual({ mode: "payback", keepTurns: 9 });
});
