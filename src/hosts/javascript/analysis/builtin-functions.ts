// Models the built-in functions and constructors. One that is not listed ends the analysis.

import { testOwnKey } from "./builtin-methods.ts";
import { argument, argumentsFrom, callBack, receiverArgument, withRealValues } from "./calls.ts";
import type { Call } from "./calls.ts";
import { ANY_KEY, INDEX, constantText } from "./constants.ts";
import {
  collection,
  defineAccessor,
  inherit,
  iterate,
  put,
  reachableFrom,
  read,
  write,
} from "./heap.ts";
import { parse, stringify } from "./json.ts";
import { promiseOf } from "./promises.ts";
import { NOTHING, PRIMITIVE, PRIMITIVES, UNKNOWN, objectsIn, union } from "./values.ts";
import type { HeapObject, Kind, Values } from "./values.ts";
import { allocate } from "./world.ts";

type Model = (call: Call) => Values;

/** Each pattern must match a whole path. The models are given real values only. */
const MODELS: [paths: string, model: Model][] = [
  [
    String.raw`(Math|console|Number|String|Date)\.[\w*]+|Array\.isArray|RegExp\.escape`,
    () => PRIMITIVES,
  ],
  [
    "print|parseInt|parseFloat|isNaN|isFinite|(en|de)codeURI(Component)?|(un)?escape|atob|btoa",
    () => PRIMITIVES,
  ],
  [String.raw`BigInt(\.\w+)?|Symbol(\.\w+)?|Object\.is\w*`, () => PRIMITIVES],
  [
    "String|Number|Boolean",
    (call) => (call.node.type === "NewExpression" ? [make(call, "Data")] : PRIMITIVES),
  ],
  ["Date", (call) => [make(call, "Date"), PRIMITIVE]],
  ["RegExp", makeRegex],
  [String.raw`(Type|Range|Syntax|Reference|Eval|URI)?Error|Retry`, makeError],
  [String.raw`Error\.captureStackTrace`, restrict],
  [String.raw`Intl\.[A-Z]\w+`, (call) => [make(call, "Intl")]],
  [String.raw`(Big)?(Int|Uint|Float)\d+(Clamped)?Array|ArrayBuffer|DataView`, makeBinary],
  [
    String.raw`Buffer\.(from|alloc|concat)|Uint8Array\.(of|fromHex|fromBase64)|crypto\.randomBytes`,
    makeBinary,
  ],
  [
    String.raw`Buffer\.(byteLength|isBuffer)|URL\.canParse|crypto\.(randomUUID|timingSafeEqual)`,
    () => PRIMITIVES,
  ],
  [String.raw`Text(En|De)coder|crypto\.create(Hash|Hmac)`, (call) => [make(call, "Codec")]],
  [String.raw`URL(\.parse|SearchParams)?`, makeUrl],
  [String.raw`crypto\.getRandomValues`, restrict],
  [String.raw`crypto\.subtle\.(digest|sign)`, (call) => promiseOf(call, [make(call, "Binary")])],
  [String.raw`crypto\.subtle\.(importKey|verify)`, (call) => promiseOf(call, [make(call, "Data")])],
  [String.raw`Uint8Array\.from`, (call) => union(arrayFrom(call), [make(call, "Binary")])],
  ["structuredClone", clone],
  [String.raw`Array(\.of)?`, (call) => [listOf(call, "Array", argumentsFrom(call, 0))]],
  [String.raw`Array\.from`, arrayFrom],
  ["(Weak)?Set", (call) => [listOf(call, "Set", itemsOf(call))]],
  ["(Weak)?Map", (call) => [listOf(call, "Map", partsOfEntries(call))]],
  [
    "Object",
    (call) => union(argument(call, 0), [make(call, call.args.length > 0 ? "Data" : "Object")]),
  ],
  [String.raw`Object\.(keys|getOwnPropertyNames)`, (call) => [listOf(call, "Array", NOTHING)]],
  [String.raw`Object\.values`, (call) => [listOf(call, "Array", membersOf(call))]],
  [
    String.raw`Object\.entries`,
    (call) => [listOf(call, "Array", [listOf(call, "Array", membersOf(call), "entry")])],
  ],
  [String.raw`Object\.fromEntries`, fromEntries],
  [String.raw`Object\.(freeze|seal|preventExtensions)`, restrict],
  [String.raw`Object\.assign`, assignMembers],
  [String.raw`Object\.create`, create],
  [String.raw`Object\.defineProperty`, defineProperty],
  [String.raw`Object\.getPrototypeOf`, getPrototype],
];

