// Reads and writes members. Whatever is stored escapes, so the heap never holds a partial object or a token.

import { callImplicitly } from "./calls.ts";
import { ANY_KEY, INDEX } from "./constants.ts";
import type { Key } from "./constants.ts";
import { escape, touch } from "./fields.ts";
import { IMPLICIT_METHODS, changeBuiltin, inheritedMethod, readBuiltin } from "./natives.ts";
import type { Node } from "./syntax.ts";
import {
  HeapObject,
  NOTHING,
  PRIMITIVE,
  PRIMITIVES,
  UNKNOWN,
  builtinPath,
  isScriptFunction,
  objectsIn,
  union,
  unionOf,
} from "./values.ts";
import type { Kind, Value, Values } from "./values.ts";
import { allocate } from "./world.ts";
import type { Frame, World } from "./world.ts";

/** Everything stored in an object, under any key. */
export const CONTENTS = Symbol("contents");
/** The objects that an object inherits or copied members from, and the reverse. */
const PARENTS = Symbol("parents");
const HEIRS = Symbol("heirs");

const REFLECTIVE_KEYS = new Set(["__proto__", "constructor"]);
/** These lead from a function to the calls in progress. */
const STACK_KEYS = new Set(["arguments", "caller", "callee"]);
/** Members through which their owner can be changed. */
const VIEW_KEYS: Partial<Record<Kind, string>> = { Binary: "buffer", Url: "searchParams" };
const COMPUTED_KEY = "is used with a computed key";

export function read(frame: Frame, owners: Values, key: Key, node: Node): Values {
  const { world } = frame;
  if (typeof key === "string" && REFLECTIVE_KEYS.has(key)) {
    world.needWhole(node, `\`${key}\` can lead to the prototypes of the record's objects`);
    return [UNKNOWN];
  }
  return unionOf(
    owners.map((owner) => {
      if (owner.type === "field" && typeof key === "string") {
        // The code may have put something else there.
        return [touch(world, owner, key, node, "read"), ...readOne(frame, world.record, key, node)];
      }
      const real = escape(
        world,
        [owner],
        node,
        typeof key === "string" ? "has a member read" : COMPUTED_KEY,
      );
      return unionOf(real.map((value) => readOne(frame, value, key, node)));
    }),
  );
}

function readOne(frame: Frame, owner: Value, key: Key, node: Node): Values {
  const { world } = frame;
  if (owner === PRIMITIVE) return union(PRIMITIVES, inherited(world, "primitive", key));
  if (owner.type !== "object") return [UNKNOWN];
  if (
    typeof key === "string" &&
    STACK_KEYS.has(key) &&
    (owner.kind === "Arguments" || isScriptFunction(owner))
  ) {
    world.giveUp(node);
  }
  if (key === "lastIndex" && /[gy]/.test(owner.flags)) mutate(frame, [owner], node);
  return unionOf(
    follow(world, [owner], [PARENTS]).map((holder) => readOwn(frame, holder, key, node)),
  );
}

function readOwn(frame: Frame, holder: Value, key: Key, node: Node): Values {
  const { world } = frame;
  if (holder.type !== "object") return [holder];
  const found = [stored(world, holder, key)];
  const path = builtinPath(holder);
  if (path !== undefined) {
    found.push(readBuiltin(frame, path, key, node));
    if (typeof key === "string" && path.endsWith(".prototype"))
      found.push(stored(world, world.extensions, key));
    return unionOf(found);
  }
  found.push(inherited(world, holder.kind, key));
  const view = VIEW_KEYS[holder.kind];
  if (holder.kind === "Data" || (view && (key === view || key === ANY_KEY))) found.push([holder]);
  // The record's own strings are kept apart from other primitives: none of them can equal its text.
  if (holder.kind !== "Object" && holder !== world.record && !isGuess(holder))
    found.push(PRIMITIVES);
  if (key === "prototype" && isScriptFunction(holder)) found.push([prototypeOf(world, holder)]);
  return unionOf(found);
}

