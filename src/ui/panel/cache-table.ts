import type { CacheMiss } from "../../cache/miss-causes.ts";
import type { PlanningContext } from "../../planning-context.ts";
import { formatMissRow } from "../../report/miss-table.ts";
import { describeHitRate, describeMiss, MISS_HEADING } from "../status/cache-text.ts";
import { Cursor } from "./cursor.ts";
import type { Table } from "./tables.ts";

/** The panel's "Cache" tab. Lists misses newest first. */
export function createCacheTable({ session }: PlanningContext): Table<CacheMiss> {
	const cursor = new Cursor(session.missTracker.misses.toReversed());
	const hitRateText = describeHitRate(session);
	return {
		cursor,
		heading: MISS_HEADING,
		emptyText: "No cache miss yet.",
		formatRow: (miss) => formatMissRow(miss.turn, miss) + describeMiss(miss),
		getFootnotes() {
			const miss = cursor.getSelectedRow();
			return miss ? [`Turn ${miss.turn}: ${describeMiss(miss)}.`, hitRateText] : [hitRateText];
		},
	};
}
