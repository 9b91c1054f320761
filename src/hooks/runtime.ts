import { isDeepStrictEqual } from "node:util";
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext, SessionEntry } from "@earendil-works/pi-coding-agent";
import { ConfigLoader } from "../config/config-loader.ts";
import { type Config, DEFAULTS } from "../config/config-schema.ts";
import type { ResolvedConfig } from "../config/config-scopes.ts";
import { EXTENSION_NAME } from "../extension-name.ts";
import { createModelInfoProvider } from "../models/model-info-provider.ts";
import { isVirtual, type ModelInfoProvider, type ModelProfile, type PiCompaction } from "../models/model-profiles.ts";
import type { HostFeatures } from "../pi-host.ts";
import { getHostFeatures, isUsingOAuth, readCompactionSettings, readWarmingMode } from "../pi-host.ts";
import type { PlanningContext, SessionState } from "../planning-context.ts";
import { encodeRecord, type JournalRecord } from "../session/journal-records.ts";
import type { Interceptors } from "../session/visibility.ts";
import type { Session } from "../session-reducer.ts";
import { getErrorMessage } from "../utils/text.ts";
import { BranchReader } from "./branch-reader.ts";
import { findOtherHandlers } from "./final-payload.ts";
import { ALWAYS_WARNING } from "./notices.ts";
import { warnUser } from "./notifications.ts";

export interface Activity {
	isIdle: boolean;
	isCompacting: boolean;
	isDigesting: boolean;
}

/** `context` is passed if the caller already has one. */
type ChangeListener = (ctx: ExtensionContext, context?: PlanningContext) => void;

/** The state that hooks and commands share: the config, the active branch and the journal. */
export class ExtensionRuntime {
	readonly pi: ExtensionAPI;
	/** The result of the last `resolveConfig`. */
	lastConfig: Config = DEFAULTS;
	readonly features: HostFeatures;
	activity: Readonly<Activity> = { isIdle: true, isCompacting: false, isDigesting: false };
	/** Notifies the UI that the state it renders may have changed. */
	readonly notifyChange: ChangeListener;
	/** The session's context, for the callbacks to which pi gives none. */
	sessionCtx: ExtensionContext | undefined;

	private readonly branchReader = new BranchReader();
	private readonly reportedErrors = new Set<string>();
	private configLoader: ConfigLoader | undefined;
	private configWarnings: string[] = [];
	private readonly compactionSettings = new Map<Model<Api>, PiCompaction>();

	constructor(pi: ExtensionAPI, onChange: ChangeListener = () => {}) {
		this.pi = pi;
		this.features = getHostFeatures(pi);
		this.notifyChange = onChange;
	}

	/** Returns a runtime with the same config and its own session state, which it reads from the branch on first use. */
	createCopy(): ExtensionRuntime {
		const copy = new ExtensionRuntime(this.pi);
		[copy.configLoader, copy.configWarnings] = [this.configLoader, this.configWarnings];
		for (const consequence of this.reportedErrors) copy.reportedErrors.add(consequence);
		return copy;
	}

	startSession(ctx: ExtensionContext): void {
		this.sessionCtx = ctx;
		const { enabled, mode } = this.resolveConfig(ctx).config;
		if (enabled && mode === "always") warnUser(ctx, ALWAYS_WARNING);
	}

	clearPiSettings(): void {
		this.compactionSettings.clear();
	}

	setActivity(ctx: ExtensionContext, change: Partial<Activity>, context?: PlanningContext): void {
		this.activity = { ...this.activity, ...change };
		this.notifyChange(ctx, context);
	}

	/** Creates the loader lazily, because pi sets flag values only after it has loaded extensions. */
	getConfigLoader(ctx: ExtensionContext): ConfigLoader {
		this.configLoader ??= new ConfigLoader(this.pi, ctx);
		return this.configLoader;
	}

	/** Reloads and resolves the config. Shows only the warnings that the previous call did not have. */
	resolveConfig(ctx: ExtensionContext): ResolvedConfig {
		const configLoader = this.getConfigLoader(ctx);
		configLoader.refresh(ctx);
		const warnings = configLoader.getWarnings();
		for (const warning of warnings) if (!this.configWarnings.includes(warning)) warnUser(ctx, warning);
		this.configWarnings = warnings;
		const session = this.syncSession(ctx);
		const profile = resolveProfile(ctx, session);
		const resolved = configLoader.resolve(profile?.key ?? "", session.journal.settings);
		this.lastConfig = resolved.config;
		return resolved;
	}

	syncSession(ctx: ExtensionContext): SessionState {
		return this.syncBranch(ctx);
	}

	private syncBranch(ctx: ExtensionContext): Session {
		return this.branchReader.sync(
			ctx,
			() => this.getModelInfo(ctx),
			(error) => this.reportError(ctx, "skipped a session entry", error),
		);
	}

