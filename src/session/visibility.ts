// Decides which text may be sent outside its own message, given what other extensions may withhold.

import type { ModelProfile } from "../models/model-profiles.ts";
import type { ReadOnly } from "../utils/read-only.ts";
import type { Journal } from "./journal.ts";
import type { IndexedMessage } from "./message-parts.ts";
import type { Transcript } from "./transcript.ts";

/**
 * Where other extensions can change a request: nowhere, only before our edits, where we see the result, or also after
 * them, where only the final payload shows it.
 */
export type Interceptors = "none" | "upstream" | "downstream";

export interface VisibilityContext {
	readonly session: { readonly transcript: ReadOnly<Transcript>; readonly journal: ReadOnly<Journal> };
	/** The model that the next request goes to. */
	readonly profile: ModelProfile;
	readonly interceptors: Interceptors;
}

/** Whether no other extension withholds any part of `indexed` from the provider of the next request. */
export function isDelivered({ session, profile, interceptors }: VisibilityContext, indexed: IndexedMessage): boolean {
	return interceptors === "none" ? !indexed.isWithheld : session.journal.delivered.has(profile.model.provider, indexed);
}

/** Whether another extension has changed the part or the prompt `id`, and may still be loaded. */
export function isAltered({ session, interceptors }: VisibilityContext, id: string): boolean {
	return interceptors !== "none" && session.journal.altered.has(id);
}

/** Whether text from a part or a prompt may be sent outside its own message. */
export function mayQuote(context: VisibilityContext, { id, owner }: { id: string; owner: IndexedMessage }): boolean {
	return mayRepeat(context, owner) && !isAltered(context, id);
}

/**
 * Whether text of `indexed` may be sent at another position: the provider has received the whole message, or wrote it.
 */
export function mayRepeat(context: VisibilityContext, indexed: IndexedMessage): boolean {
	const { message, isWithheld } = indexed;
	const isOwn = message.role === "assistant" && message.provider === context.profile.model.provider && !isWithheld;
	return isOwn || isDelivered(context, indexed);
}
