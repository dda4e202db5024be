// Models JSON.parse and JSON.stringify, where partial objects begin and end.

import { argument, callBack, withRealValues } from "./calls.ts";
import type { Call } from "./calls.ts";
import { ANY_KEY } from "./constants.ts";
import { escape } from "./fields.ts";
import { put, reachableFrom, read } from "./heap.ts";
import { PRIMITIVE, PRIMITIVES, RESULT, TEXT, UNKNOWN, union } from "./values.ts";
import type { Value, Values } from "./values.ts";
import { allocate } from "./world.ts";

export function parse(call: Call): Values {
  const { frame, node, args, rest } = call;
  const { world } = frame;
  const data = allocate(frame, node, "Data", "parsed");
  const results = new Set<Value>();

  if (args.length !== 1 || rest) {
    const real = withRealValues(call, "JSON.parse");
    const parts = read(frame, [data], ANY_KEY, node);
    const revived = callBack(real, argument(real, 1), [PRIMITIVES, parts, [data]], [data]);
    put(world, data, ANY_KEY, revived);
    for (const value of [data, PRIMITIVE, ...revived]) results.add(value);
    if (args.length > 1) return [...results];
  }
  for (const text of argument(call, 0)) {
    if (text === TEXT) {
      results.add(world.root);
      continue;
    }
    results.add(data).add(PRIMITIVE);
    const [real] = escape(world, [text], node, "is passed to JSON.parse");
    // When the runtime passes the real text, it takes any equal string for the record.
    const mayEqualText = real === PRIMITIVE || real === UNKNOWN;
    if (mayEqualText && !frame.atLoad && world.usesText()) results.add(world.root);
  }
  if (results.has(world.root)) world.root.read = true;
  return [...results];
}

export function stringify(call: Call): Values {
  const { frame, node, args, rest } = call;
  const { world } = frame;
  if (args.length === 1 && !rest) {
    const values = argument(call, 0);
    const others = values.filter((value) => value !== world.root);
    escape(world, others, node, "is passed to JSON.stringify");
    if (others.length === values.length) return PRIMITIVES;
    return [RESULT, PRIMITIVE];
  }
  const real = withRealValues(call, "JSON.stringify with more than one argument");
  // A replacer is handed every part of the value, and of what it returns itself.
  const holder = allocate(frame, node, "Object", "holder");
  put(world, holder, "", argument(real, 0));
  const parts = union(reachableFrom(world, [holder]), PRIMITIVES);
  put(world, holder, "", callBack(real, argument(real, 1), [PRIMITIVES, parts], parts));
  return PRIMITIVES;
}
