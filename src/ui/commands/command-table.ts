import type { Config, Key } from "../../config/config-schema.ts";
import { notifyUser } from "../../hooks/notifications.ts";
import { formatOnOff, pluralize } from "../../utils/format.ts";
import { type Command, parseValue } from "./command-types.ts";
import { formatUsage } from "./help.ts";

// Command handlers are imported on first use, to reduce pi's start-up time.
const loadStatusCommands = (): Promise<typeof import("./status-commands.ts")> => import("./status-commands.ts");
const loadShowCommand = (): Promise<typeof import("./show-command.ts")> => import("./show-command.ts");
const loadPreviewCommand = (): Promise<typeof import("./preview-command.ts")> => import("./preview-command.ts");
const loadCacheCommand = (): Promise<typeof import("./cache-command.ts")> => import("./cache-command.ts");
const loadSettingCommands = (): Promise<typeof import("./setting-commands.ts")> => import("./setting-commands.ts");
const loadOverrideCommands = (): Promise<typeof import("./override-commands.ts")> => import("./override-commands.ts");
const loadTargets = (): Promise<typeof import("./targets.ts")> => import("./targets.ts");
const loadSettingsList = (): Promise<typeof import("./settings-list.ts")> => import("./settings-list.ts");
const loadReportCommand = (): Promise<typeof import("./report-command.ts")> => import("./report-command.ts");

function createLazyHandler<Name extends string>(
	loadModule: () => Promise<Record<NoInfer<Name>, Command["run"]>>,
	name: Name,
): Command["run"] {
	return async (invocation) => (await loadModule())[name](invocation);
}

/** Creates a command that sets `key` to `fixedValue`, or else to its first argument. */
function createSetter<Name extends Key>(
	key: Name,
	formatConfirmation: (value: Config[Name]) => string,
	fixedValue?: Config[Name],
): Pick<Command, "defaultScope" | "run"> {
	return {
		defaultScope: "global",
		async run(invocation) {
			const value = fixedValue ?? parseValue(key, invocation.args[0]);
			await (await loadSettingCommands()).saveSetting(invocation, key, value, formatConfirmation(value));
		},
	};
}

function createTargetCommand(name: "pin" | "unpin" | "drop" | "restore", description: string): Command {
	const choices: Command["choices"] = async (args, context) =>
		context && args.length === 0 ? (await loadTargets()).getTargetChoices(name, context) : [];
	return {
		name,
		args: "<target>",
		description,
		isCommon: true,
		takesText: true,
		choices,
		run: createLazyHandler(loadOverrideCommands, `${name}Target`),
	};
}

const getKeyOrValueChoices: Command["choices"] = async (args, context) =>
	args.length < 2 ? (await loadSettingCommands()).getSettingChoices(args, context?.config) : [];
const JSON_CHOICE = { "--json": "As one JSON document" };