export function callBuiltin(path: string, call: Call): Values {
  const { world } = call.frame;
  if (path === "JSON.parse") return parse(call);
  if (path === "JSON.stringify") return stringify(call);
  if (path === "Object.hasOwn")
    return testOwnKey({ ...call, receiver: argument(call, 0), args: call.args.slice(1) });
  const model = world.once(
    MODELS,
    path,
    () => MODELS.find(([paths]) => new RegExp(`^(?:${paths})$`).test(path))?.[1],
  );
  return model ? model(withRealValues(call, path)) : world.giveUp(call.node, `a call of ${path}`);
}

function make({ frame, node }: Call, kind: Kind): HeapObject {
  return allocate(frame, node, kind, "built-in");
}

function listOf({ frame, node }: Call, kind: Kind, elements: Values, role = ""): HeapObject {
  return collection(frame, node, kind, elements, role);
}

function itemsOf(call: Call): Values {
  return iterate(call.frame, argument(call, 0), call.node);
}

function membersOf(call: Call): Values {
  return read(call.frame, argument(call, 0), ANY_KEY, call.node);
}

function partsOfEntries(call: Call): Values {
  return read(call.frame, itemsOf(call), INDEX, call.node);
}

function makeRegex(call: Call): Values {
  const originals = objectsIn(argument(call, 0)).filter(({ kind }) => kind === "RegExp");
  const stated = constantText(call.frame.world.scopes, call.args[1]?.node);
  const mayHaveFlags = call.args.length > 1 || call.rest !== undefined || originals.length > 0;
  const flags = stated ?? (mayHaveFlags ? "gy" : "");
  // An object's flags never change, or the tasks that have looked at them would have to run again.
  const regex = allocate(call.frame, call.node, "RegExp", flags);
  regex.flags = flags;
  // Without `new`, RegExp can return its argument.
  return call.node.type === "NewExpression" ? [regex] : [regex, ...originals];
}

function makeError(call: Call): Values {
  const error = make(call, "Error");
  put(call.frame.world, error, "cause", read(call.frame, argument(call, 1), "cause", call.node));
  return [error];
}

/** A view shares its bytes with the buffer that it is given. */
function makeBinary(call: Call): Values {
  itemsOf(call);
  return [
    make(call, "Binary"),
    ...objectsIn(argument(call, 0)).filter(({ kind }) => kind === "Binary"),
  ];
}

function makeUrl(call: Call): Values {
  partsOfEntries(call);
  return [make(call, "Url")];
}

/** Gives one new object of each kind that the original holds, any of which may hold any other. */
function clone(call: Call): Values {
  const { frame, node } = call;
  const parts = reachableFrom(frame.world, argument(call, 0));
  const kinds = new Set(objectsIn(parts).map(({ kind }) => kind));
  const copies = [...kinds].map((kind) => allocate(frame, node, kind, "clone"));
  const values = union(copies, PRIMITIVES, parts.includes(UNKNOWN) ? [UNKNOWN] : NOTHING);
  for (const copy of copies) {
    if (copy.kind === "RegExp") copy.flags = "gy";
    put(frame.world, copy, ANY_KEY, values);
  }
  return values;
}

function arrayFrom(call: Call): Values {
  const items = itemsOf(call);
  const mapped = callBack(call, argument(call, 1), [items, PRIMITIVES], receiverArgument(call, 2));
  return [listOf(call, "Array", union(items, mapped))];
}

function fromEntries(call: Call): Values {
  const made = [make(call, "Object")];
  write(call.frame, made, ANY_KEY, partsOfEntries(call), call.node);
  return made;
}

function restrict(call: Call): Values {
  const targets = argument(call, 0);
  // Inheriting nothing changes the object, and ends the analysis if that is a built-in.
  inherit(call.frame, targets, NOTHING, call.node);
  return targets;
}

function assignMembers(call: Call): Values {
  inherit(call.frame, argument(call, 0), argumentsFrom(call, 1), call.node);
  return argument(call, 0);
}

function create(call: Call): Values {
  if (argumentsFrom(call, 1).length > 0)
    call.frame.world.giveUp(call.node, "Object.create with descriptors");
  const made = [make(call, "Object")];
  inherit(call.frame, made, argument(call, 0), call.node);
  return made;
}

function defineProperty(call: Call): Values {
  const { frame, node } = call;
  const targets = argument(call, 0);
  const key = constantText(frame.world.scopes, call.args[1]?.node) ?? ANY_KEY;
  const described = (name: string): Values => read(frame, argument(call, 2), name, node);
  write(frame, targets, key, described("value"), node);
  defineAccessor(frame, targets, key, union(described("get"), described("set")), node);
  return targets;
}

function getPrototype({ frame, node }: Call): Values {
  frame.world.needWhole(
    node,
    "Object.getPrototypeOf can lead to the prototypes of the record's objects",
  );
  return [UNKNOWN];
}
