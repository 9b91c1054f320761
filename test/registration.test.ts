// The other tests import the services in advance. These cover the time before that import has completed.
import { expect, jest, mock, test } from "bun:test";
import { registerExtension } from "../src/registration.ts";
import { createFakePi } from "./support/fake-pi.ts";

/** Registers handlers that log their events, with services whose import is `load`. */
function registerLazily({ entries = [] } = {}) {
	jest.useFakeTimers();
	const log = [];
	const services = {
		command: { run: (input) => `ran ${input}`, complete: (prefix) => [`${prefix}us`] },
		transcriptLines: {
			renderEntry: mock(() => ({ render: (width) => [`${width} columns`], invalidate: () => log.push("invalidate") })),
			addRecallRenderers: () => "recall renderers",
		},
	};
	const createServices = mock(() => services);
	const load = mock(async () => ({ createServices }));
	const pi = createFakePi();
	pi.handlers.clear();
	const handlers = [(_services, { type }) => void log.push(type)];
	registerExtension(pi.api, { session_start: handlers, input: handlers, session_shutdown: handlers }, { load });
	const ctx = { sessionManager: { getEntries: () => entries } };
	const emit = (type) => pi.handlers.get(type)[0]({ type }, ctx);
	const runTimers = async () => {
		jest.runAllTimers();
		await load.mock.results.at(-1)?.value.catch(() => {});
	};
	return { pi, log, load, createServices, services, emit, runTimers };
}

test("a new session starts without the import, and its start handlers run after a delay", async () => {
	const { log, load, emit, runTimers } = registerLazily();
	expect([emit("session_start"), load.mock.calls.length]).toEqual([undefined, 0]);
	await runTimers();
	expect(log).toEqual(["session_start"]);
});

test("a session with messages waits for the import", async () => {
	const { log, emit } = registerLazily({ entries: [{ type: "message" }] });
	await emit("session_start");
	expect(log).toEqual(["session_start"]);
});

test("events before the delay has ended share one set of services, and follow one start", async () => {
	const { log, createServices, emit, runTimers } = registerLazily();
	emit("session_start");
	await Promise.all([emit("input"), emit("input")]);
	await runTimers();
	expect([log, createServices.mock.calls.length]).toEqual([["session_start", "input", "input"], 1]);
});

test("after the import, handlers run synchronously", async () => {
	const { log, emit } = registerLazily();
	await emit("input");
	emit("session_shutdown");
	expect(log).toEqual(["input", "session_shutdown"]);
});

test("a shutdown before the delay has ended imports nothing", async () => {
	const { load, emit, runTimers } = registerLazily();
	emit("session_start");
	emit("session_shutdown");
	await runTimers();
	expect(load).not.toHaveBeenCalled();
});

test("an error of the delayed import is thrown in the next event", async () => {
	const { load, emit, runTimers } = registerLazily();
	load.mockImplementation(() => Promise.reject(new Error("missing module")));
	emit("session_start");
	await runTimers();
	expect(await emit("input").catch(({ message }) => message)).toBe("missing module");
});

test("the command and its completions start the import", async () => {
	expect(await registerLazily().pi.registered.handler("status")).toBe("ran status");
	expect(await registerLazily().pi.registered.getArgumentCompletions("stat")).toEqual(["status"]);
});

test("a pass's component has no lines before the import, and is created once after it", async () => {
	const { pi, log, services, emit } = registerLazily();
	const component = pi.renderEntry({ data: { type: "pass" } });
	component.invalidate();
	expect(component.render(80)).toEqual([]);
	await emit("input");
	expect([component.render(80), component.render(40)]).toEqual([["80 columns"], ["40 columns"]]);
	component.invalidate();
	expect([log, services.transcriptLines.renderEntry.mock.calls.length]).toEqual([["input", "invalidate"], 1]);
});

test("read has pi's own renderers until the import has completed", async () => {
	const { pi, emit } = registerLazily();
	const resolveRenderers = () => pi.resolveRenderers("read", () => "pi's renderers");
	expect(resolveRenderers()).toBe("pi's renderers");
	await emit("input");
	expect(resolveRenderers()).toBe("recall renderers");
});
