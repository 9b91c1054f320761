import { createReadStream, type ReadStream, readFileSync, type Stats, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, join } from "node:path";
import { pipeline } from "node:stream";
import { setImmediate as yieldToEventLoop } from "node:timers/promises";
import { createGunzip } from "node:zlib";
import type { SessionHeader } from "@earendil-works/pi-coding-agent";
import { migrateSessionEntries } from "../pi-host.ts";
import { formatPercent } from "../utils/format.ts";
import { getErrorMessage, toSingleLine } from "../utils/text.ts";
import { createHeapGuard } from "./heap-guard.ts";
import type { ReplayEnvironment } from "./replay.ts";
import { ReportBuilder } from "./report-builder.ts";
import type { ReportOptions } from "./report-options.ts";
import { getFingerprint, SessionFamilies } from "./session-families.ts";
import { parseSession, type SavedSession } from "./session-parser.ts";
import type { Report } from "./usage-totals.ts";

const MAX_FILE_BYTES = 500_000_000;
const CHUNK_BYTES = 1 << 20;
const ENTRIES_PER_HEAP_CHECK = 5000;
const CHUNKS_PER_HEAP_CHECK = 4;
/** Parsing a line allocates a flat copy and the parsed value, each at up to two bytes per character. */
const HEAP_BYTES_PER_LINE_BYTE = 4;
/** Without `--presets`, presets are forecast on the latest files up to about this size, since each adds a simulation. */
const PRESET_SAMPLE_BYTES = 20_000_000;
const GZIP_RATIO = 5;
const NEWLINE = 0x0a;
/** The working time after which the event loop runs, so that pi can render and handle a cancellation. */
const TIME_SLICE_MS = 50;
/** pi starts a session's file name with its start time. */
const FILE_NAME_TIME_PATTERN = /^(\d{4}-\d\d-\d\dT\d\d)-(\d\d)-(\d\d)-\d{3}Z_/;

export interface ReportJob extends ReplayEnvironment {
	options: ReportOptions;
	/** Whether to include a session. By default all are included. */
	includesSession?(header: SessionHeader, file: string): boolean;
	/** Whether pi searches the directory of `file` when resolving a session id. */
	isListed(file: string): boolean;
	/** The session that pi has open, which need not be read a second time. */
	openSession?: { file: string; session: SavedSession } | undefined;
	signal?: AbortSignal;
	/** The scope that sets each key. By default none overrides the global file. */
	settingSources?: Report["settingSources"];
	/** Receives a line of text that describes the progress. */
	onProgress?(text: string): void;
}

/** Returns the session files in `paths`, searching directories recursively, without duplicates. */
export async function findSessionFiles(...paths: string[]): Promise<string[]> {
	return [...new Set((await Promise.all([...new Set(paths)].map(listSessionFiles))).flat())];
}

/** Aggregates `files`, loading one session at a time. It writes nothing. */
export function buildReport(files: string[], job: ReportJob): Promise<Report> {
	return new ReportScan(files, job).run();
}

class ReportScan {
	private readonly job: ReportJob;
	private readonly builder: ReportBuilder;
	private readonly families: SessionFamilies;
	private readonly presetFiles: Set<string>;
	/** A fork whose parent is missing is appended again, so that it follows every file that has the same entries. */
	private readonly queue: string[];
	private readonly fileCount: number;
	private doneCount = 0;
	private sliceEnd = 0;

	constructor(files: string[], job: ReportJob) {
		this.job = job;
		this.builder = new ReportBuilder(job.options, job, job.settingSources ?? {});
		this.families = new SessionFamilies(files);
		this.presetFiles = new Set(job.options.presets ? files : selectLatestFiles(files, job.options));
		[this.queue, this.fileCount] = [[...files], files.length];
	}

	async run(): Promise<Report> {
		const { report } = this.builder;
		for (const [index, file] of this.queue.entries()) {
			const addProblem = (text: string): number => report.problems.push(toSingleLine(basename(file), 76) + text);
			try {
				await this.yieldIfDue(0);
				const damagedLine = await this.addFile(file, index >= this.fileCount);
				if (damagedLine) addProblem(` line ${damagedLine.line}: ${damagedLine.cause}`);
			} catch (error) {
				if (this.job.signal?.aborted) break;
				report.skippedFiles++;
				addProblem(`: ${getErrorMessage(error)}`);
			}
			this.doneCount = index + 1 - (this.queue.length - this.fileCount);
		}
		return this.builder.finish();
	}

	/** Reports progress once in `TIME_SLICE_MS`, and rejects if the job was cancelled. `fileRatio` is from 0 to 1. */
	private yieldIfDue(fileRatio: number): Promise<void> | undefined {
		if (performance.now() < this.sliceEnd) return undefined;
		const { job, doneCount, fileCount } = this;
		job.onProgress?.(
			`Reading session ${doneCount + 1} of ${fileCount} (${formatPercent(doneCount + fileRatio, fileCount, 0)})`,
		);
		return yieldToEventLoop().then(() => {
			job.signal?.throwIfAborted();
			this.sliceEnd = performance.now() + TIME_SLICE_MS;
		});
	}

