// Defines classes and constructs their instances.

import { callBack, invoke, makeClosure } from "./calls.ts";
import type { Call } from "./calls.ts";
import { keyOf } from "./constants.ts";
import { evaluate, evaluateKey } from "./expressions.ts";
import { defineAccessor, inherit, prototypeOf, put, read, write } from "./heap.ts";
import type { NodeOf } from "./syntax.ts";
import { NOTHING, PRIMITIVE, builtinPath, isScriptFunction } from "./values.ts";
import type { Behaviour, HeapObject, Values } from "./values.ts";
import { assignVariable, variableAt } from "./variables.ts";
import { allocate } from "./world.ts";
import type { Frame } from "./world.ts";

type ClassBehaviour = Extract<Behaviour, { type: "class" }>;

/** The class's own constructor or, when it has none, its parent. */
const CONSTRUCTOR = Symbol("constructor");

export function defineClass(
  frame: Frame,
  node: NodeOf<"ClassDeclaration" | "ClassExpression">,
): Values {
  const { world } = frame;
  const members = node.body.body;
  const constructor = members.find(
    (member) => member.type === "MethodDefinition" && member.kind === "constructor",
  );
  const fields: ClassBehaviour["fields"] = members
    .filter((member) => member.type === "PropertyDefinition")
    .filter((field) => !field.static)
    .map((field) => ({
      key: keyOf(world.scopes, field.key, field.computed),
      initialiser: makeClosure(frame, field),
    }));
  const made = allocate(frame, node, "Function", "", {
    type: "class",
    hasConstructor: Boolean(constructor),
    fields,
  });
  const prototype = prototypeOf(world, made);

  const parents = node.superClass
    ? evaluate(frame, node.superClass).filter((value) => value !== PRIMITIVE)
    : NOTHING;
  if (
    !parents.every(
      (parent) => isScriptFunction(parent) || /Error$|^Retry$/.test(builtinPath(parent) ?? ""),
    )
  ) {
    world.giveUp(node, "a class that extends a built-in");
  }
  inherit(frame, [made], parents.filter(isScriptFunction), node);
  inherit(frame, [prototype], read(frame, parents, "prototype", node), node);
  assignVariable(frame, variableAt(frame, node), parents, node);
  if (!constructor) put(world, made, CONSTRUCTOR, parents);

  const definition: Call = { frame, node, receiver: [made], args: [] };
  for (const member of members) {
    if (member.type === "StaticBlock") {
      invoke([makeClosure(frame, member)], definition);
      continue;
    }
    const key = evaluateKey(frame, member.key, member.computed);
    const holder = [member.static ? made : prototype];
    if (member.type === "PropertyDefinition") {
      if (member.static)
        write(frame, holder, key, invoke([makeClosure(frame, member)], definition), member);
      continue;
    }
    const method = [makeClosure(frame, member.value)];
    if (member.kind === "constructor") put(world, made, CONSTRUCTOR, method);
    else if (member.kind === "method") write(frame, holder, key, method, member);
    else defineAccessor(frame, holder, key, method, member);
  }
  if (node.id) assignVariable(frame, variableAt(frame, node.id), [made], node.id);
  return [made];
}

export function constructClass(
  made: HeapObject,
  { fields, hasConstructor }: ClassBehaviour,
  call: Call,
): Values {
  const { frame, node, receiver } = call;
  for (const { key, initialiser } of fields) {
    write(frame, receiver, key, callBack(call, [initialiser], [], receiver), node);
  }
  const constructors = frame.world.solver.read(made.slot(CONSTRUCTOR));
  return hasConstructor ? invoke(constructors, call) : callParent(constructors, call);
}

export function callParent(parents: Values, call: Call): Values {
  const { frame, node, receiver } = call;
  for (const parent of parents) {
    const results = invoke([parent], call).filter((value) => value !== PRIMITIVE);
    if (!isScriptFunction(parent)) inherit(frame, receiver, results, node);
    else if (results.length > 0)
      frame.world.giveUp(node, "a parent constructor that returns an object");
  }
  return NOTHING;
}
