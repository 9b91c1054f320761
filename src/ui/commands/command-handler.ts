import type { ExtensionAPI, ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem, AutocompleteProvider } from "@earendil-works/pi-tui";
import { getArgumentText } from "../../command-alias.ts";
import { ignoreErrors } from "../../hooks/notifications.ts";
import type { ExtensionRuntime } from "../../hooks/runtime.ts";
import { showFirstStartHint } from "../first-start.ts";
import { completeCommand, isComplete, runCommand } from "./dispatch.ts";

/** Runs and completes `/context-diet`. */
export class CommandHandler {
	private readonly runtime: ExtensionRuntime;

	constructor(runtime: ExtensionRuntime) {
		this.runtime = runtime;
	}

	run(input: string, ctx: ExtensionCommandContext): Promise<void> {
		return runCommand(this.runtime, input, ctx);
	}

	complete(argumentText: string): Promise<AutocompleteItem[] | null> {
		const { runtime } = this;
		return completeCommand(argumentText, () => runtime.sessionCtx && runtime.createContext(runtime.sessionCtx));
	}

	addAutocomplete(ctx: ExtensionContext): void {
		ignoreErrors(() =>
			ctx.ui.addAutocompleteProvider((provider) => wrapAutocompleteProvider(this.runtime.pi, provider)),
		);
	}

	showFirstStartHint(ctx: ExtensionContext): void {
		showFirstStartHint(ctx);
	}
}

/**
 * pi completes command arguments with file names on Tab, and Enter selects the first entry of any open list. The
 * wrapper makes Tab offer the command's choices (files only for `pin`), and opens no list automatically over a complete
 * command.
 */
function wrapAutocompleteProvider(pi: ExtensionAPI, provider: AutocompleteProvider): AutocompleteProvider {
	return {
		async getSuggestions(lines, line, column, options) {
			const argumentText = getArgumentText(pi, lines[0] ?? "");
			if (argumentText === undefined) return provider.getSuggestions(lines, line, column, options);
			const suggestions = await provider.getSuggestions(lines, line, column, { ...options, force: false });
			if (!options.force) return suggestions && isComplete(argumentText, suggestions.items) ? null : suggestions;
			return (
				suggestions ?? (argumentText.startsWith("pin ") ? provider.getSuggestions(lines, line, column, options) : null)
			);
		},
		applyCompletion: (...args) => provider.applyCompletion(...args),
		shouldTriggerFileCompletion: (lines, ...cursor) =>
			getArgumentText(pi, lines[0] ?? "") !== undefined ||
			(provider.shouldTriggerFileCompletion?.(lines, ...cursor) ?? true),
	};
}
