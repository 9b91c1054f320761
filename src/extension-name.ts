/** The name of the command and the flag, and the `customType` of the journal's entries. */
export const EXTENSION_NAME = "context-diet";
