import type { ReadOnly } from "../utils/read-only.ts";
import type { IndexedMessage, MessagePart } from "./message-parts.ts";
import type { Transcript } from "./transcript.ts";

/**
 * The parts and replies that a later pass can still edit. Updated at each pass, so that a planner need not scan the
 * whole history.
 */
export class OpenParts {
	private readonly transcript: ReadOnly<Transcript>;
	private parts: MessagePart[] = [];
	private replies: IndexedMessage[] = [];
	/** The lengths of the transcript's arrays at the last update. All later elements are open. */
	private end = { partCount: 0, messageCount: 0 };

	constructor(transcript: ReadOnly<Transcript>) {
		this.transcript = transcript;
	}

	getParts(): MessagePart[] {
		return this.parts.concat(this.transcript.parts.slice(this.end.partCount));
	}

	getReplies(): IndexedMessage[] {
		const added = this.transcript.messages.slice(this.end.messageCount);
		return this.replies.concat(added.filter(({ message, isWithheld }) => message.role === "assistant" && !isWithheld));
	}

	/** Discards earlier updates. Required after an edit has been removed. */
	reset(): void {
		[this.parts, this.replies, this.end] = [[], [], { partCount: 0, messageCount: 0 }];
	}

	update(isOpen: (part: MessagePart) => boolean, isFolded: (reply: IndexedMessage) => boolean): void {
		const { transcript } = this;
		this.parts = this.getParts().filter((part) => transcript.isLive(part) && isOpen(part));
		this.replies = this.getReplies().filter(
			(reply) => reply.index >= transcript.firstLiveIndex && !reply.isWithheld && !isFolded(reply),
		);
		this.end = { partCount: transcript.parts.length, messageCount: transcript.messages.length };
	}
}
