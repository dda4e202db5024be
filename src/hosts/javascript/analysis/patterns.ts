// Assigns values to a variable, a member or a destructuring pattern.

import { evaluate, evaluateKey } from "./expressions.ts";
import { escape } from "./fields.ts";
import { collection, inherit, iterate, read, write } from "./heap.ts";
import type { Node } from "./syntax.ts";
import { union } from "./values.ts";
import type { Values } from "./values.ts";
import { assignVariable, variableAt } from "./variables.ts";
import { allocate } from "./world.ts";
import type { Frame } from "./world.ts";

export function assign(frame: Frame, target: Node, values: Values): void {
  switch (target.type) {
    case "Identifier":
      return assignVariable(frame, variableAt(frame, target), values, target);
    case "MemberExpression": {
      const owners = evaluate(frame, target.object);
      return write(
        frame,
        owners,
        evaluateKey(frame, target.property, target.computed),
        values,
        target,
      );
    }
    case "AssignmentPattern":
      return assign(frame, target.left, union(values, evaluate(frame, target.right)));
    case "ObjectPattern":
      for (const part of target.properties) {
        if (part.type === "Property") {
          assign(
            frame,
            part.value,
            read(frame, values, evaluateKey(frame, part.key, part.computed), part),
          );
        } else {
          const copy = allocate(frame, part, "Object");
          inherit(
            frame,
            [copy],
            escape(frame.world, values, part, "has its other keys collected by `...`"),
            part,
          );
          assign(frame, part.argument, [copy]);
        }
      }
      return;
    case "ArrayPattern": {
      const elements = iterate(frame, values, target);
      for (const part of target.elements) {
        if (part?.type === "RestElement")
          assign(frame, part.argument, [collection(frame, part, "Array", elements)]);
        else if (part) assign(frame, part, elements);
      }
      return;
    }
    default:
      frame.world.giveUp(target);
  }
}
