// Classifies providers' error messages.

const HTTP_STATUS = /^\D{0,60}\b([45]\d\d)\b(?!,\d)/;
/** Authentication, billing, timeouts, rate limits and outages. llama.cpp reports a template's refusal as 500. */
const UNRELATED_STATUSES = new Set([401, 402, 404, 407, 408, 409, 429, 502, 503, 504, 529]);
const UNRELATED_CAUSE =
	/overloaded|rate.?limit|too many requests|quota|usage limit|credit|billing|api key|unavailable|timed? ?out|connection|network|socket|fetch failed|terminated|stream ended/i;

const TOKEN_COUNT = String.raw`(\d[\d,]{3,})`;
const CONTEXT_SIZES = [
	String.raw`n_ctx\W{1,4}${TOKEN_COUNT}`,
	`(?:context (?:size|length|window)|maximum (?:prompt|allowed input) length|token limit|tokens allowed)(?: is| of)?(?: only)?[ :(]*${TOKEN_COUNT}`,
	String.raw`${TOKEN_COUNT} maximum\b`,
	String.raw`token count of \d+ exceeds the limit of ${TOKEN_COUNT}`,
].map((pattern) => new RegExp(pattern, "i"));

export function parseHttpStatus(errorMessage: string): number | undefined {
	return Number(HTTP_STATUS.exec(errorMessage)?.[1]) || undefined;
}

/** Whether the content of the request may have caused the error. */
export function mayBeRefusal(errorMessage: string): boolean {
	if (!errorMessage) return false;
	const status = parseHttpStatus(errorMessage);
	if (status === 400 || status === 422) return !/credit|billing|quota|api key/i.test(errorMessage);
	return !UNRELATED_STATUSES.has(status ?? 0) && !UNRELATED_CAUSE.test(errorMessage);
}

/** The server's context size in tokens, if the error states it. */
export function parseContextSize(errorMessage: string): number | undefined {
	const digits = CONTEXT_SIZES.map((pattern) => pattern.exec(errorMessage)?.[1]).find(Boolean);
	return digits ? Number(digits.replaceAll(",", "")) : undefined;
}
