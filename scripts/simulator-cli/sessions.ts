// Finds the playable sessions, and estimates how long each takes to play.
import { basename } from "node:path";
import { findSessionFiles } from "../../src/report/session-loader.ts";
import { sumBy } from "../../src/utils/math.ts";
import { getErrorMessage, toSingleLine } from "../../src/utils/text.ts";
import { getPromptTokens } from "../simulator/messages.ts";
import { readRecording } from "../simulator/recording.ts";
import { buildScript, isTurn } from "../simulator/script.ts";

export interface Session {
	file: string;
	/** Unique among the sessions. */
	name: string;
	/** The total over all recorded requests. The time to play the session is roughly proportional to it. */
	promptTokens: number;
}

/** Names each file that cannot be played on stderr. */
export async function findPlayableSessions(paths: string[]): Promise<Session[]> {
	const sessions = new Map<string, Session>();
	for (const [index, file] of (await findSessionFiles(...paths)).entries()) {
		try {
			const turns = buildScript(readRecording(file)).steps.filter(isTurn);
			const stem = basename(file).replace(/\.jsonl.*/i, "");
			const name = sessions.has(stem) ? `${stem}-${index + 1}` : stem;
			sessions.set(name, { file, name, promptTokens: sumBy(turns, ({ message }) => getPromptTokens(message.usage)) });
		} catch (error) {
			console.error(`Skipped ${toSingleLine(file, 500)}: ${getErrorMessage(error)}`);
		}
	}
	return [...sessions.values()];
}
