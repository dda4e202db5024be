// Models the built-in methods, by name alone: `slice` does all that any type's `slice` does.
// One that is not listed ends the analysis.

import {
  BOUND_RECEIVER,
  BOUND_TARGET,
  argument,
  argumentsFrom,
  callBack,
  invoke,
  receiverArgument,
  withRealValues,
} from "./calls.ts";
import type { Call } from "./calls.ts";
import { ANY_KEY, INDEX, constantText } from "./constants.ts";
import { escape, touch } from "./fields.ts";
import { CONTENTS, collection, iterate, mutate, put, reachableFrom, read, write } from "./heap.ts";
import { isPrimitiveMethod, words } from "./natives.ts";
import {
  GLOBAL,
  NOTHING,
  PRIMITIVE,
  PRIMITIVES,
  isScriptFunction,
  objectsIn,
  union,
} from "./values.ts";
import type { Kind, Values } from "./values.ts";
import { allocate } from "./world.ts";

type Model = (call: Call) => Values;

const GROUPS: [names: string, model: Model][] = [
  [
    "indexOf lastIndexOf includes has join isPrototypeOf propertyIsEnumerable toHex toBase64",
    () => PRIMITIVES,
  ],
  ["format formatRange compare select of isSubsetOf isSupersetOf isDisjointFrom", () => PRIMITIVES],
  ["formatToParts resolvedOptions segment toCharArray getBytes getAll toJSON", data],
  ["encode", bytes],
  ["decode", (call) => (call.args.length > 1 || call.rest ? change(call) : PRIMITIVES)],
  ["update", (call) => union(change(call), call.receiver)],
  ["digest", (call) => union(change(call), bytes(call))],
  ["valueOf subarray", ({ receiver }) => union(receiver, PRIMITIVES)],
  ["at get", elements],
  ["split", (call) => union(search(call), copy(call, NOTHING))],
  ["search", search],
  ["match", (call) => union(search(call), data(call))],
  ["matchAll", (call) => union(search(call), copy(call, data(call), "Iterator"))],
  ["replace replaceAll replaceFirst", replace],
  ["test", advance],
  ["exec", (call) => union(advance(call), data(call))],
  ["push unshift", (call) => union(insert(call), PRIMITIVES)],
  ["add set fill", (call) => union(insert(call), call.receiver)],
  ["pop shift", (call) => union(change(call), elements(call))],
  ["delete clear append", change],
  ["reverse copyWithin", (call) => union(change(call), call.receiver)],
  ["sort", (call) => union(change(call), compare(call), call.receiver)],
  ["splice", (call) => union(insert(call), copy(call, elements(call)))],
  ["next", next],
  ["slice", slice],
  ["toReversed toArray", (call) => copy(call, elements(call))],
  ["toSorted", (call) => union(compare(call), copy(call, elements(call)))],
  ["with toSpliced", (call) => copy(call, union(elements(call), argumentsFrom(call, 0)))],
  ["concat", (call) => copy(call, union(elements(call), flatten(call, argumentsFrom(call, 0))))],
  ["flat", (call) => copy(call, reachableFrom(call.frame.world, elements(call)))],
  ["keys values", (call) => copy(call, elements(call), "Iterator")],
  ["entries", (call) => copy(call, copy(call, elements(call), "Array", "entry"), "Iterator")],
  ["forEach some every findIndex findLastIndex", (call) => select(call, PRIMITIVES)],
  ["find findLast", (call) => select(call, elements(call))],
  ["filter", (call) => select(call, copy(call, elements(call)))],
  ["map", (call) => copy(call, handedBack(call, visit(call)))],
  ["flatMap", (call) => copy(call, flatten(call, handedBack(call, visit(call))))],
  ["reduce reduceRight", reduce],
];

const MODELS = new Map(
  GROUPS.flatMap(([names, model]) => words(names).map((name) => [name, model] as const)),
);

export function callMethod(name: string, given: Call): Values {
  // These pass their arguments on without looking at them.
  if (name === "call") {
    return invoke(given.receiver, {
      ...given,
      receiver: receiverArgument(given, 0),
      args: given.args.slice(1),
    });
  }
  if (name === "hasOwnProperty") return testOwnKey(given);

  const call = withRealValues(given, `the built-in method ${name}`);
  const { frame, node, receiver } = call;
  if (name === "apply") {
    const rest = read(frame, argument(call, 1), INDEX, node);
    return invoke(receiver, { frame, node, receiver: receiverArgument(call, 0), args: [], rest });
  }
  if (name === "bind") return bind(call);

  // Whatever is done to an iterator uses it up.
  const iterators = objectsIn(receiver).filter(({ kind }) => kind === "Iterator");
  mutate(frame, iterators, node);
  const model = MODELS.get(name);
  if (model) return isPrimitiveMethod(name) ? union(model(call), PRIMITIVES) : model(call);
  if (/^set[A-Z]/.test(name)) return change(call);
  if (isPrimitiveMethod(name) && !name.startsWith("__")) return PRIMITIVES;
  if (/^get(?!OrInsert)[A-Z]|^to\w*String$|^read[A-Z]/.test(name)) return PRIMITIVES;
  return frame.world.giveUp(node, `the method ${name}`);
}

/** `receiver.hasOwnProperty(key)`, however it is spelled. */
export function testOwnKey(call: Call): Values {
  const { frame, node, receiver } = call;
  const key = constantText(frame.world.scopes, call.args[0]?.node);
  escape(frame.world, argumentsFrom(call, 0), node, "is used as a key");
  for (const owner of receiver) {
    if (owner.type === "field" && key !== undefined) touch(frame.world, owner, key, node, "read");
    else escape(frame.world, [owner], node, "is searched for a computed key");
  }
  return PRIMITIVES;
}

