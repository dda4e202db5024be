// Abstract values. An expression evaluates to all those it may be; null and undefined are left out.

import type { Key } from "./constants.ts";
import type { Callable } from "./scopes.ts";
import { Cell } from "./solver.ts";
import type { Node } from "./syntax.ts";

export interface Token {
  readonly type: "primitive" | "text" | "result" | "global" | "unknown";
}

/** Any primitive, so perhaps a string equal to the record's text. */
export const PRIMITIVE: Token = { type: "primitive" };
/** The entry's argument, for which the runtime may pass a token. */
export const TEXT: Token = { type: "text" };
/** What JSON.stringify gives for the root, for which the runtime may return a token. */
export const RESULT: Token = { type: "result" };
/** The global object as `this`. */
export const GLOBAL: Token = { type: "global" };
/** Anything at all. It may be looked at; calling or changing it ends the analysis. */
export const UNKNOWN: Token = { type: "unknown" };

/** What is at one path in the record, while the code holds it where the analysis can see. */
export class FieldValue {
  readonly type = "field";
  readonly children = new Map<string, FieldValue>();
  readonly parent: FieldValue | undefined;
  /** The expression that first reached it. */
  readonly origin: Node | undefined;
  read = false;
  written = false;
  deleted = false;
  whole = false;

  constructor(parent?: FieldValue, origin?: Node) {
    this.parent = parent;
    this.origin = origin;
  }
}

/**
 * "Data" is any JSON value, along with everything inside it. "Url" is a URL or its parameters, and
 * "Codec" an encoder, a decoder or a hash.
 */
export type Kind =
  | "Object"
  | "Array"
  | "Arguments"
  | "Function"
  | "Data"
  | "Map"
  | "Set"
  | "Date"
  | "Error"
  | "RegExp"
  | "Iterator"
  | "Intl"
  | "Binary"
  | "Url"
  | "Codec"
  | "Promise";

export type Behaviour =
  /** Variables no deeper than `sharedDepth` that the code sees were made at load. */
  | { type: "closure"; code: Callable; sharedDepth: number }
  | { type: "class"; hasConstructor: boolean; fields: { key: Key; initialiser: HeapObject }[] }
  | { type: "bound" }
  /** A global of the runtime or a member of one, such as "Object.keys". */
  | { type: "builtin"; path: string }
  /** The built-in method of that name, of whichever type has one. */
  | { type: "method"; name: string }
  /** Whichever built-in method a computed key happens to name. */
  | { type: "inherited" };

/** All the objects made at one place in the code, either at load or for records. */
export class HeapObject {
  readonly type = "object";
  readonly kind: Kind;
  /** Made at load, so all records see the same one. */
  readonly longLived: boolean;
  behaviour: Behaviour | undefined;
  /** For a regular expression, the flags that it may have. */
  flags = "";
  readonly #slots = new Map<string | symbol, Cell<Value>>();

  constructor(kind: Kind, longLived: boolean, behaviour?: Behaviour) {
    this.kind = kind;
    this.longLived = longLived;
    this.behaviour = behaviour;
  }

  /** Strings name members; symbols name what the analysis keeps beside them. */
  slot(key: string | symbol): Cell<Value> {
    let cell = this.#slots.get(key);
    if (!cell) this.#slots.set(key, (cell = new Cell()));
    return cell;
  }
}

export type Value = Token | FieldValue | HeapObject;
export type Values = readonly Value[];

export const NOTHING: Values = [];
export const PRIMITIVES: Values = [PRIMITIVE];

export function union(...sets: Values[]): Values {
  return unionOf(sets);
}

export function unionOf(sets: readonly Values[]): Values {
  const all = new Set<Value>();
  for (const set of sets) for (const value of set) all.add(value);
  return [...all];
}

export function objectsIn(values: Values): HeapObject[] {
  return values.filter((value) => value.type === "object");
}

export function behaviourOf(value: Value): Behaviour | undefined {
  return value.type === "object" ? value.behaviour : undefined;
}

/** Whether calling it can run code of the script's own. */
export function isScriptFunction(value: Value): boolean {
  const type = behaviourOf(value)?.type;
  return type === "closure" || type === "class" || type === "bound";
}

export function builtinPath(value: Value): string | undefined {
  const behaviour = behaviourOf(value);
  return behaviour?.type === "builtin" ? behaviour.path : undefined;
}
