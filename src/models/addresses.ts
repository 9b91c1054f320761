import { BlockList, isIP } from "node:net";

/** Loopback, private and link-local ranges. Tailscale uses 100.64.0.0/10 and a part of fc00::/7. */
const LOCAL_SUBNETS = [
	["0.0.0.0", 8],
	["10.0.0.0", 8],
	["100.64.0.0", 10],
	["127.0.0.0", 8],
	["169.254.0.0", 16],
	["172.16.0.0", 12],
	["192.168.0.0", 16],
	["::", 127],
	["fc00::", 7],
	["fe80::", 10],
] as const;
const LOCAL_DOMAINS = [".localhost", ".local", ".lan", ".internal", ".home.arpa", ".ts.net"];

const localSubnets = new BlockList();
for (const [network, prefixLength] of LOCAL_SUBNETS)
	localSubnets.addSubnet(network, prefixLength, getIpFamily(network));

/** Whether `baseUrl` is on this machine or a private network. An empty one means an in-process provider. */
export function isLocalUrl(baseUrl: string | undefined): boolean {
	if (!baseUrl) return true;
	if (!URL.canParse(baseUrl)) return false;
	const host = new URL(baseUrl).hostname.replace(/^\[|[\].]$/g, "");
	if (isIP(host)) return localSubnets.check(host, getIpFamily(host));
	return host !== "" && (!host.includes(".") || LOCAL_DOMAINS.some((domain) => host.endsWith(domain)));
}

function getIpFamily(address: string): "ipv4" | "ipv6" {
	return isIP(address) === 6 ? "ipv6" : "ipv4";
}
