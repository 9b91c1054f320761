import { isDeepStrictEqual } from "node:util";
import { getTriggerTokens } from "../../compaction/compaction-scheduler.ts";
import { describeAllowedValues, findSimilarKey } from "../../config/config-parser.ts";
import { type Config, getDescription, KEYS, type Key } from "../../config/config-schema.ts";
import { ALWAYS_WARNING } from "../../hooks/notices.ts";
import { type NotificationLevel, notifyUser } from "../../hooks/notifications.ts";
import { formatCount } from "../../utils/format.ts";
import { getErrorMessage, toSingleLine } from "../../utils/text.ts";
import { describeValue } from "../status/config-text.ts";
import { describeRestore } from "../status/status-text.ts";
import { type Choices, type Invocation, parseValue, requireContext, type Scope, UsageError } from "./command-types.ts";

/**
 * Sets `key` in the invocation's scope, or removes it if `value` is undefined. Shows `confirmation`, or why the value
 * is not in effect or not saved.
 */
export async function saveSetting<Name extends Key>(
	invocation: Invocation,
	key: Name,
	value: Config[Name] | undefined,
	confirmation: string | (() => string),
	level: NotificationLevel = "info",
): Promise<void> {
	const { runtime, ctx, scope } = invocation;
	const model = scope === "model" ? requireContext(invocation).profile.key : undefined;
	const file =
		scope === "session" ? undefined : runtime.getConfigLoader(ctx).files[scope === "model" ? "global" : scope];
	if (!file) runtime.appendRecord(ctx, { type: "setting", key, value });
	const saveError = await file?.save(key, value, model).catch(getErrorMessage);
	const { config, sources } = runtime.resolveConfig(ctx);
	const isOverridden = value !== undefined && !isDeepStrictEqual(config[key], value);
	const scopeText = `for ${describeScope(invocation, scope)}`;
	const effectiveText = `it stays ${describeValue(config[key])} here (${sources[key] ?? "default"})`;
	const isDistrusted = scope === "project" && runtime.getConfigLoader(ctx).isBlockedByTrust(key);
	const overrideReason = isDistrusted
		? "that is ignored until you run /trust here and restart pi"
		: "that is overridden";
	const lines = [
		isOverridden
			? `${key} is set to ${describeValue(value)} ${scopeText}, but ${overrideReason}: ${effectiveText}.`
			: `${typeof confirmation === "string" ? confirmation : confirmation()}${saveError || value === undefined ? "" : ` Saved ${scopeText}.`}`,
		saveError && `The change is in effect, but was not saved to ${toSingleLine(file?.path ?? "", 500)}: ${saveError}.`,
	];
	notifyUser(ctx, lines.filter(Boolean).join("\n"), saveError || isOverridden ? "warning" : level);
}

function describeScope(invocation: Invocation, scope: Scope): string {
	if (scope === "model") return toSingleLine(requireContext(invocation).profile.key, 80);
	return { session: "this session", project: "this project", global: "all projects" }[scope];
}

/** Prompts for the scope of a change. Returns undefined if the user cancels. */
export async function askScope(invocation: Invocation, question: string): Promise<Invocation | undefined> {
	const scopes: Scope[] = ["session", "project", ...(invocation.ctx.model ? (["model"] as const) : []), "global"];
	const labels = scopes.map(
		(scope) => `For ${describeScope(invocation, scope)}${scope === "global" ? ", open sessions included" : ""}`,
	);
	const scope = scopes[labels.indexOf((await invocation.ctx.ui.select(question, labels)) ?? "")];
	return scope && { ...invocation, scope, hasExplicitScope: true };
}

export function setSetting(invocation: Invocation): Promise<void> {
	const key = parseKey(invocation);
	if (key === "mode") return setMode({ ...invocation, args: invocation.args.slice(1) });
	const value = parseValue(key, invocation.args[1]);
	if (key === "enabled" && value === false) return turnOff(invocation);
	const hint = key === "keepFiles" ? " Use /context-diet pin to restore items that are already elided." : "";
	return saveSetting(invocation, key, value, `${key} is ${describeValue(value)}.${hint}`);
}

