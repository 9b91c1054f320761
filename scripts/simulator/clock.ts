// A virtual clock. Timers of 1 s or more run on it, so pi warms a cache as it would in a real pause.
import { setImmediate as tick } from "node:timers/promises";

const MIN_VIRTUAL_DELAY_MS = 1000;
/** Event loop iterations in which the work that a timer started, such as a warming request, completes. */
const TICKS_TO_SETTLE = 40;

let now = 0;
const timers = new Set<Timer>();

class Timer {
	readonly at: number;
	readonly run: () => void;

	constructor(delay: number, run: () => void) {
		[this.at, this.run] = [now + delay, run];
		timers.add(this);
	}

	ref = (): Timer => this;
	unref = (): Timer => this;
	hasRef = (): boolean => false;
}

/** Replaces `Date` and `setTimeout` for the rest of the process. */
export function installClock(): void {
	const real = { setTimeout, clearTimeout };
	Object.assign(globalThis, {
		Date: class extends Date {
			constructor(...args: [] | [number]) {
				super(...(args.length > 0 ? (args as [number]) : ([now] as const)));
			}
			static override now = (): number => now;
		},
		setTimeout: (run: (...args: unknown[]) => void, delay = 0, ...args: unknown[]) =>
			delay < MIN_VIRTUAL_DELAY_MS ? real.setTimeout(run, delay, ...args) : new Timer(delay, () => run(...args)),
		clearTimeout: (timer?: Timer | number) =>
			timer instanceof Timer ? timers.delete(timer) : real.clearTimeout(timer),
	});
}

export function resetClock(time: number): void {
	now = time;
	timers.clear();
}

/** Runs the timers that are due by `time`, in order. The clock always advances by at least 1 ms. */
export async function advanceClock(time: number): Promise<void> {
	for (;;) {
		const [timer] = [...timers].filter(({ at }) => at <= time).sort((a, b) => a.at - b.at);
		if (!timer) break;
		timers.delete(timer);
		now = Math.max(now, timer.at);
		timer.run();
		for (let count = 0; count < TICKS_TO_SETTLE; count++) await tick();
	}
	now = Math.max(now + 1, time);
}
