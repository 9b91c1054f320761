// Parses consecutive request bodies. Each repeats most of the previous one, so only the changed messages are parsed.

/** Replaces the reused messages in the JSON text, to verify that they were in the top-level array. */
const PLACEHOLDER = "simulator:reused-messages";

export class BodyParser {
	private readonly historyField: string;
	private previous: { json: string; message: unknown }[] = [];

	constructor(historyField: string) {
		this.historyField = historyField;
	}

	/** Equals `JSON.parse(json)`. Leading messages that are unchanged since the last call keep their object identity. */
	parseBody(json: string): Record<string, unknown> {
		const opening = `"${this.historyField}":[`;
		const start = json.indexOf(opening) + opening.length;
		let [end, reusedCount] = [start, 0];
		for (const { json: messageJson } of start < opening.length ? [] : this.previous) {
			const nextEnd = end + messageJson.length + 1;
			if (json[nextEnd - 1] !== "," || json.slice(end, nextEnd - 1) !== messageJson) break;
			[end, reusedCount] = [nextEnd, reusedCount + 1];
		}
		const body = JSON.parse(reusedCount > 0 ? `${json.slice(0, start)}"${PLACEHOLDER}",${json.slice(end)}` : json);
		const parsed: unknown[] = body[this.historyField];
		this.previous.length = reusedCount;
		if (reusedCount > 0 && parsed.shift() !== PLACEHOLDER) {
			this.previous = [];
			return JSON.parse(json);
		}
		for (const message of parsed) this.previous.push({ json: JSON.stringify(message), message });
		return { ...body, [this.historyField]: this.previous.map(({ message }) => message) };
	}
}
