// The invariants in docs/how-it-works.md, checked on every request of generated sessions.
import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { getProviderRules } from "../../src/models/providers.ts";
import { answerRecall } from "../../src/recall/recall-answer.ts";
import { readPage } from "../../src/recall/recall-pages.ts";
import { countVisibleChars } from "../../src/session/message-size.ts";
import { sumBy } from "../../src/utils/math.ts";
import { collectStrings } from "../../src/utils/objects.ts";
import {
	cloneData,
	createPlainThinking,
	createSignedThinking,
	createTextBlock,
	extendsRequest,
	FakePi,
	getBlocks,
	getResultText,
	image,
	PLACEHOLDER,
} from "../support/fake-pi.ts";
import { bindingClaude, claude, deepseek, gatewayClaude, gpt, tight } from "../support/models.ts";

const SECRET = "WITHHELD";
const piece = fc.constantFrom(
	"word ",
	"error: bad\n",
	"😀",
	"é\u0301",
	"\r\n",
	"\x1b[31m",
	"漢字",
	"\u202e",
	"\n\n",
	"]",
);
const body = fc
	.tuple(fc.array(piece, { minLength: 1, maxLength: 6 }), fc.integer({ min: 1, max: 150 }))
	.map(([pieces, times]) => pieces.join("").repeat(times));
const call = fc.record({
	tool: fc.constantFrom("bash", "read", "write", "mcp"),
	id: fc.constantFrom(undefined, undefined, "same", ""),
	body,
	isError: fc.constantFrom(false, false, false, true),
	hasImage: fc.constantFrom(false, false, false, true),
});
const settings = fc.record({
	keepTurns: fc.constantFrom(0, 1, 2, 3, "auto", "auto"),
	minChars: fc.constantFrom(0, 400),
	stubTailLines: fc.nat(3),
	maxToolResultChars: fc.constantFrom(0, 301, 50_000),
	folds: fc.constant(false),
	elideImages: fc.boolean(),
	thinking: fc.boolean(),
	thinkingDrop: fc.boolean(),
	thinkingKeep: fc.nat(2),
});
const model = fc.constantFrom(claude, bindingClaude, gatewayClaude, gpt, deepseek, tight);
const createStep = (name, value, weight = 1) => ({ weight, arbitrary: fc.tuple(fc.constant(name), value) });
const steps = fc.array(
	fc.oneof(
		createStep("turn", fc.array(call, { minLength: 1, maxLength: 3 }), 12),
		createStep("prompt", fc.constantFrom(0, 3, 2000), 5),
		createStep("shell", body),
		createStep("recall", fc.nat(20)),
		createStep("abort", fc.constantFrom("aborted", "error")),
		createStep("model", model),
		createStep("settings", settings),
		createStep("command", fc.constantFrom("on", "on", "off", "now", "undo", "pin a", "unpin a")),
		createStep("override", fc.tuple(fc.constantFrom("drop", "drop", "restore", "unpin"), fc.nat(20))),
		...["withhold", "system", "warm", "digest", "compact", "restart", "fork", "tree"].map((name) =>
			createStep(name, fc.nat(5)),
		),
	),
	{ minLength: 10, maxLength: 50, size: "max" },
);

/** A session that checks each request that it sends. */
class CheckedPi extends FakePi {
	/** Whether something since the last request allows the prefix to change. */
	mayChangePrefix = true;
	requests = 0;
	/** For each signed block, the request that it answered. */
	requestsBySignature = new Map();
	edited = 0;
	windowPasses = 0;

	request() {
		const stored = cloneData(this.store.getEntries());
		const [previous, passes] = [this.sent, this.getPasses().length];
		const sent = super.request();
		const history = this.getHistory();
		expect(this.store.getEntries().slice(0, stored.length)).toEqual(stored);
		const [pass] = this.getPasses().slice(passes);
		const mayDiffer =
			this.mayChangePrefix || (pass && (this.mode !== "cold" || ["window", "user"].includes(pass.reason)));
		if (!mayDiffer) expect(extendsRequest(previous, sent)).toBe(true);
		if (pass?.reason === "window") this.windowPasses++;
		this.checkStructure(sent, history);
		const context = this.createContext();
		this.checkPlaceholders(context, sent, history);
		this.checkReasoning(sent, history);
		this.checkSaving(context, sent, history);
		const sentStrings = collectStrings(sent.filter((message) => !message.excludeFromContext));
		expect(sentStrings.filter((value) => value.includes(SECRET))).toEqual([]);
		// A pass that the model's rules postponed is still owed.
		this.mayChangePrefix &&= getProviderRules(this.model).bindsReasoning && !context.session.changes.hasPrompt;
		return sent;
	}

