import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { BreakpointWriter } from "./hooks/breakpoint-hooks.ts";
import { CompactionHandler } from "./hooks/compaction-hooks.ts";
import { Digester } from "./hooks/digester.ts";
import { ExtensionChangeDetector } from "./hooks/extension-change-detector.ts";
import { FactsSender } from "./hooks/facts-hooks.ts";
import { MissRecorder } from "./hooks/miss-recorder.ts";
import { RecallServer } from "./hooks/recall-hooks.ts";
import { RefusalRecovery } from "./hooks/refusal-recovery.ts";
import { RequestEditor } from "./hooks/request-hooks.ts";
import { Resender } from "./hooks/resender.ts";
import { ExtensionRuntime } from "./hooks/runtime.ts";
import { Scheduler } from "./hooks/scheduler-hooks.ts";
import { WarmingHandler } from "./hooks/warming-hooks.ts";
import { CommandHandler } from "./ui/commands/command-handler.ts";
import { Footer } from "./ui/footer.ts";
import { TranscriptLines } from "./ui/transcript-lines.ts";

/** The objects that handle the hooks of one session. */
export interface Services {
	runtime: ExtensionRuntime;
	changeDetector: ExtensionChangeDetector;
	breakpoints: BreakpointWriter;
	requests: RequestEditor;
	missRecorder: MissRecorder;
	refusals: RefusalRecovery;
	recall: RecallServer;
	compaction: CompactionHandler;
	facts: FactsSender;
	scheduler: Scheduler;
	warming: WarmingHandler;
	digester: Digester;
	footer: Footer;
	transcriptLines: TranscriptLines;
	command: CommandHandler;
}

export function createServices(pi: ExtensionAPI): Services {
	const runtime: ExtensionRuntime = new ExtensionRuntime(pi, (ctx, context) => footer.show(ctx, context));
	const footer = new Footer(runtime);
	const resender = new Resender(runtime);
	const changeDetector = new ExtensionChangeDetector(runtime);
	const breakpoints = new BreakpointWriter(runtime, resender);
	return {
		runtime,
		changeDetector,
		breakpoints,
		requests: new RequestEditor(runtime, changeDetector, breakpoints),
		missRecorder: new MissRecorder(runtime),
		refusals: new RefusalRecovery(runtime, resender),
		recall: new RecallServer(runtime),
		compaction: new CompactionHandler(runtime),
		facts: new FactsSender(runtime),
		scheduler: new Scheduler(runtime),
		warming: new WarmingHandler(runtime),
		digester: new Digester(runtime, changeDetector),
		footer,
		transcriptLines: new TranscriptLines(runtime),
		command: new CommandHandler(runtime),
	};
}
