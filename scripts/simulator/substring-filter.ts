// A Bloom filter of n-grams, which rules out most substring searches that would find nothing.
const GRAM_CHARS = 8;
const HASH_BITS = 25;
const FNV_PRIME = 0x01000193;

export class SubstringFilter {
	private readonly bits = new Uint8Array(2 ** HASH_BITS / 8);

	addText(text: string): void {
		for (let offset = 0; offset + GRAM_CHARS <= text.length; offset++) {
			const hash = hashGram(text, offset);
			this.bits[hash >>> 3] = (this.bits[hash >>> 3] ?? 0) | (1 << (hash & 7));
		}
	}

	/** False only if no added text contains `substring`. */
	mayContain(substring: string): boolean {
		for (let offset = 0; offset + GRAM_CHARS <= substring.length; offset++) {
			const hash = hashGram(substring, offset);
			if (!((this.bits[hash >>> 3] ?? 0) & (1 << (hash & 7)))) return false;
		}
		return true;
	}
}

function hashGram(text: string, offset: number): number {
	let hash = 0;
	for (let index = offset; index < offset + GRAM_CHARS; index++)
		hash = Math.imul(hash ^ text.charCodeAt(index), FNV_PRIME);
	return hash >>> (32 - HASH_BITS);
}