/** A call like `table[name](...)`, in case `name` is that of a built-in method. */
export function callInherited(given: Call): Values {
  const call = withRealValues(given, "a function chosen by a computed key");
  const { frame, node, receiver } = call;
  const { world } = frame;
  const args = argumentsFrom(call, 0);
  const isPlain = receiver.every((value) => value.type === "object" && value.kind === "Object");
  // The methods of plain objects change nothing, though `constructor` returns its argument.
  if (isPlain) return union(args, receiver, PRIMITIVES);

  if (union(args, receiver).some(isScriptFunction)) world.giveUp(node);
  const extended = invoke(world.solver.read(world.extensions.slot(CONTENTS)), call);
  insert(call);
  const results = union(elements(call), receiver, data(call));
  return union(results, copy(call, flatten(call, results)), extended);
}

function bind(call: Call): Values {
  const { frame, node } = call;
  if (call.args.length > 1 || call.rest) frame.world.giveUp(node, "bind with arguments");
  const bound = allocate(frame, node, "Function", "bound", { type: "bound" });
  put(frame.world, bound, BOUND_TARGET, call.receiver);
  put(frame.world, bound, BOUND_RECEIVER, receiverArgument(call, 0));
  return [bound];
}

function elements({ frame, node, receiver }: Call): Values {
  return read(frame, receiver, INDEX, node);
}

/** A new collection. The methods that arrays share with iterators give an iterator when called on one. */
function copy(
  { frame, node, receiver }: Call,
  items: Values,
  kind: Kind = "Array",
  role = "",
): Values {
  const lazy = objectsIn(receiver).filter(
    (value) => value.kind === "Iterator" || value.kind === "Binary",
  );
  const kinds = new Set([kind, ...lazy.map((value) => value.kind)]);
  if (frame.atLoad && kinds.size > 1 && kinds.has("Iterator"))
    frame.world.giveUp(node, "a lazy iterator made at load");
  return [...kinds].map((each) => collection(frame, node, each, items, role));
}

function data({ frame, node }: Call): Values {
  return [allocate(frame, node, "Data", "built-in"), PRIMITIVE];
}

function bytes({ frame, node }: Call): Values {
  return [allocate(frame, node, "Binary", "built-in")];
}

/** A Buffer shares its bytes with its slices. */
function slice(call: Call): Values {
  const shared = objectsIn(call.receiver).filter(({ kind }) => kind === "Binary");
  return union(copy(call, elements(call)), shared);
}

function flatten({ frame, node }: Call, values: Values): Values {
  // An array gives only its elements, so `[].concat(TABLE)` does not hold the table itself.
  const kept = values.filter((value) => value.type !== "object" || value.kind !== "Array");
  const lists = objectsIn(values).filter(({ kind }) =>
    ["Array", "Data", "Set", "Iterator"].includes(kind),
  );
  return union(kept, iterate(frame, lists, node));
}

function change({ frame, node, receiver }: Call): Values {
  mutate(frame, receiver, node);
  return PRIMITIVES;
}

function insert(call: Call): Values {
  write(call.frame, call.receiver, INDEX, argumentsFrom(call, 0), call.node);
  return NOTHING;
}

function next(call: Call): Values {
  const step = allocate(call.frame, call.node, "Object", "step");
  put(call.frame.world, step, ANY_KEY, union(elements(call), PRIMITIVES));
  return [step];
}

/** `test` and `exec` move the position of a regex that has the g or y flag. */
function advance({ frame, node, receiver }: Call): Values {
  const moving = receiver.filter((value) => value.type !== "object" || /[gy]/.test(value.flags));
  mutate(frame, moving, node);
  return PRIMITIVES;
}

/** String methods start a g regex from the beginning, but a y regex from where it last stopped. */
function search(call: Call): Values {
  const sticky = objectsIn(argument(call, 0)).filter(({ flags }) => flags.includes("y"));
  mutate(call.frame, sticky, call.args[0]?.node ?? call.node);
  return PRIMITIVES;
}

function replace(call: Call): Values {
  const { frame, node } = call;
  // The last argument of the callback can be the object of named groups.
  const args = [{ values: PRIMITIVES }];
  handedBack(
    call,
    invoke(argument(call, 1), { frame, node, receiver: [GLOBAL], args, rest: data(call) }),
  );
  return search(call);
}

/** Calls the callback of `map`, `forEach` and their kin, and returns what it returns. */
function visit(call: Call): Values {
  const { frame, node, receiver } = call;
  const items = elements(call);
  const isKeyed = objectsIn(receiver).some(({ kind }) => kind === "Map" || kind === "Set");
  const args = [items, isKeyed ? items : PRIMITIVES, receiver].map((values) => ({ values }));
  return invoke(argument(call, 0), { frame, node, receiver: receiverArgument(call, 1), args });
}

/** For callbacks whose result is at most tested for truth. */
function select(call: Call, result: Values): Values {
  visit(call);
  return result;
}

function handedBack({ frame, node }: Call, results: Values): Values {
  return escape(frame.world, results, node, "is returned to a built-in function");
}

function compare(call: Call): Values {
  const items = elements(call);
  callBack(call, argument(call, 0), [items, items]);
  return NOTHING;
}

function reduce(call: Call): Values {
  const { frame, node, receiver } = call;
  const items = elements(call);
  const totals = allocate(frame, node, "Object", "totals");
  put(
    frame.world,
    totals,
    INDEX,
    call.args.length > 1 ? argument(call, 1) : union(items, argument(call, 1)),
  );
  const soFar = frame.world.solver.read(totals.slot(INDEX));
  put(
    frame.world,
    totals,
    INDEX,
    callBack(call, argument(call, 0), [soFar, items, PRIMITIVES, receiver]),
  );
  return soFar;
}
