// Poisson regression by Newton's method, for a handful of features.
import { sumBy } from "../../src/utils/math.ts";

const MAX_ITERATIONS = 100;
const TOLERANCE = 1e-4;
/** Shrinks the weight of a feature with few events toward zero. */
const RIDGE = 1;

export interface Sample {
	features: number[];
	/** The expected number of events is `exposure` × exp(weights · features). */
	exposure: number;
	eventCount: number;
}

export function predictEvents({ features, exposure }: Sample, weights: number[]): number {
	return exposure * Math.exp(features.reduce((sum, value, index) => sum + value * (weights[index] ?? 0), 0));
}

export function fitWeights(samples: Sample[], featureCount: number): number[] {
	let weights = new Array<number>(featureCount).fill(0);
	for (let iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
		const step = solveLinearSystem(buildNewtonSystem(samples, weights));
		const stepSize = Math.max(...step.map(Math.abs));
		weights = weights.map((weight, index) => weight + (step[index] ?? 0) / Math.max(1, stepSize));
		if (stepSize < TOLERANCE) break;
	}
	return weights;
}

/** The Hessian of the negative log-likelihood, with the gradient of the log-likelihood as its last column. */
function buildNewtonSystem(samples: Sample[], weights: number[]): number[][] {
	const expected = samples.map((sample) => predictEvents(sample, weights));
	return weights.map((weight, row) => {
		const sum = (getFactor: (sample: Sample, mean: number) => number): number =>
			sumBy(
				samples.entries(),
				([index, sample]) => (sample.features[row] ?? 0) * getFactor(sample, expected[index] ?? 0),
			);
		return [
			...weights.map(
				(_, column) => sum(({ features }, mean) => mean * (features[column] ?? 0)) + (row === column ? RIDGE : 0),
			),
			sum(({ eventCount }, mean) => eventCount - mean) - RIDGE * weight,
		];
	});
}

/** Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting. */
function solveLinearSystem(augmented: number[][]): number[] {
	for (const [pivotIndex, pivot] of augmented.entries()) {
		for (const row of augmented.filter((other) => other !== pivot)) {
			const factor = (row[pivotIndex] ?? 0) / (pivot[pivotIndex] ?? 1);
			for (const [column, value] of row.entries()) row[column] = value - factor * (pivot[column] ?? 0);
		}
	}
	return augmented.map((row, index) => (row.at(-1) ?? 0) / (row[index] ?? 1));
}
