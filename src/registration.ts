// Registers the hooks, the command and the renderers. Their code is imported on first use, to keep pi's start short.
import type { ExtensionAPI, ExtensionContext, ExtensionEvent } from "@earendil-works/pi-coding-agent";
import type { Component } from "@earendil-works/pi-tui";
import { registerAlias } from "./command-alias.ts";
import { EXTENSION_NAME } from "./extension-name.ts";
// It must wrap pi's runner before the first event.
import "./hooks/final-payload.ts";
import { getHostFeatures } from "./pi-host.ts";
import type { Services } from "./services.ts";

/**
 * In a new session, the import is delayed until pi has rendered its first frame. An earlier event starts it at once.
 */
const IMPORT_DELAY_MS = 150;

type Handler<Event> = (services: Services, event: Event, ctx: ExtensionContext) => unknown;

export type HookTable = { [Event in ExtensionEvent as Event["type"]]?: Handler<Event>[] };

interface ServicesModule {
	createServices(pi: ExtensionAPI): Services;
}

/** A module that is imported on first use. `loaded` is set once `load` has resolved. */
interface LazyModule {
	loaded?: ServicesModule;
	load(): Promise<ServicesModule>;
}

const servicesModule: LazyModule = { load: importServices };

/** Once this has resolved, every handler runs synchronously. */
export async function importServices(): Promise<ServicesModule> {
	servicesModule.loaded ??= await import("./services.ts");
	return servicesModule.loaded;
}

export function registerExtension(
	pi: ExtensionAPI,
	{ session_start: startHandlers = [], ...hooks }: HookTable,
	lazyModule: LazyModule = servicesModule,
): void {
	const features = getHostFeatures(pi);
	const loader = new ServiceLoader(pi, lazyModule);

	pi.registerFlag(EXTENSION_NAME, {
		type: "string",
		description: "Settings for this run, as in keepTurns=2,mode=cold",
	});
	pi.on("session_start", (event, ctx) =>
		loader.startSession(ctx, (services) => {
			for (const handler of startHandlers) handler(services, event, ctx);
		}),
	);
	// pi's overloads of `on` cannot be called with a union of event names. `HookTable` has checked the pairs.
	const on = pi.on.bind(pi) as unknown as (
		type: string,
		handler: (event: never, ctx: ExtensionContext) => unknown,
	) => void;
	for (const [type, handlers] of Object.entries<Handler<never>[]>(hooks)) {
		const hostType = type === "context_with_system" ? features.requestEvent : type;
		for (const handler of handlers) {
			on(hostType, (event, ctx) => {
				if (type === "session_shutdown" && loader.cancelStart()) return undefined;
				return loader.run((services) => handler(services, event, ctx));
			});
		}
	}

	const commandOptions: Parameters<typeof registerAlias>[1] = {
		description: "Inspect and control what is elided from requests",
		getArgumentCompletions: async (prefix) => loader.run(({ command }) => command.complete(prefix)),
		handler: async (input, ctx) => loader.run(({ command }) => command.run(input, ctx)),
	};
	pi.registerCommand(EXTENSION_NAME, commandOptions);
	registerAlias(pi, commandOptions);
	if (!features.hasRenderers) return;
	pi.registerEntryRenderer(EXTENSION_NAME, (entry, options, theme) => {
		if (!["pass", "compacting"].includes(Object(entry.data).type)) return undefined;
		return loader.renderLazily(({ transcriptLines }) => transcriptLines.renderEntry(entry, options, theme));
	});
	pi.registerToolRenderer((tool, next) => {
		const renderers = next();
		return tool === "read" && renderers
			? (loader.services?.transcriptLines.addRecallRenderers(renderers) ?? renderers)
			: renderers;
	});
}

class ServiceLoader {
	/** Undefined until `services.ts` has been imported. */
	services: Services | undefined;
	private readonly pi: ExtensionAPI;
	private readonly lazyModule: LazyModule;
	/** The handlers of `session_start`, while they wait for the import. */
	private pendingStart: ((services: Services) => void) | undefined;
	private timer: ReturnType<typeof setTimeout> | undefined;

	constructor(pi: ExtensionAPI, lazyModule: LazyModule) {
		this.pi = pi;
		this.lazyModule = lazyModule;
		this.services = lazyModule.loaded?.createServices(pi);
	}

	run<Result>(callback: (services: Services) => Result): Result | Promise<Result> {
		return this.services ? callback(this.services) : this.load().then(callback);
	}

	/** A session with messages waits for the import, since pi is about to render them. */
	startSession(ctx: ExtensionContext, start: (services: Services) => void): void | Promise<void> {
		if (this.services || ctx.sessionManager.getEntries().some(({ type }) => type === "message")) return this.run(start);
		this.pendingStart = start;
		// If the import fails here, it fails again in the next event, where pi reports it.
		this.timer = setTimeout(() => this.load().catch(() => undefined), IMPORT_DELAY_MS).unref();
	}

	/** Returns whether the services were never needed. */
	cancelStart(): boolean {
		clearTimeout(this.timer);
		this.pendingStart = undefined;
		return this.services === undefined;
	}

	/** pi may request a component before the import has completed. Until then, the component renders no lines. */
	renderLazily(create: (services: Services) => Component | undefined): Component | undefined {
		if (this.services) return create(this.services);
		let component: Component | undefined;
		return {
			invalidate: () => component?.invalidate(),
			render: (width) => {
				component ??= this.services && create(this.services);
				return component?.render(width) ?? [];
			},
		};
	}

	private async load(): Promise<Services> {
		const { createServices } = await this.lazyModule.load();
		this.services ??= createServices(this.pi);
		const start = this.pendingStart;
		this.cancelStart();
		start?.(this.services);
		return this.services;
	}
}
