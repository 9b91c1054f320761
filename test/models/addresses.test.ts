import { expect, test } from "bun:test";
import { isLocal } from "../../src/models/model-profiles.ts";
import { createFakePi } from "../support/fake-pi.ts";
import { local } from "../support/models.ts";

const isLocalUrl = (baseUrl) => isLocal(createFakePi({}, { model: { ...local, baseUrl } }).createContext().profile);

test.each([
	"",
	"http://localhost:8080/v1",
	"http://gpu-box/v1",
	"http://user:secret@192.168.1.5:8080",
	"http://172.31.0.1",
	"http://100.64.0.1:8080",
	"http://100.127.255.254",
	"https://GPU.tail1234.ts.net./v1",
	"http://host.docker.internal:11434/v1",
	"http://gpu.home.arpa",
	"http://gpu.office.lan",
	"http://[::1]:8080",
	"http://[fd7a:115c:a1e0::1]:8080",
	"http://[::ffff:10.0.0.1]",
])("%p is a local address", (baseUrl) => {
	expect(isLocalUrl(baseUrl)).toBe(true);
});

test.each([
	"unknown",
	"http://100.128.0.1",
	"http://172.32.0.1",
	"https://10.example.com",
	"https://localhost:x@example.com",
	"https://example.com/proxy//localhost/",
	"https://charts.net",
	"http://[2001:db8::1]",
])("%p is not a local address", (baseUrl) => {
	expect(isLocalUrl(baseUrl)).toBe(false);
});
