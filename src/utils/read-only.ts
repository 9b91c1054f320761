type MutatorName = `add${string}` | `observe${string}`;

/**
 * The read-only view of a class that processes a branch: no assignable field, no mutable collection, and no `add…` or
 * `observe…` method. It applies recursively to the classes in its fields. pi's own messages and models are not covered.
 */
export type ReadOnly<State> = { readonly [Key in keyof State as Exclude<Key, MutatorName>]: ReadOnlyField<State[Key]> };

type ReadOnlyField<Field> =
	Field extends ReadonlyMap<infer Key, infer Value>
		? ReadonlyMap<Key, Readonly<Value>>
		: Field extends ReadonlySet<infer Value>
			? ReadonlySet<Value>
			: Field extends readonly (infer Value)[]
				? readonly Readonly<Value>[]
				: Field extends (...args: never[]) => unknown
					? Field
					: [Extract<keyof Field, MutatorName>] extends [never]
						? Readonly<Field>
						: ReadOnly<Field>;

/** Removes `readonly`. Only for the class that builds `data`. */
export function asWritable<Data extends object>(data: Data): Writable<Data> {
	return data as Writable<Data>;
}

type Writable<Data> = {
	-readonly [Key in keyof Data]: Data[Key] extends readonly (infer Value)[] ? Value[] : Data[Key];
};
