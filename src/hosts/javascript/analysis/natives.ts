// The objects that the runtime provides: which exist, and what reading or changing them means.

import type { Key } from "./constants.ts";
import type { Variable } from "./scopes.ts";
import type { Node } from "./syntax.ts";
import { HeapObject, NOTHING, PRIMITIVE, PRIMITIVES, UNKNOWN } from "./values.ts";
import type { Kind, Values } from "./values.ts";
import type { Frame, World } from "./world.ts";

export function words(list: string): string[] {
  return list.trim().split(/\s+/);
}

/** Each of these can reach code or objects behind the analysis's back. */
const OPAQUE_GLOBALS = new Set(
  words("eval Function globalThis Proxy Reflect Promise WebAssembly FinalizationRegistry"),
);

/** Declaring one of these with `var`, or assigning it, may leave the runtime's value in place. */
const NATIVE_GLOBALS = new Set(
  words(`console print Retry Object Array String Number Boolean Symbol BigInt Math JSON Date RegExp Intl Temporal
    Map Set WeakMap WeakSet WeakRef Iterator ArrayBuffer SharedArrayBuffer DataView Atomics Error TypeError
    RangeError SyntaxError ReferenceError EvalError URIError AggregateError parseInt parseFloat isNaN isFinite
    encodeURI decodeURI encodeURIComponent decodeURIComponent escape unescape atob btoa structuredClone crypto Buffer
    TextEncoder TextDecoder URL URLSearchParams`),
);

const JAVA_STRING_METHODS = new Set(
  words(`contains contentEquals equals equalsIgnoreCase isEmpty isBlank matches hashCode replaceFirst compareTo
    compareToIgnoreCase regionMatches strip stripLeading stripTrailing subSequence toCharArray getBytes intern
    codePointBefore codePointCount`),
);

/** The methods are looked up in the engine that runs the analysis, which is the one that runs the script. */
const PROTOTYPES: Partial<Record<Kind, object>> = {
  Object: Object.prototype,
  Arguments: Object.prototype,
  Array: Array.prototype,
  Data: Array.prototype,
  Function: Function.prototype,
  Map: Map.prototype,
  Set: Set.prototype,
  Date: Date.prototype,
  Error: Error.prototype,
  RegExp: RegExp.prototype,
};

const LONGEST_BUILTIN_PATH = 4;

/** A built-in module has the path of its name. `node:crypto` and the global are taken to be one. */
const ALIASES = new Map([
  ["buffer.default", "buffer"],
  ["buffer.Buffer", "Buffer"],
  ["crypto.default", "crypto"],
  ["crypto.webcrypto", "crypto"],
  ["headrace.default", "headrace"],
  ["headrace.Retry", "Retry"],
]);

function hasMethod(prototype: object, name: string): boolean {
  const own = Object.getOwnPropertyDescriptor(prototype, name);
  return own ? typeof own.value === "function" : name in Object.prototype;
}

export function isPrimitiveMethod(name: string): boolean {
  return (
    hasMethod(String.prototype, name) ||
    hasMethod(Number.prototype, name) ||
    JAVA_STRING_METHODS.has(name)
  );
}

export function builtin(world: World, path: string): HeapObject {
  return world.once(
    world,
    `builtin ${path}`,
    () => new HeapObject("Function", true, { type: "builtin", path }),
  );
}

/** A method that is not `certain` may just as well be data of that name, so changing it is not state. */
function method(world: World, name: string, certain: boolean): HeapObject {
  const make = (): HeapObject => new HeapObject("Function", certain, { type: "method", name });
  return world.once(world, `method ${name} ${String(certain)}`, make);
}

/** The built-in method that `key` may name on a value of this kind. */
export function inheritedMethod(world: World, kind: Kind | "primitive", key: Key): Values {
  if (typeof key !== "string") {
    return [
      world.once(
        world,
        "inherited",
        () => new HeapObject("Function", false, { type: "inherited" }),
      ),
    ];
  }
  if (kind === "primitive") return isPrimitiveMethod(key) ? [method(world, key, false)] : NOTHING;
  const prototype = PROTOTYPES[kind];
  const exists =
    !prototype || hasMethod(prototype, key) || (kind === "Data" && isPrimitiveMethod(key));
  return exists ? [method(world, key, prototype !== undefined && kind !== "Data")] : NOTHING;
}

/** What a global variable holds before the script assigns it. */
export function nativeGlobal(world: World, { name, kind, writes }: Variable, node: Node): Values {
  if (kind !== "implicit" && kind !== "var") return NOTHING;
  if (kind === "var" && world.sources.isModule) return NOTHING;
  if (name === "undefined") return NOTHING;
  if (name === "NaN" || name === "Infinity") return PRIMITIVES;
  if (OPAQUE_GLOBALS.has(name)) world.giveUp(node);
  const isNative =
    (kind === "implicit" && writes.length === 0) ||
    NATIVE_GLOBALS.has(name) ||
    /\d(?:Clamped)?Array$/.test(name);
  return isNative ? [builtin(world, name)] : NOTHING;
}

export function readBuiltin({ world, atLoad }: Frame, path: string, key: Key, node: Node): Values {
  if (path === "RegExp" && key !== "prototype" && key !== "escape") {
    if (!atLoad)
      world.keepState(
        node,
        `${world.sources.quote(node)} holds the last match, even an earlier record's`,
      );
    return PRIMITIVES;
  }
  // Well-known symbols let objects take over loops, conversions and string methods.
  if (path === "Symbol" && key !== "for" && key !== "keyFor" && key !== "prototype")
    world.giveUp(node);
  if (typeof key !== "string")
    return path === "Math" || path === "console" ? [builtin(world, `${path}.*`)] : [UNKNOWN];
  const alias = ALIASES.get(`${path}.${key}`);
  if (alias) return [builtin(world, alias)];

  if (path.endsWith(".prototype")) {
    const isMethod =
      isPrimitiveMethod(key) ||
      Object.values(PROTOTYPES).some((prototype) => hasMethod(prototype, key));
    const isModelled =
      Object.hasOwn(PROTOTYPES, path.slice(0, -".prototype".length)) ||
      /^(?:String|Number|Retry)\./.test(path);
    return isMethod || !isModelled ? [method(world, key, true), PRIMITIVE] : PRIMITIVES;
  }
  if (hasMethod(Function.prototype, key)) return [method(world, key, true)];
  if (/^(?:[A-Z][A-Z\d_]*|NaN|name|length)$/.test(key) && key !== "UTC") return PRIMITIVES;
  return path.split(".").length < LONGEST_BUILTIN_PATH
    ? [builtin(world, `${path}.${key}`)]
    : [UNKNOWN];
}

/** The engine calls methods of these names without the script saying so. */
export const IMPLICIT_METHODS = new Set(
  words("toString valueOf toJSON toISOString toLocaleString join exec"),
);

/** Checks a change to a built-in object, and returns the object that holds the new member. */
export function changeBuiltin(
  world: World,
  target: HeapObject,
  path: string,
  key: Key,
  node: Node,
): HeapObject {
  if (
    typeof key !== "string" ||
    /^(?:\d+|prepareStackTrace|constructor)$/.test(key) ||
    path === "Object.prototype"
  ) {
    world.giveUp(node, `a change to ${path}`);
  }
  if (/^(?:Object|JSON)\b/.test(path)) world.needWhole(node, `${path} is changed`);
  if (!path.endsWith(".prototype")) return target;
  // The constructors of Map and Set call the last two.
  if (IMPLICIT_METHODS.has(key) || key === "add" || key === "set")
    world.giveUp(node, `a change to ${path}.${key}`);
  return world.extensions;
}