	/** Returns the file's first damaged line, if any. */
	private async addFile(file: string, isDeferred: boolean): Promise<SavedSession["damaged"][number] | undefined> {
		const { job, families } = this;
		const session = await readSession(file, job);
		if (!session || job.includesSession?.(session.header, file) === false) return undefined;
		const isOrphan = families.isOrphan(session.header);
		if (isOrphan && !isDeferred) {
			this.queue.push(file);
			return undefined;
		}
		const countedFingerprints = new Set<string>();
		for (const relatedFile of families.getRelatedFiles(session))
			for (const entry of (await readSession(relatedFile, job))?.entries ?? [])
				countedFingerprints.add(getFingerprint(entry));
		const checkHeap = createHeapGuard(ENTRIES_PER_HEAP_CHECK);
		let replayedCount = 0;
		await this.builder.add({
			...session,
			file,
			isOrphan,
			forecastsPresets: this.presetFiles.has(file),
			isListed: job.isListed(file),
			isCounted: (entry) => countedFingerprints.size > 0 && countedFingerprints.has(getFingerprint(entry)),
			onEntry: () => {
				checkHeap();
				return this.yieldIfDue(Math.min(1, replayedCount++ / session.entries.length));
			},
		});
		families.add(session, file);
		return session.damaged[0];
	}
}

/** Returns the latest of `files` in the period until they total `PRESET_SAMPLE_BYTES`, skipping any larger file. */
function selectLatestFiles(files: string[], { period }: ReportOptions): string[] {
	const candidates = files.flatMap((file) => {
		try {
			const stats = statInPeriod(file, period);
			return stats ? { file, time: stats.mtimeMs, bytes: stats.size * (/\.gz$/i.test(file) ? GZIP_RATIO : 1) } : [];
		} catch {
			// `readSession` reports the same error.
			return [];
		}
	});
	let remainingBytes = PRESET_SAMPLE_BYTES;
	return candidates
		.sort((a, b) => b.time - a.time)
		.flatMap(({ file, bytes }) => {
			if (remainingBytes <= 0 || bytes > PRESET_SAMPLE_BYTES) return [];
			remainingBytes -= bytes;
			return file;
		});
}

async function listSessionFiles(path: string): Promise<string[]> {
	const stats = statSync(path, { throwIfNoEntry: false });
	if (!stats) throw new Error(`${path} does not exist. Expected a session file or a directory of them`);
	if (!stats.isDirectory()) return [path];
	const names = await readdir(path, { recursive: true });
	return names
		.filter((name) => /\.jsonl(\.gz)?$/i.test(name))
		.map((name) => join(path, name))
		.sort();
}

/** Returns undefined if `file` was created after `period` or last modified before it. */
function statInPeriod(file: string, period: ReportOptions["period"]): Stats | undefined {
	const [, hour, minute, second] = FILE_NAME_TIME_PATTERN.exec(basename(file)) ?? [];
	if (hour && Date.parse(`${hour}:${minute}:${second}Z`) >= period.end) return undefined;
	const stats = statSync(file);
	return stats.mtimeMs < period.start ? undefined : stats;
}

/** Returns undefined, without opening `file`, if it has no entries in the period. */
async function readSession(file: string, { options, openSession }: ReportJob): Promise<SavedSession | undefined> {
	const stats = statInPeriod(file, options.period);
	if (!stats) return undefined;
	return file === openSession?.file
		? openSession.session
		: parseSession(readTextChunks(file, stats.size), migrateSessionEntries);
}

async function* readTextChunks(file: string, sizeBytes: number): AsyncGenerator<string> {
	const [decoder, checkHeap] = [new TextDecoder(), createHeapGuard(CHUNKS_PER_HEAP_CHECK)];
	let [bytesRead, openLineBytes] = [0, 0];
	for await (const bytes of readByteChunks(file, sizeBytes)) {
		bytesRead += bytes.length;
		if (Math.max(bytesRead, sizeBytes) > MAX_FILE_BYTES) throw new Error("larger than 500 MB");
		checkHeap(HEAP_BYTES_PER_LINE_BYTE * openLineBytes);
		openLineBytes = bytes.includes(NEWLINE) ? 0 : openLineBytes + bytes.length;
		yield decoder.decode(bytes, { stream: true });
	}
	yield decoder.decode();
}

/** Reads a file of one chunk synchronously: most files are that small, and thousands of streams would be slower. */
function readByteChunks(file: string, sizeBytes: number): Iterable<Uint8Array> | AsyncIterable<Uint8Array> {
	const openStream = (): ReadStream => createReadStream(file, { highWaterMark: CHUNK_BYTES });
	// `pipeline` propagates an error in either stream to the stream that it returns.
	if (/\.gz$/i.test(file)) return pipeline(openStream(), createGunzip({ chunkSize: CHUNK_BYTES }), () => {});
	return sizeBytes > CHUNK_BYTES ? openStream() : [readFileSync(file)];
}
