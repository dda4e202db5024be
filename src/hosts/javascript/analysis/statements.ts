// Interprets statements. Every branch is taken and order does not matter.

import { makeClosure } from "./calls.ts";
import { defineClass } from "./classes.ts";
import { evaluate } from "./expressions.ts";
import { escape, escapeTokens } from "./fields.ts";
import { iterate, read } from "./heap.ts";
import { builtin } from "./natives.ts";
import { assign } from "./patterns.ts";
import { Cell } from "./solver.ts";
import { forEachChild, nameOf } from "./syntax.ts";
import type { Node, NodeOf } from "./syntax.ts";
import { PRIMITIVES, union } from "./values.ts";
import type { Value, Values } from "./values.ts";
import { assignVariable, readVariable, variableAt } from "./variables.ts";
import { allocate } from "./world.ts";
import type { Frame } from "./world.ts";

export function execute(frame: Frame, node: Node): void {
  const { world } = frame;
  switch (node.type) {
    case "EmptyStatement":
    case "DebuggerStatement":
    case "BreakStatement":
    case "ContinueStatement":
    case "ExportAllDeclaration":
    case "ExportNamedDeclaration":
      return;
    case "ImportDeclaration":
      return importBuiltins(frame, node);
    // The expressions directly inside these are discarded or tested for truth, which any value bears.
    case "ExpressionStatement":
    case "BlockStatement":
    case "IfStatement":
    case "WhileStatement":
    case "DoWhileStatement":
    case "ForStatement":
    case "TryStatement":
      return forEachChild(node, (child) => execute(frame, child));
    case "LabeledStatement":
      return execute(frame, node.body);
    case "VariableDeclaration":
      if (node.kind.endsWith("using")) world.giveUp(node);
      for (const { id, init } of node.declarations)
        if (init) assign(frame, id, evaluate(frame, init));
      return;
    case "FunctionDeclaration":
      return declareFunction(frame, node);
    case "ClassDeclaration":
      defineClass(frame, node);
      return;
    case "ReturnStatement":
      if (node.argument) world.solver.add(frame.returns, evaluate(frame, node.argument));
      return;
    case "ThrowStatement":
      return world.solver.add(
        thrown(frame),
        escape(world, evaluate(frame, node.argument), node, "is thrown"),
      );
    case "CatchClause":
      if (node.param) {
        assign(
          frame,
          node.param,
          union(world.solver.read(thrown(frame)), [allocate(frame, node, "Error")]),
        );
      }
      return execute(frame, node.body);
    case "SwitchStatement":
      escapeTokens(world, evaluate(frame, node.discriminant), node, "is compared");
      for (const { test, consequent } of node.cases) {
        if (test) escapeTokens(world, evaluate(frame, test), test, "is compared");
        for (const statement of consequent) execute(frame, statement);
      }
      return;
    case "ForInStatement":
      escape(world, evaluate(frame, node.right), node, "has its keys listed by for...in");
      return loop(frame, node, PRIMITIVES);
    case "ForOfStatement":
      return loop(frame, node, iterate(frame, evaluate(frame, node.right), node.right));
    case "WithStatement":
      return world.giveUp(node, "a `with` statement");
    default:
      evaluate(frame, node);
  }
}

function importBuiltins(frame: Frame, { source, specifiers }: NodeOf<"ImportDeclaration">): void {
  const module = [builtin(frame.world, nameOf(source).replace(/^node:/, ""))];
  for (const specifier of specifiers) {
    const name = specifier.type === "ImportSpecifier" ? nameOf(specifier.imported) : "default";
    assign(frame, specifier.local, read(frame, module, name, specifier));
  }
}

/** Any `catch` may see what any `throw` of the same phase throws. */
export function thrown({ world, atLoad }: Pick<Frame, "world" | "atLoad">): Cell<Value> {
  return world.once(
    world,
    atLoad ? "thrown at load" : "thrown for a record",
    () => new Cell<Value>(),
  );
}

function declareFunction(frame: Frame, node: NodeOf<"FunctionDeclaration">): void {
  if (!node.id) return;
  const variable = variableAt(frame, node.id);
  assignVariable(frame, variable, [makeClosure(frame, node)], node.id);
  const hoisted = frame.world.scopes.hoisted.get(node);
  if (hoisted) assignVariable(frame, hoisted, readVariable(frame, variable, node.id), node.id);
}

function loop(
  frame: Frame,
  { left, body }: NodeOf<"ForInStatement" | "ForOfStatement">,
  items: Values,
): void {
  if (left.type === "VariableDeclaration") {
    execute(frame, left);
    for (const { id } of left.declarations) assign(frame, id, items);
  } else {
    assign(frame, left, items);
  }
  execute(frame, body);
}
