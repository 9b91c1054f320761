import { expect, test } from "bun:test";
import { CombinedAutocompleteProvider } from "@earendil-works/pi-tui";
import { createFakePi } from "../support/fake-pi.ts";

test("Tab completes our arguments, and no list takes Enter from a command that is ready", async () => {
	const pi = createFakePi();
	const providers = [new CombinedAutocompleteProvider([{ name: "context-diet", ...pi.registered }], pi.agentDir)];
	pi.ui.addAutocompleteProvider = (wrap) => providers.push(wrap(providers[0]));
	pi.emit("session_start");
	const pressTab = async (line) => {
		const at = [[line], 0, line.length];
		expect(providers[1].shouldTriggerFileCompletion(...at)).toBe(true);
		const { items: parts, prefix } = await providers[1].getSuggestions(...at, {
			force: true,
			signal: new AbortController().signal,
		});
		return providers[1].applyCompletion(...at, parts[0], prefix).lines[0].trim();
	};
	expect(await pressTab("/context-diet ")).toBe("/context-diet status");
	expect(await pressTab("/context-diet mode ")).toBe("/context-diet mode cold");
	expect(await pressTab("open con")).toBe("open context-diet.json");
	expect(await pressTab("/context-diet pin con")).toBe("/context-diet pin context-diet.json");
	expect(await pressTab("/context-diet off ")).toBe("/context-diet off session");

	const opensList = async (typed) => {
		const line = `/context-diet ${typed}`;
		return (
			(await providers[1].getSuggestions([line], 0, line.length, { signal: new AbortController().signal })) !== null
		);
	};
	for (const typed of ["show", "keep 2", "off ", "set mode cold"])
		expect([typed, await opensList(typed)]).toEqual([typed, false]);
	for (const typed of ["sho", "keep ", "mode", "off s"]) expect([typed, await opensList(typed)]).toEqual([typed, true]);
});
