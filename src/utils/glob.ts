// Node's matcher recompiles a glob for each path, and can backtrack for seconds. This one compiles a glob once, and
// advances all possible matches together, without backtracking.

/**
 * The globs that are accepted: up to 300 characters, 5 runs of stars, 3 pairs of braces and 20 commas, with no range
 * such as `{1..9}` and no group such as `+(a)`.
 */
export const SIMPLE_GLOB =
	/^(?=.{0,300}$)(?!(?:[^*]*\*+(?!\*)){6})(?!(?:[^{]*\{){4})(?!(?:[^,]*,){21})(?!.*\{[^}]*\.\.)(?!.*[*+@!?]\()/;

/** `**` as a whole path segment, another star, a character class, any other metacharacter, or literal text. */
const TOKEN = /(?<=^|[/{,])\*\*(?:\/|(?=$|[},]))|\*|\[[!^]?[^/][^\]/]*\]|[?{},[]|[^*?{},[]+/g;

/** Maps the ascending `indexes` in `path` that a match has reached to those that it reaches after this step. */
type Step = (path: string, indexes: number[]) => number[];

const compiledGlobs = new Map<string, Step>();

/** Whether `path` matches `glob`. A leading dot is not special. */
export function matchesGlob(path: string, glob: string): boolean {
	const step = compiledGlobs.getOrInsertComputed(glob, () =>
		compileSequence((glob.match(TOKEN) ?? []).reverse(), false),
	);
	return path === glob || step(path, [0]).at(-1) === path.length;
}

/** Whether `path` is, or is inside, a file or a directory that `pattern` matches, literally or as a glob. */
export function isWithin(path: string, pattern: string): boolean {
	return `${path}/`.startsWith(`${pattern}/`) || matchesGlob(`${path}/`, `${pattern}/**`);
}

/** Like `matchesGlob`, but a slash is not a separator. */
export function matchesName(name: string, glob: string): boolean {
	return matchesGlob(name.replaceAll("/", ":"), glob.replaceAll("/", ":"));
}

/** Consumes `tokens`, which are in reverse order: all of them, or if `isAlternative` one alternative inside braces. */
function compileSequence(tokens: string[], isAlternative: boolean): Step {
	const steps: Step[] = [];
	while (tokens.length > 0 && !(isAlternative && /^[,}]$/.test(tokens.at(-1) ?? ""))) {
		const token = tokens.pop() ?? "";
		const closeIndex = token === "{" ? tokens.lastIndexOf("}") : -1;
		steps.push(
			closeIndex !== -1 && tokens.includes(",", closeIndex) ? compileAlternatives(tokens) : compileToken(token),
		);
	}
	return (path, start) => {
		let indexes = start;
		for (let index = 0; index < steps.length && indexes.length > 0; index++)
			indexes = steps[index]?.(path, indexes) ?? [];
		return indexes;
	};
}

function compileAlternatives(tokens: string[]): Step {
	const alternatives = [compileSequence(tokens, true)];
	while (tokens.pop() === ",") alternatives.push(compileSequence(tokens, true));
	return createUnionStep(alternatives);
}

function compileToken(token: string): Step {
	if (token === "?") return createCharStep((char) => char !== "/");
	if (token === "**/") return createWildcardStep(true, (path, index) => path[index - 1] === "/");
	if (token.startsWith("*")) return createWildcardStep(token === "**", () => true);
	const literalStep: Step = (path, indexes) =>
		indexes.filter((index) => path.startsWith(token, index)).map((index) => index + token.length);
	// Brackets can also be part of a name, as in `app/[id]`.
	return /^\[.+\]$/.test(token) ? createUnionStep([literalStep, createCharStep(compileCharClass(token))]) : literalStep;
}

function compileCharClass(token: string): (char: string) => boolean {
	const [, negated, members = ""] = /^\[([!^]?)(.+)\]$/s.exec(token) ?? [];
	const ranges = [...members.matchAll(/(.)(?:-(.))?/gs)].map(([, low = "", high = low]) => ({ low, high }));
	return (char) => char !== "/" && ranges.some(({ low, high }) => char >= low && char <= high) === !negated;
}

function createCharStep(matchesChar: (char: string) => boolean): Step {
	return (path, indexes) =>
		indexes.filter((index) => index < path.length && matchesChar(path.charAt(index))).map((index) => index + 1);
}

/** Matches any number of characters up to an index where `mayEnd` is true, and a slash only if `crossesDirectories`. */
function createWildcardStep(crossesDirectories: boolean, mayEnd: (path: string, index: number) => boolean): Step {
	return (path, indexes) => {
		const reached: number[] = [];
		for (let index = indexes[0] ?? 0, next = 0, isOpen = false; index <= path.length; index++) {
			const isStart = indexes[next] === index;
			if (isStart) next++;
			if (isStart || (isOpen && mayEnd(path, index))) reached.push(index);
			isOpen = (isOpen || isStart) && (crossesDirectories || path[index] !== "/");
		}
		return reached;
	};
}

function createUnionStep(steps: Step[]): Step {
	return (path, indexes) => [...new Set(steps.flatMap((step) => step(path, indexes)))].sort((a, b) => a - b);
}
