// Reads and assigns variables. Each has one set of values for load and one for records.

import { escape } from "./fields.ts";
import { retain } from "./heap.ts";
import { nativeGlobal } from "./natives.ts";
import type { Variable } from "./scopes.ts";
import { Cell } from "./solver.ts";
import type { Node } from "./syntax.ts";
import { GLOBAL, union } from "./values.ts";
import type { Value, Values } from "./values.ts";
import type { Frame } from "./world.ts";

export function variableAt({ world }: Frame, node: Node): Variable {
  return world.scopes.variables.get(node) ?? world.giveUp(node);
}

function outlivesRecord(frame: Frame, variable: Variable): boolean {
  return variable.depth <= frame.sharedDepth;
}

function cellOf(frame: Frame, variable: Variable): Cell<Value> {
  return frame.world.once(
    variable,
    outlivesRecord(frame, variable) ? "load" : "record",
    () => new Cell<Value>(),
  );
}

export function readVariable(frame: Frame, variable: Variable, node: Node): Values {
  const { world } = frame;
  const values = world.solver.read(cellOf(frame, variable));
  const isGlobal = world.scopes.globals.get(variable.name) === variable;
  if (variable.name === "this" && (isGlobal || values.includes(GLOBAL))) {
    world.giveUp(node, "`this`, which may be the global object here");
  }
  if (!isGlobal) return values;
  if (variable.name === "super") world.giveUp(node);
  return union(values, nativeGlobal(world, variable, node));
}

export function assignVariable(frame: Frame, variable: Variable, values: Values, node: Node): void {
  const { world } = frame;
  const { name } = variable;
  if ((name === "JSON" || name === "Object") && world.scopes.globals.get(name) === variable) {
    world.needWhole(node, `${name} is replaced`);
  }
  if (frame.atLoad || !outlivesRecord(frame, variable))
    return world.solver.add(cellOf(frame, variable), values);

  const why = variable.kind === "implicit" ? "is not declared, so it is" : "is";
  world.keepState(node, `\`${name}\` ${why} kept between records and changed here`);
  const real = escape(world, values, node, `is stored in \`${name}\`, which outlives the call`);
  retain(world, real, node);
  world.solver.add(cellOf(frame, variable), real);
}
