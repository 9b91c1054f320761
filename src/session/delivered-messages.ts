import type { ReadOnly } from "../utils/read-only.ts";
import type { DeliveryRecord } from "./journal-records.ts";
import type { IndexedMessage } from "./message-parts.ts";
import type { Transcript } from "./transcript.ts";

/**
 * For each provider, the messages that are known to have passed every other extension unchanged. Any other message may
 * contain text that an extension redacts after our hook, so none of it may be sent at another position.
 */
export class DeliveredMessages {
	private readonly transcript: ReadOnly<Transcript>;
	private readonly byProvider = new Map<string, Set<IndexedMessage>>();

	constructor(transcript: ReadOnly<Transcript>) {
		this.transcript = transcript;
	}

	add({ provider, ranges }: DeliveryRecord): void {
		const { transcript } = this;
		const delivered = this.byProvider.getOrInsertComputed(provider, () => new Set<IndexedMessage>());
		for (const [firstId, lastId] of ranges) {
			const [first, last] = [transcript.findMessage(firstId), transcript.findMessage(lastId)];
			for (const indexed of first && last ? transcript.messages.slice(first.index, last.index + 1) : [])
				delivered.add(indexed);
		}
	}

	has(provider: string, indexed: IndexedMessage): boolean {
		return !indexed.isWithheld && (this.byProvider.get(provider)?.has(indexed) ?? false);
	}
}

/** The record that `messages` were delivered to `provider`. */
export function createDeliveryRecord(provider: string, messages: IndexedMessage[]): DeliveryRecord {
	const ranges: [IndexedMessage, IndexedMessage][] = [];
	for (const indexed of messages.toSorted((a, b) => a.index - b.index)) {
		const range = ranges.at(-1);
		if (range && indexed.index <= range[1].index + 1) range[1] = indexed;
		else ranges.push([indexed, indexed]);
	}
	return { type: "arrived", provider, ranges: ranges.map(([first, last]) => [first.id, last.id]) };
}
