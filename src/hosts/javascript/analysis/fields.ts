// Keeps the tree of the record's fields, and notes when a field or a token leaves the analysis's sight.

import type { Field } from "./plan.ts";
import type { Node } from "./syntax.ts";
import { FieldValue, PRIMITIVE, RESULT, TEXT } from "./values.ts";
import type { Value, Values } from "./values.ts";
import type { World } from "./world.ts";

export const MOST_FIELDS = 200;
export const TOO_MANY_FIELDS = `the code can reach more than ${String(MOST_FIELDS)} fields`;
/** Higher than the limit, since the fields below one that turns out to be whole are dropped. */
const MOST_FIELDS_TRACKED = 5 * MOST_FIELDS;
const DEEPEST_PATH = 16;

export type Access = "read" | "written" | "deleted";

/**
 * Makes the values real, and returns what they are from then on. `use` completes a sentence that
 * starts with "the record".
 */
export function escape(world: World, values: Values, node: Node, use: string): Values {
  if (!values.some(isTracked)) return values;
  return [...new Set(values.map((value) => escapeOne(world, value, node, use)))];
}

/** For uses that a partial object bears but a token does not, such as `typeof` and `===`. */
export function escapeTokens(world: World, values: Values, node: Node, use: string): void {
  for (const value of values) if (value.type !== "field") escapeOne(world, value, node, use);
}

function isTracked(value: Value): boolean {
  return value.type === "field" || value === TEXT || value === RESULT;
}

function escapeOne(world: World, value: Value, node: Node, use: string): Value {
  switch (value.type) {
    case "text":
      world.needText();
      return PRIMITIVE;
    case "result":
      world.needWhole(node, `the result of JSON.stringify ${use}`);
      return PRIMITIVE;
    case "field":
      value.whole = true;
      if (value === world.root) world.needWhole(node, `the record ${use}`);
      return world.record;
    default:
      return value;
  }
}

/** Notes an access to a member of a field, and returns the member. */
export function touch(
  world: World,
  parent: FieldValue,
  name: string,
  node: Node,
  access: Access,
): Value {
  if (parent.whole || world.whole) return world.record;
  // These change the order of keys or how the object is written.
  const isSpecial = access !== "read" && /^(?:\d+|toJSON)$/.test(name);
  if (isSpecial || !canBeInPartialObject(name)) {
    const verb = access === "read" ? "read" : "changed";
    return escapeOne(world, parent, node, `has its key ${JSON.stringify(name)} ${verb}`);
  }

  let child = parent.children.get(name);
  if (!child) {
    child = new FieldValue(parent, node);
    child.whole = isRunaway(parent, node);
    parent.children.set(name, child);
    if (++world.fieldCount > MOST_FIELDS_TRACKED) world.needWhole(node, TOO_MANY_FIELDS);
  }
  child[access] = true;
  return child;
}

/**
 * The runtime marks partial objects with "\0" and builds them by assignment, which for `__proto__`
 * sets the prototype. UTF-8 cannot spell a lone surrogate.
 */
function canBeInPartialObject(name: string): boolean {
  return name !== "\0" && name !== "__proto__" && name.isWellFormed();
}

/** An expression that is applied to its own result, like `x = x.next`, would make paths without end. */
function isRunaway(parent: FieldValue, node: Node): boolean {
  let depth = 0;
  for (let field: FieldValue | undefined = parent; field; field = field.parent) {
    if (field.origin === node || ++depth >= DEEPEST_PATH) return true;
  }
  return false;
}

export function describeField(
  name: string,
  { read, written, deleted, whole, children }: FieldValue,
): Field {
  const described = whole
    ? []
    : [...children].map(([childName, child]) => describeField(childName, child));
  return { name, read: read || whole, written, deleted, whole, children: described };
}

/** The fields that the plan lists below this one. */
export function descendants(field: FieldValue): FieldValue[] {
  return field.whole
    ? []
    : [...field.children.values()].flatMap((child) => [child, ...descendants(child)]);
}
