import { expect, spyOn, test } from "bun:test";
import { posix } from "node:path";
import * as fc from "fast-check";
import { matchesGlob } from "../../src/utils/glob.ts";
import { countStubs, createFakePi, generateLog } from "../support/fake-pi.ts";

const createJoinedArbitrary = (parts, separator, maxLength) =>
	fc.array(parts, { minLength: 1, maxLength }).map((all) => all.join(separator));

test("it agrees with the standard library's matcher", () => {
	const name = createJoinedArbitrary(fc.constantFrom("a", "b", "ab"), "", 3);
	const piece = createJoinedArbitrary(
		fc.constantFrom("a", "b", "a*", "*b", "?", "[ab]", "[a-b]", "{a,bb}", "{b,a{a,b}}"),
		"",
		3,
	);
	const glob = fc.tuple(fc.array(fc.oneof(piece, fc.constantFrom("*", "**")), { maxLength: 2 }), piece);
	let matches = 0;
	const agrees = fc.property(createJoinedArbitrary(name, "/", 3), glob, (path, [directories, last]) => {
		const pattern = [...directories, last].join("/");
		fc.pre(!/\*\*[^/]|[^/]\*\*/.test(pattern));
		expect(matchesGlob(path, pattern)).toBe(posix.matchesGlob(path, pattern));
		matches += matchesGlob(path, pattern);
	});
	fc.assert(agrees, { seed: 7, numRuns: Math.max(3000, Number(process.env.PROPERTY_RUNS ?? 0)) });
	expect(matches).toBeGreaterThan(50);
});

test.each([
	[".github/a.yml", "**/*.yml", true],
	["app/[id]/page.tsx", "app/[id]/*", true],
	["a{b}", "a{b}*", true],
	["a/b/c", "a/**", true],
	["a/b", "a**", false],
	["a[", "a[*", true],
	["ab", "a[!a]", true],
	["a/", "a[!a]", false],
	["a".repeat(5000), "*a*a*a*a*b", false],
])("case %#", (path, glob, fits) => {
	expect(matchesGlob(path, glob)).toBe(fits);
});

test("globs are not compiled for each read", () => {
	const compiling = spyOn(posix, "matchesGlob").mockClear();
	const keepFiles = Array.from({ length: 50 }, (_, n) => `**/{a,b,c}*{d,e,f}*{g,h}*/keep${n}.*`);
	const pi = createFakePi({ keepFiles });
	for (let file = 0; file < 20; file++)
		pi.call("read", { path: `src/adg/${file ? "f" : "keep"}${file}.ts` }, generateLog(file));
	expect([countStubs(pi.resume()), compiling.mock.calls.length]).toEqual([16, 0]);
	compiling.mockRestore();
});
