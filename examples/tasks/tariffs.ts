// Editing code: each of 48 modules has one function that does not do what its comment says.
import { resolve } from "node:path";
import { createRandom, runTask } from "./task.ts";

const [MODULE_COUNT, FUNCTION_COUNT] = [48, 50];
const { randomInt, pickRandom } = createRandom(1);

/** Each kind of rule: its description, its implementation, and faulty variants of that. */
const RULES = [
	(limit: number, amount: number) => ({
		description: `Parcels of ${limit} kg or more cost ${amount} cents extra.`,
		correct: `kg >= ${limit} ? cents + ${amount} : cents`,
		bugs: [`kg > ${limit} ? cents + ${amount} : cents`, `kg >= ${limit} ? cents - ${amount} : cents`],
	}),
	(limit: number, amount: number) => ({
		description: `Each kilogram above the first ${limit} adds ${amount} cents.`,
		correct: `cents + ${amount} * Math.max(0, kg - ${limit})`,
		bugs: [`cents + ${amount} * (kg - ${limit})`, `cents + ${amount} * Math.max(1, kg - ${limit})`],
	}),
	(limit: number, amount: number) => ({
		description: `Up to and including ${limit} kg, the price is at most ${amount} cents.`,
		correct: `kg <= ${limit} ? Math.min(cents, ${amount}) : cents`,
		bugs: [`kg <= ${limit} ? Math.max(cents, ${amount}) : cents`, `kg < ${limit} ? Math.min(cents, ${amount}) : cents`],
	}),
];

const modules = Array.from({ length: MODULE_COUNT }, (_, zone) => {
	const faultyIndex = randomInt(FUNCTION_COUNT);
	const rules = Array.from({ length: FUNCTION_COUNT }, () => pickRandom(RULES)(2 + randomInt(30), 50 + randomInt(900)));
	const buildSource = (bug?: string): string =>
		rules
			.map(({ description, correct }, index) => {
				const body = (index === faultyIndex && bug) || correct;
				return `/** ${description} */\nexport function carrier${index + 1}(cents, kg) {\n\treturn ${body};\n}\n`;
			})
			.join("\n");
	return {
		path: `zones/zone-${zone + 1}.mjs`,
		correct: buildSource(),
		buggy: buildSource(pickRandom(rules[faultyIndex]?.bugs ?? [])),
	};
});

/** The outputs of every function in `source`, over a grid of prices and weights. */
async function evaluateModule(source: string): Promise<string> {
	const functions = await import(`data:text/javascript;base64,${btoa(source)}`);
	const grid = [10, 500, 2000].flatMap((cents) => Array.from({ length: 40 }, (_, kg) => [cents, kg]));
	return Array.from({ length: FUNCTION_COUNT }, (_, index) =>
		grid.map((input) => functions[`carrier${index + 1}`](...input)),
	).join();
}

await runTask({
	start: Object.fromEntries(modules.map(({ path, buggy }) => [path, buggy])),
	solution: Object.fromEntries(modules.map(({ path, correct }) => [path, correct])),
	async isSolved() {
		for (const { path, correct } of modules) {
			const source = (await Bun.file(resolve(path)).text()).replace(/[^\n-~\t]/g, " ");
			if ((await evaluateModule(source)) !== (await evaluateModule(correct))) return false;
		}
		return true;
	},
});
