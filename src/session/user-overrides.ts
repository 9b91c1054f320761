import type { ReadOnly } from "../utils/read-only.ts";
import { isFinal } from "./edit-kinds.ts";
import type { Edit, Override, Pass } from "./journal-records.ts";
import type { MessagePart } from "./message-parts.ts";
import type { Transcript } from "./transcript.ts";

/** The parts of one pass, each with its previous edit, if any. */
export type PreviousEdits = ReadonlyMap<MessagePart, Edit | undefined>;

/** The user's pins, drops and undos. They change no request directly: the next pass applies them. */
export class Overrides {
	pinnedParts = new Set<MessagePart>();
	/** Files, directories and globs. */
	pinnedFiles = new Set<string>();
	/** Maps each dropped part to all parts that were dropped with it. */
	dropped = new Map<MessagePart, MessagePart[]>();
	/** The parts of undone passes. They are kept until the user requests a pass or the context window is full. */
	undone = new Set<MessagePart>();
	/** The parts of `undone` that are not reverted yet, each with the edit to revert to. */
	pendingReverts = new Map<MessagePart, Edit | undefined>();

	/** While a `now` command is pending: the undos that it cancelled, and the drops that preceded it. */
	private passRequest: Pick<Overrides, "undone" | "pendingReverts" | "dropped"> | undefined;
	private passes: PreviousEdits[] = [];
	private readonly transcript: ReadOnly<Transcript>;
	private readonly edits: ReadonlyMap<MessagePart, Edit>;

	constructor(transcript: ReadOnly<Transcript>, edits: ReadonlyMap<MessagePart, Edit>) {
		this.transcript = transcript;
		this.edits = edits;
	}

	add({ action, id, ids = [], file }: Override): void {
		const parts = [id ?? [], ids].flat().flatMap((partId) => this.transcript.findPart(partId) ?? []);
		if (action === "undo") this.undoLast();
		else if (action === "restore") this.restoreAll();
		else if (action === "now") {
			this.passRequest ??= { undone: this.undone, pendingReverts: this.pendingReverts, dropped: new Map(this.dropped) };
			[this.undone, this.pendingReverts] = [new Set(), new Map()];
		} else if (file !== undefined) {
			this.pinnedFiles[action === "pin" ? "add" : "delete"](file);
			for (const dropped of action === "pin" ? this.dropped.keys() : []) {
				if (this.transcript.files.showsFile(dropped, file)) this.dropped.delete(dropped);
			}
		} else {
			for (const part of parts) {
				for (const state of [this.pinnedParts, this.dropped, this.undone, this.pendingReverts]) state.delete(part);
				if (action === "pin") this.pinnedParts.add(part);
				if (action === "drop") this.dropped.set(part, parts);
			}
		}
	}

	/** Records a pass. `elided` is what an undo of it would revert. */
	addPass(touched: MessagePart[], elided: PreviousEdits): void {
		if (this.pendingReverts.size > 0) for (const part of touched) this.pendingReverts.delete(part);
		if (this.undone.size > 0) for (const part of elided.keys()) this.undone.delete(part);
		if (elided.size > 0) this.passes.push(elided);
	}

	/** The ids of the parts for which `pass` applies a pending undo, or undefined if none. Call it before `addPass`. */
	getRevertedIds({ edits, restored = [] }: Pass): ReadonlySet<string> | undefined {
		if (this.pendingReverts.size === 0) return undefined;
		const pendingEdits = new Map(this.pendingReverts.entries().map(([{ id }, edit]) => [id, edit]));
		const reinstated = edits.filter(({ id, kind }) => pendingEdits.get(id)?.kind === kind);
		const ids = [...restored.filter((id) => pendingEdits.has(id)), ...reinstated.map(({ id }) => id)];
		return ids.length > 0 ? new Set(ids) : undefined;
	}

