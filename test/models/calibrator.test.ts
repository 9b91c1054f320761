import { expect, test } from "bun:test";
import { Calibrator } from "../../src/models/calibrator.ts";
import { createFakePi } from "../support/fake-pi.ts";
import { gpt } from "../support/models.ts";

test("it starts at 3 and ignores implausible samples", () => {
	const calibrator = new Calibrator();
	for (const tokens of [100, 900, 0, -5]) calibrator.addSample({ chars: 1000, extraBytes: 0 }, tokens);
	expect(calibrator).toMatchObject({ charsPerToken: 3, sampleCount: 0 });
	calibrator.addSample({ chars: 1000, extraBytes: 0 }, 250);
	expect(calibrator.toTokens(400)).toBe(100);
});

test("each model's ratio is learned from its own usage", async () => {
	const pi = createFakePi().work(10);
	expect(await pi.command("status all")).toMatch(/3\.[78]\d chars per token · 9 samples/);
	pi.model = gpt;
	expect(await pi.command("status all")).toContain("3.00 chars per token · 0 samples");
});

test("each script is sized by its own samples", () => {
	const calibrator = new Calibrator();
	calibrator.addSample({ chars: 3000, extraBytes: 0 }, 1000);
	calibrator.addSample({ chars: 1000, extraBytes: 2000 }, 1500);
	expect(calibrator.toTokensByScript({ chars: 300, extraBytes: 0 })).toBeCloseTo(100);
	expect(calibrator.toTokensByScript({ chars: 100, extraBytes: 200 })).toBeCloseTo(150);
});