function stored(world: World, holder: HeapObject, key: Key): Values {
  const { solver } = world;
  if (key === ANY_KEY) return solver.read(holder.slot(CONTENTS));
  return union(solver.read(holder.slot(slotKey(key))), solver.read(holder.slot(ANY_KEY)));
}

function inherited(world: World, kind: Kind | "primitive", key: Key): Values {
  if (slotKey(key) === INDEX) return NOTHING;
  const added =
    kind === "Object" || typeof key !== "string" ? NOTHING : stored(world, world.extensions, key);
  return union(inheritedMethod(world, kind, key), added);
}

function slotKey(key: Key): Key {
  return typeof key === "string" && String(Number(key)) === key ? INDEX : key;
}

/** A built-in method that is only there in case a key that looks like data names one. */
function isGuess({ behaviour, longLived }: HeapObject): boolean {
  return !longLived && (behaviour?.type === "method" || behaviour?.type === "inherited");
}

export function prototypeOf(world: World, constructor: HeapObject): HeapObject {
  return world.once(
    constructor,
    "prototype",
    () => new HeapObject("Object", constructor.longLived),
  );
}

/** The values, and all that the given slots lead to from them. */
function follow(world: World, values: Values, slots: symbol[]): Values {
  const reached = new Set(values);
  for (const value of reached) {
    if (value.type !== "object") continue;
    for (const slot of slots)
      for (const next of world.solver.read(value.slot(slot))) reached.add(next);
  }
  return [...reached];
}

export function reachableFrom(world: World, values: Values): Values {
  return follow(world, values, [CONTENTS, PARENTS]);
}

export function withHeirs(world: World, holder: HeapObject): Values {
  return follow(world, [holder], [HEIRS]);
}

/** Stores real values with no further effect, as when an object is being built. */
export function put(world: World, holder: HeapObject, key: string | symbol, values: Values): void {
  if (values.length === 0) return;
  world.solver.add(holder.slot(typeof key === "string" ? slotKey(key) : key), values);
  world.solver.add(holder.slot(CONTENTS), values);
}

export function write(frame: Frame, owners: Values, key: Key, values: Values, node: Node): void {
  const { world } = frame;
  if (key === "__proto__") world.giveUp(node, "a change of prototype");
  const real = escape(world, values, node, "is stored in an object or array");
  if (key === "then" && world.scopes.usesPromises && real.some(isScriptFunction))
    world.giveUp(node, "a `then` method");
  for (const holder of openForChange(frame, owners, key, node, "written")) {
    if (holder.longLived && !frame.atLoad) retain(world, real, node);
    put(world, holder, key, real);
    const runsUnseen = key === ANY_KEY || (typeof key === "string" && IMPLICIT_METHODS.has(key));
    if (!runsUnseen) continue;
    // Built-in methods are left out, or every copy of `a[key]` would count.
    for (const method of objectsIn(real).filter((value) => value.behaviour && !isGuess(value))) {
      if (key === "toJSON") world.needWhole(node, "a toJSON method is defined");
      if (key === ANY_KEY)
        world.needWhole(node, "a function is stored under a computed key, which could be toJSON");
      callImplicitly(world, holder, key, method, node, false);
    }
  }
}

export function remove(frame: Frame, owners: Values, key: Key, node: Node): void {
  openForChange(frame, owners, key, node, "deleted");
}

/** Notes a change to one member, and returns the objects that hold such members. */
function openForChange(
  frame: Frame,
  owners: Values,
  key: Key,
  node: Node,
  access: "written" | "deleted",
): HeapObject[] {
  const { world } = frame;
  const real = unionOf(
    owners.map((owner) => {
      if (owner.type !== "field" || typeof key !== "string") {
        return escape(
          world,
          [owner],
          node,
          typeof key === "string" ? "has a member changed" : COMPUTED_KEY,
        );
      }
      touch(world, owner, key, node, access);
      return [world.record];
    }),
  );
  mutate(frame, real, node);
  return objectsIn(real)
    .filter((holder) => !isGuess(holder))
    .map((holder) => {
      const path = builtinPath(holder);
      return path === undefined ? holder : changeBuiltin(world, holder, path, key, node);
    });
}

