/** Whether `value` is a non-null object, including an array. */
export function isContainer(value: unknown): value is Record<string, unknown> {
	return typeof value === "object" && value !== null;
}

/** Every string inside a JSON value. */
export function collectStrings(value: unknown, strings: string[] = []): string[] {
	if (typeof value === "string") strings.push(value);
	else if (isContainer(value)) for (const child of Object.values(value)) collectStrings(child, strings);
	return strings;
}