	checkStructure(sent, history) {
		const getStructure = (message) => {
			if (message.role === "toolResult") return [message.toolCallId, message.isError];
			if (message.role === "bashExecution") return message.command;
			if (message.role !== "assistant") return message;
			return message.content.flatMap((block) =>
				block.type === "thinking" ? [] : [block.text, block.id, block.arguments?.command, block.arguments?.path],
			);
		};
		expect(sent.map(getStructure)).toEqual(history.map(getStructure));
		expect(collectStrings(sent).every((value) => value.isWellFormed())).toBe(true);
	}

	checkPlaceholders(context, sent, history) {
		for (const [index, message] of sent.entries()) {
			const original = history[index];
			const isReply = message.role === "assistant";
			const getParts = (source) =>
				isReply
					? getBlocks([source], "toolCall").map((block) => block.arguments.content)
					: [source.output ?? source.content];
			for (const [position, part] of getParts(message).entries()) {
				const whole = getParts(original)[position];
				if (Bun.deepEquals(part, whole)) continue;
				this.edited++;
				const shown = isReply ? part : getResultText(message);
				const [[, id]] = shown.matchAll(PLACEHOLDER);
				this.checkRecall(context, id, typeof whole === "string" ? [createTextBlock(whole)] : whole);
				expect(this.emit("tool_call", { toolName: "write", input: { path: "a", content: shown } })?.block).toBe(true);
			}
		}
	}

	/** The original comes back as the answer, or else at its original position. Neither is journalled here. */
	checkRecall(context, id, original) {
		const { content, changes } = answerRecall(
			context,
			readPage(context.session.transcript, id, {}, { lines: 2000, bytes: 51_200 }),
		);
		expect(changes ? [...changes].map(([part, edit]) => [part.id, edit]) : content).toEqual(
			changes ? [[id, undefined]] : original,
		);
	}

	checkSaving({ session: { journal } }, sent, history) {
		const reported = journal.getElidedChars() - (journal.elidedCharsByTool.get("thinking") ?? 0);
		expect(reported).toBe(sumBy(history, countVisibleChars) - sumBy(sent, countVisibleChars));
	}

	checkReasoning(sent, history) {
		const filterOwnMessages = (messages) =>
			messages.filter((message) => message.provider === this.model.provider && message.model.startsWith(this.model.id));
		const getSignedBlocks = (messages) =>
			getBlocks(filterOwnMessages(messages), "thinking").filter(
				(block) => block.thinkingSignature !== "reasoning_content",
			);
		const [kept, all] = [getSignedBlocks(sent), getSignedBlocks(history)];
		if (!getProviderRules(this.model).rejectsStaleReasoning) {
			expect(kept).toEqual(all.slice(all.length - kept.length));
			return;
		}
		expect(all).toEqual(expect.arrayContaining(kept));
		// Each block follows exactly what it followed when it was made, earlier blocks included.
		for (const { thinkingSignature } of kept) {
			const origin = this.requestsBySignature.get(thinkingSignature);
			// Where pi itself has changed the history, the block would be stale without us too.
			if (extendsRequest(origin.history, history)) expect(extendsRequest(origin.sent, sent)).toBe(true);
		}
	}
}

