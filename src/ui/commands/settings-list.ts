// `/context-diet config`: an editable `SettingsList` in the terminal UI, and plain text elsewhere.
import type { SettingItem } from "@earendil-works/pi-tui";
import { describeAllowedValues, findSimilarKey, parseSetting } from "../../config/config-parser.ts";
import { getDescription, KEYS, type Key } from "../../config/config-schema.ts";
import { notifyUser } from "../../hooks/notifications.ts";
import { getSettingsListTheme, SettingsList } from "../../pi-host.ts";
import { toSingleLine } from "../../utils/text.ts";
import { describeConfig, describeValue } from "../status/config-text.ts";
import { describeInvalidValue, type Invocation } from "./command-types.ts";
import { askScope, getSettingChoices, setSetting, unsetSetting } from "./setting-commands.ts";

const COMMON_KEYS: Key[] = [
	"enabled",
	"preset",
	"mode",
	"folds",
	"keepTurns",
	"keepFiles",
	"neverElide",
	"showStatus",
	"compact",
	"thinking",
];
const ADVANCED_ROW_ID = "advanced";
const MAX_VISIBLE_ROWS = 11;
const MAX_VALUE_CHARS = 24;
const [CUSTOM_VALUE_OPTION, UNSET_OPTION] = ["Type a value…", "Remove the setting"];

export async function showConfig(invocation: Invocation): Promise<void> {
	const { runtime, ctx } = invocation;
	if (ctx.mode === "tui") await browseSettings(invocation, COMMON_KEYS);
	else notifyUser(ctx, describeConfig(runtime.resolveConfig(ctx), runtime.getConfigLoader(ctx).files));
}

/** Reopens the list of `keys` after each change, until the user closes it. */
async function browseSettings(invocation: Invocation, keys: Key[]): Promise<void> {
	for (
		let selectedId = await selectSetting(invocation, keys, "");
		selectedId;
		selectedId = await selectSetting(invocation, keys, selectedId)
	) {
		const key = findSimilarKey(selectedId);
		if (key) await editSetting(invocation, key);
		else
			await browseSettings(
				invocation,
				KEYS.filter((otherKey) => !keys.includes(otherKey)),
			);
	}
}

function selectSetting({ runtime, ctx }: Invocation, keys: Key[], selectedId: string): Promise<string | undefined> {
	const { config, sources } = runtime.resolveConfig(ctx);
	const createRow = (id: string, displayValue: string, description: string): SettingItem => ({
		id,
		label: id,
		description,
		currentValue: displayValue,
		values: [displayValue],
	});
	const rows = keys.map((key) => {
		const displayValue = `${toSingleLine(describeValue(config[key]), MAX_VALUE_CHARS)} (${sources[key]?.replace(/, models.*/, ", this model") ?? "default"})`;
		return createRow(key, displayValue, getDescription(key));
	});
	if (keys === COMMON_KEYS)
		rows.push(createRow(ADVANCED_ROW_ID, `${KEYS.length - keys.length} more`, "Advanced tuning settings."));
	return ctx.ui.custom<string | undefined>((_tui, theme, _keybindings, done) => {
		const list = new SettingsList(rows, MAX_VISIBLE_ROWS, getSettingsListTheme(), done, () => done(undefined), {
			enableSearch: true,
		});
		list.selectItem(selectedId);
		const renderBorder = (width: number): string => theme.fg("border", "─".repeat(width));
		return {
			capturesViewportInput: true,
			invalidate: () => list.invalidate(),
			handleInput: (data) => list.handleInput(data),
			render: (width) => [renderBorder(width), ...list.render(width), renderBorder(width)],
		};
	});
}

async function editSetting(invocation: Invocation, key: Key): Promise<void> {
	const { runtime, ctx } = invocation;
	const enumValues = getSettingChoices([key], undefined).map(([value]) => value);
	const canType = !/^(?:true or false|"\w+"(?: or "\w+")*)$/.test(describeAllowedValues(key));
	const currentValue = toSingleLine(describeValue(runtime.resolveConfig(ctx).config[key]), 200);
	const selectedOption = await ctx.ui.select(`${key} is ${currentValue}`, [
		...enumValues,
		...(canType ? [CUSTOM_VALUE_OPTION] : []),
		UNSET_OPTION,
	]);
	const value =
		selectedOption === CUSTOM_VALUE_OPTION
			? await ctx.ui.input(`${key}: ${describeAllowedValues(key)}`)
			: selectedOption;
	if (!value) return;
	if (value !== UNSET_OPTION && parseSetting(key, value) === undefined)
		return notifyUser(ctx, describeInvalidValue(key, value), "warning");
	const scopedInvocation = await askScope(
		invocation,
		value === UNSET_OPTION
			? `Remove ${key} from which scope?`
			: `Set ${key} to ${toSingleLine(value, 40)} in which scope?`,
	);
	if (scopedInvocation)
		await (value === UNSET_OPTION ? unsetSetting : setSetting)({ ...scopedInvocation, args: [key, value] });
}
