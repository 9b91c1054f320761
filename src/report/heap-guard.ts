// Stops work on a large session before V8 runs out of heap, which would abort pi.
import v8 from "node:v8";

const BYTES_PER_MEGABYTE = 2 ** 20;
/** The fraction of the old generation's limit that may be occupied. The remainder covers growth between checks. */
const MAX_OCCUPANCY = 0.8;
/** The largest young generation that V8 configures by default. */
const MAX_YOUNG_GENERATION_BYTES = 192 * BYTES_PER_MEGABYTE;
const OLD_SPACE_FLAG = /--max[-_]old[-_]space[-_]size=(\d+)/g;

/**
 * Returns a function that checks the heap once in `callsPerCheck` calls. It throws if the live heap, plus the
 * `reservedBytes` that the caller is about to allocate, is close to the limit.
 */
export function createHeapGuard(callsPerCheck: number): (reservedBytes?: number) => void {
	// Bun has no fixed limit: it reports a multiple of the peak size so far.
	if (process.versions.bun) return () => {};
	let callCount = 0;
	return (reservedBytes = 0) => {
		if (++callCount % callsPerCheck !== 0 || hasCapacity(reservedBytes)) return;
		// The statistics include garbage, such as the previous session. `queryObjects` runs a full collection.
		v8.queryObjects?.(class {}, { format: "count" });
		if (!hasCapacity(reservedBytes)) throw new Error("too large for the memory that is left");
	};
}

function hasCapacity(reservedBytes: number): boolean {
	const limit = getOldGenerationLimit(v8.getHeapStatistics().heap_size_limit);
	return getOccupiedBytes() + reservedBytes <= MAX_OCCUPANCY * limit;
}

/**
 * V8 charges whole pages to the old generation's limit, and strings of 100 kB leave a fifth of each page unused. Young
 * objects count by their size, since all of them may be promoted.
 */
function getOccupiedBytes(): number {
	return v8
		.getHeapSpaceStatistics()
		.reduce(
			(bytes, space) => bytes + (space.space_name.startsWith("new_") ? space.space_used_size : space.space_size),
			0,
		);
}

/** `heapLimit` includes the young generation, which holds no long-lived data and whose limit V8 does not report. */
function getOldGenerationLimit(heapLimit: number): number {
	const flags = [process.env.NODE_OPTIONS, ...process.execArgv].join(" ");
	const configuredBytes = Number([...flags.matchAll(OLD_SPACE_FLAG)].at(-1)?.[1]) * BYTES_PER_MEGABYTE;
	if (configuredBytes > 0 && configuredBytes < heapLimit) return configuredBytes;
	return heapLimit - Math.min(MAX_YOUNG_GENERATION_BYTES, heapLimit / 2);
}