const STEP_HANDLERS = {
	turn(pi, calls) {
		const thought =
			pi.model.api === "openai-completions"
				? createPlainThinking("Hmm. ".repeat(99))
				: createSignedThinking(pi.requests++);
		const toCall = ({ tool, body, hasImage, ...rest }, index) => {
			const input = { bash: { command: `make ${index}` }, write: { path: "a", content: body } }[tool] ?? { path: "a" };
			return {
				tool,
				input,
				output: tool === "write" ? "ok" : [createTextBlock(body), ...(hasImage ? [image] : [])],
				...rest,
			};
		};
		const history = pi.getHistory();
		pi.calls(calls.map(toCall), [thought]);
		pi.requestsBySignature.set(thought.thinkingSignature, { history, sent: pi.sent });
	},
	prompt(pi, minutes) {
		pi.pause(minutes).user();
		pi.mayChangePrefix ||= pi.now - (pi.caches.get(pi.model.id)?.at ?? 0) > 5 * 60_000;
	},
	shell: (pi, output) => pi.shell("ls", output).shell(SECRET, SECRET.repeat(99), { excludeFromContext: true }),
	abort: (pi, stopReason) => pi.reply([createTextBlock("Half")], { stopReason }),
	model: (pi, model) => Object.assign(pi, { model, mayChangePrefix: pi.mayChangePrefix || model !== pi.model }),
	settings: (pi, more) => pi.configure({ ...pi.createContext().config, ...more }),
	command: (pi, input) => Object.assign(pi, { mayChangePrefix: true }).command(input),
	override(pi, [verb, back]) {
		const { parts } = pi.createContext().session.transcript;
		return STEP_HANDLERS.command(pi, `${verb} ${parts.at(-1 - (back % parts.length))?.id}`);
	},
	recall(pi, back) {
		const ids = [...pi.createContext().session.journal.edits.keys()].flatMap(({ kind, id }) =>
			kind === "thinking" ? [] : id,
		);
		if (ids.length > 0) pi.call("read", { path: `context-diet:${ids[back % ids.length]}` }).mayChangePrefix = true;
	},
	withhold(pi) {
		pi.call("bash", { command: SECRET }, SECRET.repeat(99));
		for (const { id } of pi.store
			.getBranch()
			.filter(({ type }) => type === "message")
			.slice(-2))
			pi.store.appendContextEdit(id, null);
		expect(pi.recall(`context-diet:${pi.resultId}`).isError).toBe(true);
	},
	system: (pi) => pi.append({ role: "system", content: "The tools have changed." }),
	warm: (pi) => pi.usage("cache_warm"),
	digest(pi) {
		const block = pi.createContext().session.transcript.thinkingParts.findLast((part) => part.plain);
		if (block) pi.api.appendEntry("context-diet", { v: 1, type: "digest", id: block.id, text: "Hm." });
	},
	compact: (pi, keep) => Object.assign(pi.compact(keep + 1), { mayChangePrefix: true }),
	async restart(pi) {
		const status = await pi.command();
		expect(await pi.restart().command()).toBe(status);
	},
	fork(pi) {
		pi.store.createBranchedSession(pi.store.getLeafId());
		pi.restart();
	},
	tree(pi, back) {
		const prompts = pi.store.getBranch().filter((entry) => entry.message?.role === "user");
		pi.store.branch((prompts.at(-1 - back) ?? prompts[0]).id);
		pi.user().mayChangePrefix = true;
	},
};

test.each(["cold", "payback", "always"])("the invariants hold in mode %s", async (mode) => {
	let [edited, windowPasses] = [0, 0];
	const property = fc.asyncProperty(settings, model, steps, fc.boolean(), async (config, model, steps, uiThrows) => {
		const pi = Object.assign(new CheckedPi({ config: { ...config, mode }, model, cacheMinutes: 5 }), {
			mode,
			settings: { compaction: { keepRecentTokens: 500 } },
		})
			.restart()
			.user();
		for (const [name, value] of steps) {
			if (uiThrows) pi.ui.setStatus = () => JSON.parse("broken");
			await STEP_HANDLERS[name](pi, value);
		}
		pi.request();
		expect(pi.notices.filter((notice) => /unchanged:|nothing new was|skipped/.test(notice))).toEqual([]);
		edited += pi.edited;
		windowPasses += pi.windowPasses;
	});
	const numRuns = Number(process.env.PROPERTY_RUNS ?? 15);
	await fc.assert(property, { seed: 2027, numRuns });
	expect(edited).toBeGreaterThan(7 * numRuns);
	if (mode === "cold") expect(windowPasses).toBeGreaterThan(0);
});