export function defineAccessor(
  frame: Frame,
  holders: Values,
  key: Key,
  accessors: Values,
  node: Node,
): void {
  const { world } = frame;
  for (const accessor of objectsIn(accessors).filter((value) => value.behaviour)) {
    if (holders.some((holder) => builtinPath(holder) !== undefined))
      world.giveUp(node, "an accessor on a built-in");
    world.needWhole(node, "a getter or setter is defined");
    for (const holder of objectsIn(holders)) {
      if (holder.longLived && !frame.atLoad) retain(world, [accessor], node);
      callImplicitly(world, holder, key, accessor, node, true);
    }
  }
}

/** Gives `heirs` the members of `parents`. When order is ignored, copying them is the same as inheriting. */
export function inherit(frame: Frame, heirs: Values, parents: Values, node: Node): void {
  const { world } = frame;
  mutate(frame, heirs, node);
  for (const heir of objectsIn(heirs).filter((value) => !isGuess(value))) {
    const path = builtinPath(heir);
    if (path !== undefined) world.giveUp(node, `a change to ${path}`);
    if (heir.longLived && !frame.atLoad) retain(world, parents, node);
    world.solver.add(heir.slot(PARENTS), parents);
    for (const parent of objectsIn(parents)) world.solver.add(parent.slot(HEIRS), [heir]);
  }
}

/** Notes that the objects change. */
export function mutate({ world, atLoad }: Frame, targets: Values, node: Node): void {
  if (targets.includes(UNKNOWN)) world.giveUp(node);
  world.changesRecord ||= targets.includes(world.record);
  if (atLoad || world.keepsValues) return;
  const kept = objectsIn(targets).find((target) => target.longLived);
  if (!kept) return;
  const subject = world.sources.quote(subjectOf(node));
  world.keepState(
    node,
    /[gy]/.test(kept.flags)
      ? `${subject} is kept between records and, with its g or y flag, remembers where it last matched`
      : `${subject} is kept between records and changed here`,
  );
}

/** In `seen[key]` and `seen.add(key)`, that is `seen`; in `Object.assign(seen, more)` too. */
function subjectOf(node: Node): Node {
  if (node.type === "MemberExpression") return node.object;
  if (node.type !== "CallExpression" || node.callee.type !== "MemberExpression") return node;
  const { object } = node.callee;
  return object.type === "Identifier" && ["Object", "crypto"].includes(object.name)
    ? (node.arguments[0] ?? node)
    : object;
}

/** A closure that outlives its record could hand that record's partial objects to a later call. */
export function retain(world: World, values: Values, node: Node): void {
  if (
    objectsIn(reachableFrom(world, values)).some(
      (value) => !value.longLived && isScriptFunction(value),
    )
  ) {
    world.needWhole(node, "a function made for one record is kept for later ones");
  }
}

/** What a loop, a spread or an array pattern takes from the values. */
export function iterate(frame: Frame, values: Values, node: Node): Values {
  const real = escape(frame.world, values, node, "is iterated over");
  return unionOf(
    real.map((value) => {
      const kind = value.type === "object" ? value.kind : undefined;
      if (kind === "Iterator") mutate(frame, [value], node);
      const elements = read(frame, [value], INDEX, node);
      return kind === "Map" || kind === "Url"
        ? [collection(frame, node, "Array", elements, "entry")]
        : elements;
    }),
  );
}

/** A new array, set, map or iterator. A map's keys and values are both its elements. */
export function collection(
  frame: Frame,
  node: Node,
  kind: Kind,
  elements: Values,
  role = "",
): HeapObject {
  const made = allocate(frame, node, kind, role);
  put(
    frame.world,
    made,
    INDEX,
    escape(frame.world, elements, node, "is stored in an object or array"),
  );
  return made;
}
