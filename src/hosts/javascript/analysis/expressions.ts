// Interprets expressions. Syntax that is not handled here ends the analysis.

import { construct, invoke, makeClosure } from "./calls.ts";
import type { Argument, Call } from "./calls.ts";
import { callParent, defineClass } from "./classes.ts";
import { INDEX, constantText, isNullish, keyOf } from "./constants.ts";
import type { Key } from "./constants.ts";
import { escape, escapeTokens, touch } from "./fields.ts";
import { defineAccessor, inherit, iterate, put, read, remove, write } from "./heap.ts";
import { assign } from "./patterns.ts";
import { awaited } from "./promises.ts";
import { withoutChain } from "./syntax.ts";
import type { Node, NodeOf } from "./syntax.ts";
import { GLOBAL, NOTHING, PRIMITIVES, UNKNOWN, union, unionOf } from "./values.ts";
import type { Value, Values } from "./values.ts";
import { assignVariable, readVariable, variableAt } from "./variables.ts";
import { allocate } from "./world.ts";
import type { Frame } from "./world.ts";

export function evaluate(frame: Frame, node: Node): Values {
  switch (node.type) {
    case "Literal": {
      if (!node.regex) return node.raw === "null" ? NOTHING : PRIMITIVES;
      const regex = allocate(frame, node, "RegExp");
      regex.flags = node.regex.flags;
      return [regex];
    }
    case "Identifier":
    case "ThisExpression":
      return readVariable(frame, variableAt(frame, node), node);
    case "Super": {
      const parents = readVariable(frame, variableAt(frame, node), node);
      return union(parents, read(frame, parents, "prototype", node));
    }
    case "MetaProperty":
      return [UNKNOWN];
    case "TemplateLiteral":
      for (const part of node.expressions) convert(frame, part, "is put in a template string");
      return PRIMITIVES;
    case "ArrayExpression":
    case "ObjectExpression":
      return evaluateLiteral(frame, node, node, 0);
    case "FunctionExpression":
    case "ArrowFunctionExpression": {
      const closure = [makeClosure(frame, node)];
      if (node.id) assign(frame, node.id, closure);
      return closure;
    }
    case "ClassExpression":
      return defineClass(frame, node);
    case "MemberExpression":
      return read(
        frame,
        evaluate(frame, node.object),
        evaluateKey(frame, node.property, node.computed),
        node,
      );
    case "ChainExpression":
      return evaluate(frame, node.expression);
    case "AwaitExpression":
      return awaited(frame, evaluate(frame, node.argument));
    case "SequenceExpression":
      return node.expressions.map((part) => evaluate(frame, part)).pop() ?? NOTHING;
    case "LogicalExpression":
      return evaluateLogical(frame, node);
    case "ConditionalExpression":
      evaluate(frame, node.test);
      return union(evaluate(frame, node.consequent), evaluate(frame, node.alternate));
    case "UnaryExpression":
      return evaluateUnary(frame, node);
    case "BinaryExpression":
      evaluateBinary(frame, node);
      return PRIMITIVES;
    case "UpdateExpression":
      convert(frame, node.argument, `is an operand of ${node.operator}`);
      frame.world.counters.add(node.argument);
      assign(frame, node.argument, PRIMITIVES);
      return PRIMITIVES;
    case "AssignmentExpression":
      return evaluateAssignment(frame, node);
    case "CallExpression":
      return evaluateCall(frame, node.callee, callOf(frame, node, node.arguments));
    case "NewExpression":
      return construct(evaluate(frame, node.callee), callOf(frame, node, node.arguments));
    case "TaggedTemplateExpression": {
      const call = callOf(frame, node, node.quasi.expressions);
      call.args.unshift({ values: [allocate(frame, node, "Data", "strings")] });
      return evaluateCall(frame, node.tag, call);
    }
    default:
      return frame.world.giveUp(node);
  }
}

export function evaluateKey(frame: Frame, node: Node, computed: boolean): Key {
  if (computed) convert(frame, node, "is used as a key");
  return keyOf(frame.world.scopes, node, computed);
}

/** Evaluates an expression whose real value is needed. */
function convert(frame: Frame, node: Node, use: string): Values {
  return escape(frame.world, evaluate(frame, node), node, use);
}

/** The literals at one depth of a table share an abstract object, which keeps big tables cheap. */
function evaluateLiteral(frame: Frame, node: Node, table: Node, depth: number): Values {
  if (node.type !== "ArrayExpression" && node.type !== "ObjectExpression")
    return evaluate(frame, node);
  const kind = node.type === "ArrayExpression" ? "Array" : "Object";
  const holder = allocate(frame, table, kind, String(depth));
  const made = [holder];
  const inner = (child: Node): Values => evaluateLiteral(frame, child, table, depth + 1);
  if (node.type === "ArrayExpression") {
    for (const part of node.elements) {
      // An array is always taken to hold primitives.
      if (!part || (part.type === "Literal" && !part.regex)) continue;
      const values =
        part.type === "SpreadElement" ? iterate(frame, inner(part.argument), part) : inner(part);
      write(frame, made, INDEX, values, part);
    }
    return made;
  }
  for (const part of node.properties) {
    if (part.type === "SpreadElement") {
      inherit(frame, made, convert(frame, part.argument, "is copied by `...`"), part);
      continue;
    }
    const key = evaluateKey(frame, part.key, part.computed);
    const values = inner(part.value);
    if (part.kind !== "init") defineAccessor(frame, made, key, values, part);
    else if (isData(part.value) && key !== "__proto__") put(frame.world, holder, key, values);
    else write(frame, made, key, values, part);
  }
  return made;
}