export function unsetSetting(invocation: Invocation): Promise<void> {
	const key = parseKey(invocation);
	return saveSetting(invocation, key, undefined, () => {
		const { config, sources } = invocation.runtime.resolveConfig(invocation.ctx);
		return `${key} is now ${describeValue(config[key])} (${sources[key] ?? "default"}).`;
	});
}

/** Without an explicit scope, it saves to the scope that set `enabled` to false. */
export function turnOn(invocation: Invocation): Promise<void> {
	const { config, sources } = invocation.runtime.resolveConfig(invocation.ctx);
	const source = invocation.hasExplicitScope || config.enabled ? "" : (sources.enabled ?? "");
	const scope =
		source === "session" || source === "project" ? source : source.startsWith("global,") ? "model" : invocation.scope;
	return saveSetting(
		{ ...invocation, scope },
		"enabled",
		true,
		"The diet is on. Stale output is elided at the next pass.",
	);
}

/** Every open session in the scope will rewrite its cache, so the terminal UI prompts for a scope if none is given. */
export async function turnOff(invocation: Invocation): Promise<void> {
	const scopedInvocation =
		invocation.hasExplicitScope || invocation.ctx.mode !== "tui"
			? invocation
			: await askScope(invocation, "Turn the diet off in which scope?");
	if (!scopedInvocation) return notifyUser(invocation.ctx, "Nothing was changed.");
	const context = scopedInvocation.runtime.createContext(scopedInvocation.ctx);
	const { text = "", fits = true } = context ? describeRestore(context) : {};
	return saveSetting(scopedInvocation, "enabled", false, `The diet is off. ${text}`, fits ? "info" : "warning");
}

export function setMode(invocation: Invocation): Promise<void> {
	const mode = parseValue("mode", invocation.args[0]);
	return mode === "always"
		? saveSetting(invocation, "mode", mode, ALWAYS_WARNING, "warning")
		: saveSetting(invocation, "mode", mode, `The mode is ${mode}.`);
}

/** Without an argument, it shows the preset in effect. */
export async function setPreset(invocation: Invocation): Promise<void> {
	const { runtime, ctx, args, scope, hasExplicitScope } = invocation;
	if (args.length === 0 && !hasExplicitScope) {
		const { config, sources } = runtime.resolveConfig(ctx);
		const hint = `To change it, add ${describeAllowedValues("preset")}.`;
		return notifyUser(ctx, `The preset is ${config.preset} (${sources.preset ?? "default"}).\n${hint}`);
	}
	const preset = parseValue("preset", args[0] ?? scope);
	return saveSetting(invocation, "preset", preset, `The preset is ${preset}. It applies from the next pass.`);
}

export function setCompactionThreshold(invocation: Invocation): Promise<void> {
	const { runtime, ctx, args, scope } = invocation;
	const key = "compactAbovePercent";
	const percent = parseValue(key, args[0]);
	// This command defaults to the session scope, so remove any session value, which would override the saved one.
	if (scope !== "session" && key in runtime.syncSession(ctx).journal.settings.settings)
		runtime.appendRecord(ctx, { type: "setting", key });
	return saveSetting(invocation, key, percent, () => {
		const context = requireContext(invocation);
		const { compact, compactAboveTokens } = context.config;
		const sentences = [
			!compact && "The scheduler is off; /context-diet compact on starts it.",
			compactAboveTokens < getTriggerTokens(context, "streaming") &&
				`An idle session is compacted at ${formatCount(compactAboveTokens)} tokens.`,
			`Compaction is due at ${percent}% of the window.`,
		];
		return sentences.filter(Boolean).join("\n");
	});
}

/** Returns the config keys or, if a key is given, its enumerable values. */
export function getSettingChoices([name]: string[], config: Config | undefined): Choices {
	if (name === undefined) return KEYS.map((key) => [key, getDescription(key)]);
	const key = findSimilarKey(name);
	const values = key ? (describeAllowedValues(key).match(/(?<=")\w+(?=")|true|false/g) ?? []) : [];
	return values.map((value) => [value, key && String(config?.[key]) === value ? "In effect now" : `Set ${key}`]);
}

function parseKey({ args: [name = ""] }: Invocation): Key {
	const key = findSimilarKey(name);
	if (!key)
		throw new UsageError(`Unknown setting "${toSingleLine(name, 30)}". Expected a key listed by /context-diet config.`);
	return key;
}
