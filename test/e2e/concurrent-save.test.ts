import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { createFakePi } from "../support/fake-pi.ts";
import { afterTest, waitUntil } from "../support/scratch.ts";

test.skipIf(process.platform === "win32")("a save succeeds while another process is replacing the file", async () => {
	const pi = createFakePi();
	const replace = `const [, path] = process.argv; for (const end = Date.now() + 20_000; Date.now() < end; ) {
		fs.writeFileSync(path + ".other", "{}"); fs.renameSync(path + ".other", path); }`;
	const other = Bun.spawn(["node", "-e", replace, pi.configPath]);
	afterTest(() => {
		other.kill(9);
		return other.exited;
	});
	await waitUntil(() => readFileSync(pi.configPath, "utf8") === "{}");
	for (let save = 0; save < 1000; save++) await pi.command("keep 9");
	expect([pi.notices.length, pi.notices.filter((notice) => /not saved|cannot use/.test(notice))]).toEqual([1000, []]);
});
