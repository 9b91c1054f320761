// Installs the development dependencies when they are missing or differ from the lock file. It runs on bare Node.
import { execSync } from "node:child_process";
import { existsSync, lstatSync, readFileSync } from "node:fs";

const readPackages = (path) => (existsSync(path) ? JSON.parse(readFileSync(path, "utf8")).packages : {});
// npm's output goes to stderr, since a script's stdout may be JSON.
const runNpm = (command) =>
	execSync(`npm ${command} --include=dev --loglevel=error --no-audit --no-fund`, { stdio: ["ignore", 2, 2] });

const installed = readPackages("node_modules/.package-lock.json");
// The empty path is this package. An optional package may be for another platform.
const isSatisfied = ([path, { version, optional }]) =>
	path === "" || (installed[path] ? installed[path].version === version : optional);
const isCurrent = Object.entries(readPackages("package-lock.json")).every(isSatisfied);

if (!existsSync("node_modules/bun")) runNpm("ci");
// `npm ci` would delete every package first. A linked directory belongs to another checkout.
else if (!isCurrent && !lstatSync("node_modules").isSymbolicLink()) runNpm("install --no-save");
