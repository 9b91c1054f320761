import { afterEach, expect, mock, spyOn, test } from "bun:test";
import v8 from "node:v8";
import { createHeapGuard } from "../../src/report/heap-guard.ts";

const { queryObjects } = v8;
const MEGABYTE = 2 ** 20;
const [versions, nodeOptions] = [Object.getOwnPropertyDescriptor(process, "versions"), process.env.NODE_OPTIONS ?? ""];

afterEach(() => {
	mock.restore();
	v8.queryObjects = queryObjects;
	Object.defineProperty(process, "versions", versions);
	process.env.NODE_OPTIONS = nodeOptions;
});

/** Imitates V8 with a heap limit of 448 MB, of which 192 MB are for the young generation. */
function mockNodeHeap(oldSpaceMegabytes, options = "") {
	Object.defineProperty(process, "versions", { value: {}, configurable: true });
	process.env.NODE_OPTIONS = options;
	v8.queryObjects = mock();
	spyOn(v8, "getHeapStatistics").mockReturnValue({ used_heap_size: 0, heap_size_limit: 448 * MEGABYTE });
	spyOn(v8, "getHeapSpaceStatistics").mockReturnValue([
		{ space_name: "new_space", space_size: 100 * MEGABYTE, space_used_size: MEGABYTE },
		{ space_name: "old_space", space_size: oldSpaceMegabytes * MEGABYTE, space_used_size: MEGABYTE },
	]);
}

test("counts whole pages of the old generation, and the bytes that the caller reserves", () => {
	mockNodeHeap(190);
	expect(() => createHeapGuard(1)()).not.toThrow();
	expect(() => createHeapGuard(1)(20 * MEGABYTE)).toThrow("too large");
});

test("uses the limit from --max-old-space-size", () => {
	mockNodeHeap(190, "--max-old-space-size=200");
	expect(() => createHeapGuard(1)()).toThrow("too large");
});

test("checks only once in callsPerCheck calls", () => {
	mockNodeHeap(400);
	const checkHeap = createHeapGuard(2);
	expect(() => checkHeap()).not.toThrow();
	expect(() => checkHeap()).toThrow("too large");
});

test("refuses nothing on Bun, whose reported limit follows the heap's size", () => {
	expect(() => createHeapGuard(1)(10 * v8.getHeapStatistics().heap_size_limit)).not.toThrow();
});
