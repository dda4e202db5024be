// Calls: hands the arguments to the script's own functions, or to the models of the built-in ones.

import { callBuiltin } from "./builtin-functions.ts";
import { callInherited, callMethod } from "./builtin-methods.ts";
import { constructClass } from "./classes.ts";
import { INDEX } from "./constants.ts";
import type { Key } from "./constants.ts";
import { evaluate } from "./expressions.ts";
import { escape } from "./fields.ts";
import { collection, inherit, put, read, withHeirs } from "./heap.ts";
import { assign } from "./patterns.ts";
import { promiseOf } from "./promises.ts";
import type { Callable, Signature } from "./scopes.ts";
import { Cell } from "./solver.ts";
import { execute } from "./statements.ts";
import type { Node } from "./syntax.ts";
import { GLOBAL, NOTHING, PRIMITIVES, UNKNOWN, union, unionOf } from "./values.ts";
import type { HeapObject, Value, Values } from "./values.ts";
import { assignVariable, readVariable, variableAt } from "./variables.ts";
import { allocate, topLevelFrame } from "./world.ts";
import type { Frame, World } from "./world.ts";

export interface Argument {
  values: Values;
  /** Absent when a built-in supplies the argument. */
  node?: Node;
}

export interface Call {
  frame: Frame;
  node: Node;
  receiver: Values;
  args: Argument[];
  /** What any number of further arguments may be, as after a spread. */
  rest?: Values | undefined;
}

export const BOUND_TARGET = Symbol("bound target");
export const BOUND_RECEIVER = Symbol("bound receiver");
/** What an object's `toJSON` and the like return, which a replacer function can be handed. */
const CONVERTED = Symbol("converted");

export function argument({ args, rest }: Call, index: number): Values {
  return args[index]?.values ?? rest ?? NOTHING;
}

export function argumentsFrom({ args, rest }: Call, index: number): Values {
  return union(unionOf(args.slice(index).map(({ values }) => values)), rest ?? NOTHING);
}

/** The receiver that an argument stands for. Sloppy functions turn a missing one into the global object. */
export function receiverArgument(call: Call, index: number): Values {
  const type = call.args[index]?.node?.type;
  const values = argument(call, index);
  return type === "ThisExpression" || type === "ObjectExpression"
    ? values
    : union(values, [GLOBAL]);
}

/** The same call, with nothing partial left in it. */
export function withRealValues(call: Call, calleeName: string): Call {
  const real = (values: Values, use: string): Values =>
    escape(call.frame.world, values, call.node, use);
  const use = `is passed to ${calleeName}`;
  return {
    ...call,
    // Built-ins are strict: where a sloppy function sees the global object, they see undefined.
    receiver: real(call.receiver, use).filter((value) => value !== GLOBAL),
    args: call.args.map((given) => ({ ...given, values: real(given.values, use) })),
    rest: call.rest && real(call.rest, use),
  };
}

export function invoke(callees: Values, call: Call): Values {
  return unionOf(callees.map((callee) => invokeOne(callee, call)));
}

/** Calls the functions as a built-in would. */
export function callBack(
  { frame, node }: Call,
  callees: Values,
  args: Values[],
  receiver: Values = [GLOBAL],
): Values {
  const results = invoke(callees, {
    frame,
    node,
    receiver,
    args: args.map((values) => ({ values })),
  });
  return escape(frame.world, results, node, "is returned to a built-in function");
}

function invokeOne(callee: Value, call: Call): Values {
  const { world } = call.frame;
  if (callee === UNKNOWN) world.giveUp(call.node);
  if (callee.type !== "object") {
    // This throws, with a message that may depend on the value.
    escape(world, [callee], call.node, "is called");
    return NOTHING;
  }
  const { behaviour } = callee;
  // Load cannot see what records make, whatever a shared variable seems to hold.
  if (call.frame.atLoad && !callee.longLived && behaviour?.type === "closure") return NOTHING;
  switch (behaviour?.type) {
    case "closure":
      return enter(callee, behaviour.code, behaviour.sharedDepth, call);
    case "class":
      return constructClass(callee, behaviour, call);
    case "bound": {
      const receiver = world.solver.read(callee.slot(BOUND_RECEIVER));
      return invoke(world.solver.read(callee.slot(BOUND_TARGET)), { ...call, receiver });
    }
    case "builtin":
      return callBuiltin(behaviour.path, call);
    case "method":
      return callMethod(behaviour.name, call);
    case "inherited":
      return callInherited(call);
    case undefined:
      return NOTHING;
  }
}