	/** Returns undefined if no model is selected. */
	createContext(ctx: ExtensionContext, config: Config = this.resolveConfig(ctx).config): PlanningContext | undefined {
		const session = this.syncSession(ctx);
		const profile = resolveProfile(ctx, session);
		if (!profile) return undefined;
		const hasBreakpointCapacity =
			session.journal.modelsWithBreakpointCapacity.has(profile.key) && this.acceptsBreakpoints(ctx, profile);
		// The last summary that a handler returns wins, and nothing shows whether an earlier handler has returned one.
		const canBuildSummary =
			config.folds && this.features.hasCompactionReason && !findOtherHandlers(ctx, "session_before_compact").before;
		return {
			config,
			session,
			profile,
			now: Date.now(),
			piCompaction: this.getCompactionSettings(profile.model),
			hasBreakpointCapacity,
			canBuildSummary,
			interceptors: this.getInterceptors(ctx),
		};
	}

	private getInterceptors(ctx: ExtensionContext): Interceptors {
		const requestEvent = this.features.requestEvent;
		const [contextHandlers, requestHandlers, payloadHandlers] = [
			"context",
			requestEvent,
			"before_provider_request",
		].map((event) => findOtherHandlers(ctx, event));
		if (requestHandlers?.after || payloadHandlers?.before || payloadHandlers?.after) return "downstream";
		return requestHandlers?.before || contextHandlers?.before || contextHandlers?.after ? "upstream" : "none";
	}

	/** Returns why elision is paused, or undefined. `intent` says whether existing edits are restored or kept. */
	getPause({ enabled }: Config): { cause: string; intent: "restore" | "hold" } | undefined {
		if (!enabled) return { cause: "the diet is off", intent: "restore" };
		if (!this.pi.getActiveTools().includes("read")) return { cause: "the read tool is not active", intent: "restore" };
		return this.configLoader?.hasFileError() ? { cause: "the config file cannot be used", intent: "hold" } : undefined;
	}

	/** True if the next request's model is known (not virtual) and elision is not paused. */
	canPredictRequest(ctx: ExtensionContext, config: Config): boolean {
		return !isVirtual(ctx.model) && !this.getPause(config);
	}

	/**
	 * False for a ChatGPT sign-in, which rejects OpenAI's cache options, for a virtual model, which may be routed to any
	 * provider, and if pi cannot resend a rejected request.
	 */
	acceptsBreakpoints(ctx: ExtensionContext, { model, rules }: ModelProfile): boolean {
		const isSignIn = rules.breakpointFormat === "openai" && isUsingOAuth(ctx.modelRegistry, model);
		return !isSignIn && !isVirtual(ctx.model) && this.features.canResend;
	}

	/** Cached for each run, because pi clones all of its settings on every read. */
	private getCompactionSettings(model: Model<Api>): PiCompaction {
		return this.compactionSettings.getOrInsertComputed(model, () => readCompactionSettings(this.pi, model));
	}

	getModelInfo(ctx: ExtensionContext): ModelInfoProvider {
		const warming = readWarmingMode(this.pi);
		return createModelInfoProvider(ctx.modelRegistry, {
			warming,
			getCompactionSettings: (model) => this.getCompactionSettings(model),
		});
	}

	appendRecord(ctx: ExtensionContext, record: JournalRecord): void {
		this.pi.appendEntry(EXTENSION_NAME, encodeRecord(record));
		this.syncSession(ctx);
	}

	/** Journals the model's window and pi's compaction settings, if they have changed, for the ledger. */
	recordLimits(ctx: ExtensionContext, { session, profile, piCompaction }: PlanningContext): void {
		const { enabled, reserveTokens, keepRecentTokens } = piCompaction;
		const { provider, id: model, contextWindow: window } = profile.model;
		const limits = { type: "limits", provider, model, window, enabled, reserveTokens, keepRecentTokens } as const;
		const recordedLimits = session.journal.limits.get(profile.key);
		if (!recordedLimits || !isDeepStrictEqual({ ...recordedLimits, ...limits }, recordedLimits))
			this.appendRecord(ctx, limits);
	}

	/** Applies `record` to the in-memory session without storing it. */
	applyRecord(ctx: ExtensionContext, record: JournalRecord): void {
		this.syncBranch(ctx).addRecord(record);
	}

	/** Applies `entry` to the in-memory session without storing it. */
	applyEntry(ctx: ExtensionContext, entry: SessionEntry): void {
		this.syncBranch(ctx).add(entry);
	}

	/** Shows the warning `text` once per `key` in a session, even if the session is resumed. */
	notifyOnce(ctx: ExtensionContext, key: string, text: string): void {
		if (this.syncSession(ctx).journal.notices.has(key)) return;
		this.appendRecord(ctx, { type: "notice", key });
		warnUser(ctx, text);
	}

	/** Shows an internal `error` once per `consequence`, instead of letting it fail the request. */
	reportError(ctx: ExtensionContext, consequence: string, error: unknown): void {
		if (!this.reportedErrors.has(consequence)) warnUser(ctx, `${consequence}: ${getErrorMessage(error)}`);
		this.reportedErrors.add(consequence);
	}
}

function resolveProfile({ model }: ExtensionContext, session: SessionState): ModelProfile | undefined {
	// A virtual model is routed per request. The model of the last reply is the best estimate.
	const routedProfile = isVirtual(model) ? session.lastRequest?.profile : undefined;
	return routedProfile ?? (model && session.transcript.models.register(model));
}
