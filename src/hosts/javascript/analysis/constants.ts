// What the syntax alone says about the value of an expression.

import { isUndeclared } from "./scopes.ts";
import type { Scopes, Variable } from "./scopes.ts";
import type { Node } from "./syntax.ts";

/** A key that is some number. */
export const INDEX = Symbol("index");
/** A key that can be anything. */
export const ANY_KEY = Symbol("any key");
export type Key = string | typeof INDEX | typeof ANY_KEY;

const NUMERIC_OPERATORS = new Set(["-", "*", "/", "%", "**", "&", "|", "^", "<<", ">>", ">>>"]);
const LONGEST_ALIAS_CHAIN = 8;

/** The string that the expression always is, or that it is as a key if it is a number. */
export function constantText(
  scopes: Scopes,
  node: Node | null | undefined,
  aliases = 0,
): string | undefined {
  switch (node?.type) {
    case "Literal":
      return typeof node.value === "string" || typeof node.value === "number"
        ? String(node.value)
        : undefined;
    case "TemplateLiteral":
      return node.expressions.length === 0
        ? (node.quasis[0]?.value.cooked ?? undefined)
        : undefined;
    case "Identifier": {
      const variable = scopes.variables.get(node);
      if (!variable?.initialised || variable.writes.length !== 1 || aliases > LONGEST_ALIAS_CHAIN)
        return undefined;
      // An alias that is a `var` may have been copied before its source was set.
      const source = variable.writes[0];
      if (source?.type === "Identifier" && scopes.variables.get(source)?.kind !== "lexical")
        return undefined;
      return constantText(scopes, source, aliases + 1);
    }
    default:
      return undefined;
  }
}

export function keyOf(scopes: Scopes, node: Node, computed: boolean): Key {
  if (node.type === "PrivateIdentifier") return `#${node.name}`;
  if (!computed && node.type === "Identifier") return node.name;
  return constantText(scopes, node) ?? (isNumber(scopes, node, new Set()) ? INDEX : ANY_KEY);
}

export function isNullish(scopes: Scopes, node: Node): boolean {
  if (node.type === "Literal") return node.raw === "null";
  if (node.type === "UnaryExpression") return node.operator === "void";
  return (
    node.type === "Identifier" &&
    node.name === "undefined" &&
    isUndeclared(scopes.variables.get(node))
  );
}

/** Tells `list[i]` from `list[method]`. `assumed` holds the variables already being checked. */
function isNumber(scopes: Scopes, node: Node | null, assumed: Set<Variable>): boolean {
  switch (node?.type) {
    case "Literal":
      return typeof node.value === "number";
    case "UpdateExpression":
      return true;
    case "BinaryExpression":
      if (node.operator !== "+") return NUMERIC_OPERATORS.has(node.operator);
      return isNumber(scopes, node.left, assumed) && isNumber(scopes, node.right, assumed);
    case "AssignmentExpression":
      if (node.operator !== "+=") return NUMERIC_OPERATORS.has(node.operator.slice(0, -1));
      return isNumber(scopes, node.left, assumed) && isNumber(scopes, node.right, assumed);
    case "Identifier": {
      const variable = scopes.variables.get(node);
      if (!variable || variable.writes.length === 0) return false;
      if (assumed.has(variable)) return true;
      assumed.add(variable);
      return variable.writes.every((write) => isNumber(scopes, write, assumed));
    }
    default:
      return false;
  }
}
