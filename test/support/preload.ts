import { afterEach, jest, setSystemTime } from "bun:test";
import { importServices } from "../../src/registration.ts";
import { cleanUp } from "./scratch.ts";

process.env.PI_OFFLINE = "1";
delete process.env.PI_CACHE_RETENTION;

afterEach(async () => {
	jest.useRealTimers();
	setSystemTime();
	await cleanUp();
});

// With the services imported, handlers run synchronously, as FakePi needs.
await importServices();
