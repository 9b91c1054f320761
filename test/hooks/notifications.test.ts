import { expect, spyOn, test } from "bun:test";
import * as fs from "node:fs";
import { printJson } from "../../src/hooks/notifications.ts";
import { afterTest } from "../support/scratch.ts";

/** Simulates a pipe that takes four bytes at a time, and fails with a code in between. */
function mockPipe(code) {
	const taken = [];
	const write = spyOn(fs, "writeSync").mockImplementation((_fd, bytes) => {
		if (write.mock.calls.length % 2 === 0) throw Object.assign(new Error(code), { code });
		taken.push(bytes.subarray(0, 4));
		return taken.at(-1).length;
	});
	afterTest(() => write.mockRestore());
	return () => Buffer.concat(taken).toString();
}

test("a JSON answer waits for a full pipe, ends quietly on a closed one, and fails on any other error", async () => {
	const written = mockPipe("EAGAIN");
	await printJson({ hasUI: false }, { word: "漢字" });
	expect(written()).toBe('{"word":"漢字"}\n');
	mockPipe("EPIPE");
	expect(await printJson({ hasUI: false }, { word: "漢字" })).toBeUndefined();
	mockPipe("EIO");
	await expect(printJson({ hasUI: false }, { word: "漢字" })).rejects.toThrow("EIO");
});
