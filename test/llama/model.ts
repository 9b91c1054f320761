// Writes a tiny GGUF model with arbitrary weights. llama.cpp applies its real tokenizer, context limit and cache to it.
import { writeFileSync } from "node:fs";

const ARCHITECTURES = { "full attention": "llama", "sliding window": "gemma3", hybrid: "lfm2" };
const EMBEDDING_LENGTH = 32;
const MAX_WORD_COUNT = 2500;
const ALIGNMENT = 32;
const ARRAY_TYPE = 9;
const SPECIAL_TOKENS = ["<unk>", "<s>", "</s>"];
const TEMPLATE_TOKENS = ["<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>", "<think>", "</think>"];
const TOKEN_TYPES = { normal: 1, unknown: 2, control: 3, userDefined: 4, byte: 6 };

/** The token for the byte "a", which the server can always decode. */
export const ORDINARY_TOKEN_ID = SPECIAL_TOKENS.length + "a".charCodeAt(0);

const encodeU32 = (value) => Buffer.from(Uint32Array.of(value).buffer);
const encodeU64 = (value) => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const encodeF32 = (value) => Buffer.from(Float32Array.of(value).buffer);
const encodeString = (value) => Buffer.concat([encodeU64(Buffer.byteLength(value)), Buffer.from(value)]);
const padBuffer = (buffer) => Buffer.concat([buffer], Math.ceil(buffer.length / ALIGNMENT) * ALIGNMENT);

/** GGUF's id and encoder for each type of value. */
const VALUE_TYPES = {
	u32: [4, encodeU32],
	i32: [5, encodeU32],
	f32: [6, encodeF32],
	bool: [7, (value) => Buffer.of(Number(value))],
	string: [8, encodeString],
};

/** `kind` is a key of `ARCHITECTURES`. The vocabulary is all bytes and the most frequent words of `corpus`. */
export function writeModel(path, kind, corpus) {
	const architecture = ARCHITECTURES[kind];
	const tokens = buildVocabulary(corpus);
	const layerCount = architecture === "llama" ? 1 : 2;
	const metadata = buildMetadata(architecture, layerCount, tokens);
	const tensors = listTensors(architecture, layerCount, tokens.length);
	const header = [Buffer.from("GGUF"), encodeU32(3), encodeU64(tensors.length), encodeU64(metadata.length)];
	for (const [key, type, value] of metadata) {
		const [typeId, encode] = VALUE_TYPES[type];
		const encoded = Array.isArray(value)
			? [encodeU32(ARRAY_TYPE), encodeU32(typeId), encodeU64(value.length), ...value.map(encode)]
			: [encodeU32(typeId), encode(value)];
		header.push(encodeString(key), Buffer.concat(encoded));
	}
	let offset = 0;
	const data = tensors.map(([name, ...shape]) => {
		const length = shape.reduce((product, size) => product * size);
		const weights = Float32Array.from({ length }, (_, index) => (shape.length === 1 ? 1 : Math.sin(index) / 10));
		header.push(encodeString(`${name}.weight`), encodeU32(shape.length), ...shape.map(encodeU64));
		header.push(encodeU32(0), encodeU64(offset));
		const block = padBuffer(Buffer.from(weights.buffer));
		offset += block.length;
		return block;
	});
	writeFileSync(path, Buffer.concat([padBuffer(Buffer.concat(header)), ...data]));
}

function buildVocabulary(corpus) {
	const words = corpus.replaceAll(" ", "▁").match(/▁?[A-Za-z][a-z]*|▁?[^\w▁]{1,4}/g);
	const frequentWords = [...Map.groupBy(words, (word) => word)]
		.sort((a, b) => b[1].length - a[1].length)
		.slice(0, MAX_WORD_COUNT)
		.map(([word]) => [...word]);
	// The tokenizer reaches a word only by merging, so each of its prefixes is a token too.
	const pieces = frequentWords.flatMap((chars) =>
		chars.flatMap((char, index) => [char, chars.slice(0, index + 1).join("")]),
	);
	const bytes = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`);
	return [...SPECIAL_TOKENS, ...bytes, ...new Set(pieces), ...TEMPLATE_TOKENS];
}

function buildMetadata(architecture, layerCount, tokens) {
	const parameters = {
		context_length: 131072,
		block_count: layerCount,
		embedding_length: EMBEDDING_LENGTH,
		feed_forward_length: EMBEDDING_LENGTH,
		"attention.head_count": 1,
		"attention.head_count_kv": architecture === "lfm2" ? [0, 1] : 1,
		...(architecture === "gemma3" && { "attention.sliding_window": 1024, "attention.sliding_window_pattern": 2 }),
		...(architecture === "lfm2" && { "shortconv.l_cache": 3 }),
	};
	return [
		["general.architecture", "string", architecture],
		...Object.entries(parameters).map(([key, value]) => [`${architecture}.${key}`, "u32", value]),
		[`${architecture}.attention.layer_norm_rms_epsilon`, "f32", 1e-5],
		["tokenizer.ggml.model", "string", "llama"],
		["tokenizer.ggml.tokens", "string", tokens],
		["tokenizer.ggml.add_space_prefix", "bool", false],
		["tokenizer.ggml.scores", "f32", tokens.map((token) => token.length)],
		["tokenizer.ggml.token_type", "i32", tokens.map(getTokenType)],
	];
}

function getTokenType(token, id) {
	if (id < SPECIAL_TOKENS.length) return id === 0 ? TOKEN_TYPES.unknown : TOKEN_TYPES.control;
	if (id < SPECIAL_TOKENS.length + 256) return TOKEN_TYPES.byte;
	return TEMPLATE_TOKENS.includes(token) ? TOKEN_TYPES.userDefined : TOKEN_TYPES.normal;
}

/** Each tensor as its name and shape. */
function listTensors(architecture, layerCount, tokenCount) {
	const size = EMBEDDING_LENGTH;
	const tensors = [
		["token_embd", size, tokenCount],
		[architecture === "lfm2" ? "token_embd_norm" : "output_norm", size],
	];
	for (let layer = 0; layer < layerCount; layer++) {
		const isRecurrent = architecture === "lfm2" && layer === 0;
		const addTensors = (names, ...shape) => tensors.push(...names.map((name) => [`blk.${layer}.${name}`, ...shape]));
		addTensors(["attn_norm", "ffn_norm"], size);
		addTensors(["ffn_gate", "ffn_up", "ffn_down"], size, size);
		if (architecture === "gemma3") addTensors(["post_attention_norm", "post_ffw_norm"], size);
		if (isRecurrent) {
			addTensors(["shortconv.out_proj"], size, size);
			addTensors(["shortconv.conv"], 3, size);
			addTensors(["shortconv.in_proj"], size, 3 * size);
		} else addTensors(["attn_q", "attn_k", "attn_v", "attn_output"], size, size);
		if (!isRecurrent && architecture !== "llama") addTensors(["attn_q_norm", "attn_k_norm"], size);
	}
	return tensors;
}