	/** Clears the pending `now` command, once a request has had the opportunity to run a pass. */
	clearPassRequest(): void {
		this.passRequest = undefined;
	}

	isPassRequested(): boolean {
		return this.passRequest !== undefined;
	}

	/** Returns a copy with `records` applied. */
	applyToCopy(records: Override[]): Overrides {
		const copy = new Overrides(this.transcript, this.edits);
		for (const set of ["pinnedParts", "undone"] as const) copy[set] = new Set(this[set]);
		copy.dropped = new Map(this.dropped);
		[copy.pinnedFiles, copy.pendingReverts, copy.passes] = [
			new Set(this.pinnedFiles),
			new Map(this.pendingReverts),
			[...this.passes],
		];
		copy.passRequest = this.passRequest && {
			...this.passRequest,
			undone: new Set(this.passRequest.undone),
			pendingReverts: new Map(this.passRequest.pendingReverts),
		};
		for (const record of records) copy.add(record);
		return copy;
	}

	isEmpty(): boolean {
		return (
			this.pinnedParts.size +
				this.pinnedFiles.size +
				this.dropped.size +
				this.undone.size +
				this.pendingReverts.size ===
			0
		);
	}

	isPinned(part: MessagePart): boolean {
		return this.pinnedParts.has(part) || this.findPinningPattern(part) !== undefined;
	}

	/** The pinned file, directory or glob that matches a file whose latest content is in `part`. */
	findPinningPattern(part: MessagePart): string | undefined {
		if (this.pinnedFiles.size === 0 || part.supersededBy || this.dropped.has(part)) return undefined;
		const { files } = this.transcript;
		const currentFiles = files.getShownFiles(part).filter((file) => !files.isOutdated(part, file));
		return this.pinnedFiles.values().find((pattern) => currentFiles.some((file) => files.isWithin(file, pattern)));
	}

	/** Whether an ordinary pass must skip `part`. */
	isProtected(part: MessagePart): boolean {
		return this.isPinned(part) || this.undone.has(part);
	}

	/** Equivalent to undoing every pass. */
	private restoreAll(): void {
		this.dropped.clear();
		for (const part of this.edits.keys().filter((edited) => this.transcript.isLive(edited))) {
			this.pendingReverts.set(part, undefined);
			this.undone.add(part);
		}
	}

	/** Cancels the latest pending drop or `now` command. If there is none, reverts the latest pass with active edits. */
	private undoLast(): void {
		const pendingDrop = [...this.dropped.keys()].findLast(
			(part) => this.transcript.isLive(part) && !isFinal(this.edits.get(part)),
		);
		if (this.passRequest && (!pendingDrop || this.passRequest.dropped.has(pendingDrop))) {
			[this.undone, this.pendingReverts, this.passRequest] = [
				this.passRequest.undone,
				this.passRequest.pendingReverts,
				undefined,
			];
			return;
		}
		if (pendingDrop) {
			for (const part of this.dropped.get(pendingDrop) ?? []) this.dropped.delete(part);
			return;
		}
		const isRevertible = ([part]: [MessagePart, unknown]): boolean =>
			this.transcript.isLive(part) && this.edits.has(part) && !this.pendingReverts.has(part);
		let reverts: [MessagePart, Edit | undefined][] = [];
		while (reverts.length === 0 && this.passes.length > 0)
			reverts = [...(this.passes.pop() ?? [])].filter(isRevertible);
		for (const [part, previousEdit] of reverts) {
			this.pendingReverts.set(part, previousEdit);
			this.undone.add(part);
			this.dropped.delete(part);
		}
	}
}

/** The records that unpin `parts` and `files`, which may be files, directories or globs. */
export function createUnpinRecords(parts: MessagePart[], files: string[]): Override[] {
	const unpin = { type: "steer", action: "unpin" } as const;
	return [{ ...unpin, ids: parts.map(({ id }) => id) }, ...files.map((file) => ({ ...unpin, file }))];
}
