// Models promises. A promise goes about together with all that it may settle to, so whatever is done
// with it counts as done with those too. With `Promise` and `then` beyond the analysis, every
// promise settles within the record, or the load, that made it.

import type { Call } from "./calls.ts";
import { thrown } from "./statements.ts";
import { union } from "./values.ts";
import type { Value, Values } from "./values.ts";
import { allocate } from "./world.ts";
import type { Frame } from "./world.ts";

export function promiseOf({ frame, node }: Call, results: Values): Values {
  return union(results, [allocate(frame, node, "Promise")]);
}

export function awaited(frame: Frame, values: Values): Values {
  const { world } = frame;
  // One that was rejected at load throws its error again at each record.
  if (values.some((value) => value.type === "object" && isPromise(value) && value.longLived))
    world.solver.add(thrown(frame), world.solver.read(thrown({ world, atLoad: true })));
  return values.filter((value) => !isPromise(value));
}

function isPromise(value: Value): boolean {
  return value.type === "object" && value.kind === "Promise";
}
