import type { IndexedMessage } from "./message-parts.ts";

const WORD = /[\p{L}\p{N}_$][\p{L}\p{N}_$.-]*[\p{L}\p{N}_$]/gu;

/** A cache of the words in prompts and replies. No pass removes those, so a stub need not list them. */
export class DialogueWords {
	private range = { from: 0, to: 0 };
	private words = new Set<string>();

	/** The words of `messages` from the index `from` on. `messages` may only have grown since the last call. */
	collect(messages: readonly IndexedMessage[], from: number): ReadonlySet<string> {
		if (from !== this.range.from) [this.range, this.words] = [{ from, to: from }, new Set()];
		for (const text of messages.slice(this.range.to).flatMap(getDialogueTexts)) {
			for (const word of text.match(WORD) ?? []) this.words.add(word);
		}
		this.range.to = messages.length;
		return this.words;
	}
}

function getDialogueTexts({ message, isWithheld }: IndexedMessage): string[] {
	if (isWithheld || (message.role !== "user" && message.role !== "assistant")) return [];
	const { content = [] } = message;
	return typeof content === "string"
		? [content]
		: content.flatMap((block) => (block.type === "text" ? block.text : []));
}
