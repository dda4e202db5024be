// Interprets the scripts' top level, then a call of the entry, as the runtime would.

import { invoke } from "./calls.ts";
import { ANY_KEY } from "./constants.ts";
import { MOST_FIELDS, TOO_MANY_FIELDS, descendants, escape } from "./fields.ts";
import { put } from "./heap.ts";
import { builtin } from "./natives.ts";
import { execute } from "./statements.ts";
import { GLOBAL, HeapObject, PRIMITIVES, TEXT, isScriptFunction } from "./values.ts";
import { readVariable } from "./variables.ts";
import { topLevelFrame } from "./world.ts";
import type { World } from "./world.ts";

/** Leaves its conclusions in `world`, or throws when there can be none. */
export function interpret(world: World, entry: string): void {
  const { solver } = world;
  const load = topLevelFrame(world, true);
  for (const { body } of world.sources.programs) {
    for (const statement of body) solver.spawn(() => execute(load, statement));
  }
  solver.run();

  const frame = topLevelFrame(world, false);
  const variable = world.scopes.globals.get(world.scopes.exports.get(entry) ?? entry);
  const node = variable?.writes[0] ?? world.sources.programs[0];
  if (!node) return;
  if (!variable || !readVariable(frame, variable, node).some(isScriptFunction)) {
    return world.giveUp(node, `how \`${entry}\` is defined`);
  }
  const { isModule } = world.sources;
  world.root.read = isModule;
  const args = [{ values: [isModule ? world.root : TEXT] }, { values: [makeContext(world)] }];
  solver.spawn(() => {
    const results = invoke(readVariable(frame, variable, node), {
      frame,
      node,
      receiver: [GLOBAL],
      args,
    });
    // The runtime knows what to do with the text, the root and its result token.
    const parts = results.filter((value) => value.type === "field" && value !== world.root);
    escape(world, parts, node, "is returned");
  });
  solver.run();

  const excess = descendants(world.root)[MOST_FIELDS];
  if (excess) world.needWhole(excess.origin ?? node, TOO_MANY_FIELDS);
}

/** It is frozen, so it cannot carry state although every record sees the same one. */
function makeContext(world: World): HeapObject {
  const properties = new HeapObject("Object", false);
  put(world, properties, ANY_KEY, PRIMITIVES);
  const context = new HeapObject("Object", false);
  put(world, context, "properties", [properties]);
  put(world, context, "secrets", [properties]);
  put(world, context, "log", [builtin(world, "console.log")]);
  return context;
}