export function construct(callees: Values, call: Call): Values {
  const { frame, node } = call;
  return unionOf(
    callees.map((callee) => {
      const type = callee.type === "object" ? callee.behaviour?.type : undefined;
      if (type === "bound") frame.world.giveUp(node);
      if (type !== "closure" && type !== "class") return invokeOne(callee, call);
      const instance = allocate(frame, node, "Object", "instance");
      inherit(frame, [instance], read(frame, [callee], "prototype", node), node);
      return union([instance], invokeOne(callee, { ...call, receiver: [instance] }));
    }),
  );
}

export function makeClosure(frame: Frame, code: Callable): HeapObject {
  const sharedDepth = Math.min(frame.sharedDepth, signatureOf(frame.world, code).depth - 1);
  return allocate(frame, code, "Function", "", { type: "closure", code, sharedDepth });
}

function signatureOf(world: World, code: Callable): Signature {
  return world.scopes.signatures.get(code) ?? world.giveUp(code);
}

function enter(closure: HeapObject, code: Callable, sharedDepth: number, call: Call): Values {
  const { world, atLoad } = call.frame;
  const frame = world.once(closure, atLoad ? "load frame" : "record frame", () =>
    start(code, {
      world,
      atLoad,
      sharedDepth: atLoad ? Infinity : sharedDepth,
      returns: new Cell(),
    }),
  );
  const signature = signatureOf(world, code);
  if (signature.receiver) {
    const receiver = escape(world, call.receiver, call.node, "has a method called on it");
    const seen = signature.strict ? receiver.filter((value) => value !== GLOBAL) : receiver;
    assignVariable(frame, signature.receiver, seen, code);
  }
  const parameters = "params" in code ? code.params : [];
  parameters.forEach((parameter, index) => {
    if (parameter.type !== "RestElement") return assign(frame, parameter, argument(call, index));
    assign(frame, parameter.argument, [
      collection(frame, parameter, "Array", argumentsFrom(call, index)),
    ]);
  });

  const [use] = signature.arguments?.reads ?? [];
  if (signature.arguments && use) {
    const list = allocate(frame, code, "Arguments");
    const named = parameters.filter(({ type }) => type === "Identifier");
    // In sloppy mode, the elements of `arguments` and the parameters are the same variables.
    const held = named.map((parameter) =>
      readVariable(frame, variableAt(frame, parameter), parameter),
    );
    const elements = unionOf([argumentsFrom(call, 0), ...held]);
    put(world, list, INDEX, escape(world, elements, use, "can be reached through `arguments`"));
    for (const parameter of named) assign(frame, parameter, read(frame, [list], INDEX, use));
    assignVariable(frame, signature.arguments, [list], use);
  }
  const results = world.solver.read(frame.returns);
  return "async" in code && code.async ? promiseOf(call, results) : results;
}

/** Each statement is a task of its own, so that a change reruns little. */
function start(code: Callable, frame: Frame): Frame {
  const { world } = frame;
  if ("generator" in code && code.generator) world.giveUp(code, "a generator function");
  const body =
    code.type === "PropertyDefinition"
      ? code.value
      : code.type === "StaticBlock"
        ? code
        : code.body;
  if (body?.type === "BlockStatement" || body?.type === "StaticBlock") {
    for (const statement of body.body) world.solver.spawn(() => execute(frame, statement));
  } else if (body) {
    world.solver.spawn(() => world.solver.add(frame.returns, evaluate(frame, body)));
  }
  return frame;
}

/** For accessors and methods like `toString`: assumes that the engine calls them at any time. */
export function callImplicitly(
  world: World,
  holder: HeapObject,
  key: Key,
  method: HeapObject,
  node: Node,
  isAccessor: boolean,
): void {
  const methods = world.once(holder, `implicit ${String(key)}`, () => new Set<HeapObject>());
  if (methods.has(method)) return;
  methods.add(method);
  for (const atLoad of holder.longLived ? [true, false] : [false]) {
    const frame = topLevelFrame(world, atLoad);
    world.solver.spawn(() => {
      const receiver = withHeirs(world, holder);
      const given = isAccessor ? read(frame, receiver, key, node) : PRIMITIVES;
      const results = callBack({ frame, node, receiver, args: [] }, [method], [given], receiver);
      put(world, holder, isAccessor ? key : CONVERTED, results);
    });
  }
}
