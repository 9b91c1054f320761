import { expect, mock, test } from "bun:test";
import { Digester } from "../../src/hooks/digester.ts";

test("a disposed session does not reject the digest queue", async () => {
	const createContext = mock(() => {
		throw new Error("This extension context is stale");
	});
	const digester = new Digester(
		{ lastConfig: { thinking: true }, features: { canCallModel: true }, createContext },
		{},
	);
	digester.start({}, "settled");
	await expect(digester.queue).resolves.toBeUndefined();
	expect(createContext).toHaveBeenCalledTimes(1);
});