/** Every subcommand. Parsing, usage and completion all come from this table. */
export const COMMANDS: Command[] = [
	{ name: "", description: "The same as status", run: createLazyHandler(loadStatusCommands, "showStatus") },
	{
		name: "status",
		args: "[all|--json]",
		choices: { all: "Include all details", ...JSON_CHOICE },
		isCommon: true,
		description: "Show savings and the next action",
		run: createLazyHandler(loadStatusCommands, "showStatus"),
	},
	{
		name: "show",
		args: "[--json]",
		choices: JSON_CHOICE,
		isCommon: true,
		description: "Browse context usage and passes",
		run: createLazyHandler(loadShowCommand, "showItems"),
	},
	{
		name: "cache",
		args: "[all|--json]",
		choices: { all: "With every miss", ...JSON_CHOICE },
		description: "Cache hit rate; cause of each miss",
		run: createLazyHandler(loadCacheCommand, "showCache"),
	},
	{
		name: "preview",
		args: "[file]",
		takesText: true,
		isCommon: true,
		description: "View or save the next request",
		run: createLazyHandler(loadPreviewCommand, "showPreview"),
	},
	{
		name: "find",
		args: "<words>",
		takesText: true,
		description: "Search the elided text",
		isCommon: true,
		run: createLazyHandler(loadStatusCommands, "findText"),
	},
	{
		name: "report",
		args: "[options]",
		takesText: true,
		description: "Show savings across your sessions",
		isCommon: true,
		choices: async (args) => (await loadReportCommand()).getReportChoices(args),
		run: createLazyHandler(loadReportCommand, "showReport"),
	},
	createTargetCommand("pin", "Never elide the target"),
	createTargetCommand("unpin", "Remove a pin, or all pins"),
	createTargetCommand("drop", "Elide the target regardless of age"),
	createTargetCommand("restore", "Send the target, or all, in full"),
	{
		name: "pins",
		description: "List the pinned items",
		run: createLazyHandler(loadOverrideCommands, "showPins"),
	},
	{
		name: "undo",
		description: "Revert the last elision pass",
		isCommon: true,
		run: createLazyHandler(loadOverrideCommands, "undoPass"),
	},
	{
		name: "now",
		description: "Elide all stale items",
		isCommon: true,
		run: createLazyHandler(loadStatusCommands, "requestPass"),
	},
	{
		name: "on",
		defaultScope: "global",
		description: "Turn the diet on",
		isCommon: true,
		run: createLazyHandler(loadSettingCommands, "turnOn"),
	},
	{
		name: "off",
		defaultScope: "global",
		description: "Send requests unedited",
		isCommon: true,
		run: createLazyHandler(loadSettingCommands, "turnOff"),
	},
	{
		name: "config",
		description: "View and edit the settings",
		isCommon: true,
		run: createLazyHandler(loadSettingsList, "showConfig"),
	},
	{
		name: "set",
		args: "<key> <value>",
		takesText: true,
		defaultScope: "global",
		description: "Change one setting",
		isCommon: true,
		choices: getKeyOrValueChoices,
		run: createLazyHandler(loadSettingCommands, "setSetting"),
	},
	{
		name: "unset",
		args: "<key>",
		defaultScope: "global",
		description: "Remove a setting",
		choices: getKeyOrValueChoices,
		run: createLazyHandler(loadSettingCommands, "unsetSetting"),
	},
	{
		name: "preset",
		args: "[conservative|balanced|aggressive]",
		description: "Trade saving against re-fetches",
		choices: {
			conservative: "Fewest re-fetches",
			balanced: "The default",
			aggressive: "Highest saving",
		},
		defaultScope: "global",
		run: createLazyHandler(loadSettingCommands, "setPreset"),
	},
	{
		name: "mode",
		args: "<cold|payback|always>",
		description: "Choose when a pass may run",
		choices: {
			cold: "Only when the cache is already cold",
			payback: "Also when the saving exceeds the rewrite cost",
			always: "On every request (no cache)",
		},
		defaultScope: "global",
		run: createLazyHandler(loadSettingCommands, "setMode"),
	},
	{
		name: "keep",
		args: "<turns|auto>",
		description: "Keep this many turns in full",
		choices: {
			auto: "The default: decided per item",
			5: "Save the most",
			20: "The same for all output",
			40: "Re-fetch less",
		},
		...createSetter("keepTurns", (turns) =>
			turns === "auto"
				? "Retention is now decided per item."
				: `Output is now kept in full for ${pluralize(turns, "turn")}.`,
		),
	},
	{
		name: "ttl",
		args: "<minutes|auto>",
		description: "Set the cache TTL",
		choices: { auto: "From the model and its usage", 5: "Five minutes", 30: "Half an hour", 60: "An hour" },
		...createSetter(
			"cacheTtlMinutes",
			(ttl) => `The cache TTL is ${ttl === "auto" ? "detected automatically" : pluralize(ttl, "minute")}.`,
		),
	},
	{
		name: "args",
		args: "<on|off>",
		description: "Elide old write and edit content",
		choices: { on: "Replace it with a placeholder", off: "Keep it from now on" },
		...createSetter("elideArgs", (isEnabled) => `Eliding old write and edit content is ${formatOnOff(isEnabled)}.`),
	},
	{
		name: "compact",
		description: "Show the compaction settings and counts",
		run: createLazyHandler(loadStatusCommands, "showCompaction"),
	},
	{
		name: "compact on",
		description: "Compact before pi's threshold",
		...createSetter("compact", () => "Scheduled compaction is on.", true),
	},
	{
		name: "compact off",
		description: "Leave the timing to pi",
		...createSetter("compact", () => "Scheduled compaction is off.", false),
	},
	{
		name: "compact now",
		description: "Compact an idle session",
		run: createLazyHandler(loadStatusCommands, "compactIfIdle"),
	},
	{
		name: "compact at",
		args: "<percent>",
		defaultScope: "session",
		description: "Set the compaction threshold",
		choices: { 60: "Of the window", 75: "Of the window" },
		run: createLazyHandler(loadSettingCommands, "setCompactionThreshold"),
	},
	{
		name: "thinking",
		description: "Show what shrinking old reasoning saves",
		run: createLazyHandler(loadStatusCommands, "showThinking"),
	},
	{
		name: "thinking on",
		description: "Digest old plain-text reasoning",
		...createSetter(
			"thinking",
			() => "Digests are on. They are made by extra model calls, and used at the next pass.",
			true,
		),
	},
	{
		name: "thinking off",
		description: "Make no more digests",
		...createSetter("thinking", () => "Digests are off. Those already in the request stay.", false),
	},
	{
		name: "thinking drop",
		args: "<on|off>",
		description: "Elide old signed reasoning",
		choices: { on: "Where the provider allows it", off: "Keep it from now on" },
		...createSetter("thinkingDrop", (isEnabled) => `Dropping old signed reasoning is ${formatOnOff(isEnabled)}.`),
	},
	{
		name: "thinking dump",
		description: "Write raw and sent reasoning to two files",
		run: createLazyHandler(loadStatusCommands, "dumpThinkingFiles"),
	},
	{ name: "help", description: "List the commands", run: ({ ctx }) => notifyUser(ctx, formatUsage(COMMANDS, "")) },
];
