import {
	accessSync,
	constants,
	existsSync,
	lstatSync,
	mkdirSync,
	readFileSync,
	readlinkSync,
	realpathSync,
	renameSync,
	rmSync,
	statSync,
	writeFileSync,
} from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { getErrorMessage } from "../utils/text.ts";
import { EMPTY_LAYER, type Layer, parseConfig, updateConfigText } from "./config-parser.ts";
import type { Config, Key } from "./config-schema.ts";

const MAX_BYTES = 1 << 20;
/** A save takes about a millisecond, so an older lock was left by a process that crashed. */
const STALE_LOCK_MS = 3000;

/** One `context-diet.json`, read again whenever it has changed. */
export class ConfigFile {
	readonly path: string;
	/** Keeps its identity while the file's text is unchanged. */
	layer: Layer = EMPTY_LAYER;
	/** Why the file cannot be used. The last valid settings apply meanwhile. */
	error: string | undefined;
	private text: string | undefined = "";

	private readonly rootDirectory: string | undefined;

	/** If `rootDirectory` is given, `save` refuses a symlink that leads outside it. */
	constructor(path: string, rootDirectory?: string) {
		this.path = path;
		this.rootDirectory = rootDirectory;
	}

	refresh(): void {
		try {
			const text = readText(this.path);
			if (text === this.text) return;
			[this.layer, this.text, this.error] = [text ? parseConfig(text) : EMPTY_LAYER, text, undefined];
		} catch (error) {
			[this.text, this.error] = [undefined, getErrorMessage(error)];
		}
	}

	/**
	 * Sets `key` in the file, or removes it if `value` is undefined, for `model` or for all models. On failure it throws,
	 * but the change still applies in memory until the file changes.
	 */
	async save<Name extends Key>(key: Name, value: Config[Name] | undefined, model?: string): Promise<void> {
		try {
			mkdirSync(dirname(this.path), { recursive: true });
			// A symlink to a dotfiles directory must remain a symlink.
			const target = existsSync(this.path) ? followLinks(this.path) : this.path;
			if (
				this.rootDirectory &&
				relative(realpathSync(this.rootDirectory), realpathSync(dirname(target))).split(sep)[0] === ".."
			) {
				throw new Error("it is a link to a file outside the project");
			}
			await withLock(`${target}.lock`, () =>
				replaceFile(target, updateConfigText(readText(target), key, value, model)),
			);
			this.refresh();
		} catch (error) {
			this.refresh();
			const { settings, models } = this.layer;
			const currentText = JSON.stringify({ ...settings, models: Object.fromEntries(models) });
			this.layer = { ...parseConfig(updateConfigText(currentText, key, value, model)), problems: this.layer.problems };
			throw error;
		}
	}
}

/**
 * Bun's `realpath` can fail on a file that another process is replacing, so it is used only for the parent directory.
 */
function followLinks(path: string): string {
	if (!lstatSync(path).isSymbolicLink()) return path;
	return followLinks(resolve(realpathSync(dirname(path)), readlinkSync(path)));
}

function readText(path: string): string {
	const stats = statSync(path, { throwIfNoEntry: false });
	if (!stats) return "";
	if (!stats.isFile()) throw new Error("it is not a regular file");
	if (stats.size > MAX_BYTES) throw new Error(`it is larger than 1 MB (${stats.size} bytes)`);
	return new TextDecoder().decode(readFileSync(path));
}

function replaceFile(path: string, text: string): void {
	const mode = statSync(path, { throwIfNoEntry: false })?.mode;
	if (mode !== undefined) accessSync(path, constants.W_OK);
	const tempPath = `${path}.tmp`;
	try {
		// A cloned repository could contain a symlink at `tempPath`.
		rmSync(tempPath, { force: true });
		writeFileSync(tempPath, text, { mode, flag: "wx", flush: true });
		renameSync(tempPath, path);
	} finally {
		rmSync(tempPath, { force: true });
	}
}

/** Prevents two pi processes from overwriting each other's changes. */
async function withLock(lockPath: string, action: () => void): Promise<void> {
	for (;;) {
		try {
			writeFileSync(lockPath, "", { flag: "wx" });
			break;
		} catch (error) {
			if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
			const modifiedMs = lstatSync(lockPath, { throwIfNoEntry: false })?.mtimeMs;
			if (modifiedMs !== undefined && Math.abs(Date.now() - modifiedMs) > STALE_LOCK_MS)
				rmSync(lockPath, { force: true });
			else await sleep(10);
		}
	}
	try {
		action();
	} finally {
		rmSync(lockPath, { force: true });
	}
}