/** Neither a function nor a part of the record, so storing it needs none of the checks of a write. */
function isData({ type }: Node): boolean {
  return type === "Literal" || type === "ArrayExpression" || type === "ObjectExpression";
}

function evaluateLogical(
  frame: Frame,
  { operator, left, right }: NodeOf<"LogicalExpression">,
): Values {
  const first = evaluate(frame, left);
  if (operator !== "&&") return union(first, evaluate(frame, right));
  // `&&` gives its left side only when that is falsy, so never a partial object or a token. A falsy field
  // is real already, and stands as a part of the record because it cannot equal the text.
  const falsy = first.map((value) => {
    if (value.type === "field" || value === frame.world.record) return [frame.world.record];
    return value.type === "object" && value.kind !== "Data" ? NOTHING : PRIMITIVES;
  });
  return union(unionOf(falsy), evaluate(frame, right));
}

function evaluateUnary(frame: Frame, { operator, argument }: NodeOf<"UnaryExpression">): Values {
  const operand = withoutChain(argument);
  if (operator === "delete" && operand.type === "MemberExpression") {
    remove(
      frame,
      evaluate(frame, operand.object),
      evaluateKey(frame, operand.property, operand.computed),
      operand,
    );
  } else if (operator === "delete" && operand.type === "Identifier") {
    assignVariable(frame, variableAt(frame, operand), NOTHING, operand);
  } else if (operator === "typeof") {
    escapeTokens(frame.world, evaluate(frame, operand), operand, "is an operand of typeof");
  } else if (operator === "!" || operator === "void") {
    evaluate(frame, operand);
  } else {
    convert(frame, operand, `is an operand of ${operator}`);
  }
  return operator === "void" ? NOTHING : PRIMITIVES;
}

function evaluateBinary(frame: Frame, node: NodeOf<"BinaryExpression">): void {
  const { world } = frame;
  const { operator, left, right } = node;
  if (operator === "in") {
    const key = evaluateKey(frame, left, left.type !== "PrivateIdentifier");
    for (const owner of evaluate(frame, right)) {
      if (owner.type === "field" && typeof key === "string") touch(world, owner, key, node, "read");
      else escape(world, [owner], node, "is searched for a computed key");
    }
    return;
  }
  const isEquality = /^[=!]==?$/.test(operator);
  const testsNullish =
    isEquality && (isNullish(world.scopes, left) || isNullish(world.scopes, right));
  for (const side of [left, right]) {
    const values = evaluate(frame, side);
    if (testsNullish) continue;
    if (isEquality && operator.length === 3) escapeTokens(world, values, node, "is compared");
    else escape(world, values, node, `is an operand of ${operator}`);
  }
}

function evaluateAssignment(
  frame: Frame,
  { operator, left, right }: NodeOf<"AssignmentExpression">,
): Values {
  if (operator === "=" || operator === "||=" || operator === "&&=" || operator === "??=") {
    const before = operator === "=" ? NOTHING : evaluate(frame, left);
    const values = evaluate(frame, right);
    assign(frame, left, values);
    return union(before, values);
  }
  for (const side of [left, right]) convert(frame, side, `is an operand of ${operator}`);
  assign(frame, left, PRIMITIVES);
  return PRIMITIVES;
}

function callOf(frame: Frame, node: Node, given: Node[]): Call {
  const args: Argument[] = [];
  let rest: Values | undefined;
  for (const part of given) {
    if (part.type === "SpreadElement") {
      rest = union(rest ?? NOTHING, iterate(frame, evaluate(frame, part.argument), part));
    } else if (rest) {
      rest = union(rest, convert(frame, part, "is passed after a spread"));
    } else {
      args.push({ values: evaluate(frame, part), node: part });
    }
  }
  return { frame, node, receiver: [GLOBAL], args, rest };
}

function evaluateCall(frame: Frame, target: Node, call: Call): Values {
  const { world } = frame;
  const callee = withoutChain(target);
  if (callee.type === "Super") {
    return callParent(readVariable(frame, variableAt(frame, callee), callee), {
      ...call,
      receiver: thisAt(frame, callee),
    });
  }
  if (callee.type !== "MemberExpression") return invoke(evaluate(frame, callee), call);

  const owners = evaluate(frame, callee.object);
  const key = evaluateKey(frame, callee.property, callee.computed);
  if (callee.object.type === "Super") {
    return invoke(read(frame, owners, key, callee), {
      ...call,
      receiver: thisAt(frame, callee.object),
    });
  }
  const testsOneKey =
    key === "hasOwnProperty" && constantText(world.scopes, call.args[0]?.node) !== undefined;
  // Each method is called once, on only those receivers that have it.
  const receivers = new Map<Value, Value[]>();
  for (const owner of testsOneKey
    ? owners
    : escape(world, owners, callee, "has a method called on it")) {
    for (const method of read(frame, [owner], key, callee)) {
      // Data that shadows the method cannot be called; that it is there is all that matters.
      if (method.type === "field") continue;
      const known = receivers.get(method);
      if (known) known.push(owner);
      else receivers.set(method, [owner]);
    }
  }
  return unionOf(
    [...receivers].map(([method, receiver]) => invoke([method], { ...call, receiver })),
  );
}

function thisAt(frame: Frame, node: NodeOf<"Super">): Values {
  return readVariable(
    frame,
    frame.world.scopes.receivers.get(node) ?? frame.world.giveUp(node),
    node,
  );
}
