// Resolves every name to its variable, for scripts that share one global scope or for one bundled
// module, whose top level counts as global.

import { forEachChild, isFunction, nameOf } from "./syntax.ts";
import type { Node, NodeOf } from "./syntax.ts";

export interface Variable {
  name: string;
  /** How many functions enclose it: 0 for a global. */
  depth: number;
  /** "implicit" is a global that no script declares. */
  kind: "var" | "lexical" | "function" | "parameter" | "implicit";
  /** What each assignment gives it; null where no single expression says. */
  writes: (Node | null)[];
  reads: Node[];
  /** Whether it is sure to have been assigned by the time a record's code can read it. */
  initialised: boolean;
}

/** Code that runs when called. Class fields and static blocks are functions in all but syntax. */
export type Callable = NodeOf<
  | "FunctionDeclaration"
  | "FunctionExpression"
  | "ArrowFunctionExpression"
  | "PropertyDefinition"
  | "StaticBlock"
>;

export interface Signature {
  depth: number;
  strict: boolean;
  /** Arrow functions have neither of these. */
  receiver: Variable | undefined;
  arguments: Variable | undefined;
}

interface Scope {
  parent: Scope | undefined;
  variables: Map<string, Variable>;
  depth: number;
  strict: boolean;
  holdsVars: boolean;
}

interface Reference {
  node: Node;
  name: string;
  scope: Scope;
  /** As in `Variable.writes`; undefined for a read. */
  written: Node | null | undefined;
}

export class Scopes {
  readonly globals = new Map<string, Variable>();
  /** The module's own name for each of its exports. */
  readonly exports = new Map<string, string>();
  /** For identifiers, `this` and `super`; a class maps to the variable that is its `super`. */
  readonly variables = new Map<Node, Variable>();
  /** The `this` that each `super` implies. */
  readonly receivers = new Map<Node, Variable>();
  readonly signatures = new Map<Node, Signature>();
  /** The `var` that sloppy mode adds for a function declared in a block. */
  readonly hoisted = new Map<Node, Variable>();
  /** In source order, reachable or not, for the checks that look at syntax alone. */
  readonly members: NodeOf<"MemberExpression">[] = [];
  readonly calls: NodeOf<"CallExpression" | "NewExpression">[] = [];
  readonly assignments: NodeOf<"AssignmentExpression">[] = [];
  readonly typeofOperands = new Set<Node>();
  usesPromises = false;

  readonly #references: Reference[] = [];
  readonly #blockFunctions: { node: Node; name: string; block: Scope }[] = [];
  readonly #topLevel = new Set<Node>();

  constructor(programs: NodeOf<"Program">[]) {
    for (const { body, sourceType } of programs) {
      const scope = {
        parent: undefined,
        variables: this.globals,
        depth: 0,
        strict: sourceType === "module" || saysStrict(body),
        holdsVars: true,
      };
      for (const statement of body) {
        this.#topLevel.add(statement);
        this.#visit(statement, scope);
      }
    }
    for (const { node, name, block } of this.#blockFunctions) this.#hoist(node, name, block);
    for (const reference of this.#references) this.#resolve(reference);
  }

  #visit(node: Node, scope: Scope): void {
    this.usesPromises ||= node.type === "AwaitExpression" || (isFunction(node) && node.async);
    switch (node.type) {
      case "Literal":
      case "BreakStatement":
      case "ContinueStatement":
      case "MetaProperty":
        return;
      case "Identifier":
        return this.#refer(node, node.name, scope);
      case "ThisExpression":
        return this.#refer(node, "this", scope);
      case "Super":
        return this.#refer(node, "super", scope);
      case "ImportDeclaration":
        for (const { local } of node.specifiers)
          this.#visitTarget(local, scope, null, (name) => declare(scope, name, "lexical"));
        return;
      case "ExportNamedDeclaration":
        for (const { exported, local } of node.specifiers)
          this.exports.set(nameOf(exported), nameOf(local));
        return;
      case "LabeledStatement":
        return this.#visit(node.body, scope);
      case "MemberExpression":
        this.members.push(node);
        this.#visit(node.object, scope);
        if (node.computed) this.#visit(node.property, scope);
        return;
      case "Property":
      case "MethodDefinition":
        if (node.computed) this.#visit(node.key, scope);
        return this.#visit(node.value, scope);
      case "PropertyDefinition":
        if (node.computed) this.#visit(node.key, scope);
        return this.#visitCallable(node, [], node.value ? [node.value] : [], scope);
      case "StaticBlock":
        return this.#visitCallable(node, [], node.body, scope);
      case "FunctionDeclaration":
      case "FunctionExpression":
      case "ArrowFunctionExpression":
        return this.#visitFunction(node, scope);
      case "ClassDeclaration":
      case "ClassExpression":
        return this.#visitClass(node, scope);
      case "VariableDeclaration":
        return this.#visitDeclaration(node, scope, false);
      case "AssignmentExpression":
        this.assignments.push(node);
        this.#visitTarget(node.left, scope, node.operator === "=" ? node.right : node);
        return this.#visit(node.right, scope);
      case "UpdateExpression":
        return this.#visitTarget(node.argument, scope, node);
      case "ForInStatement":
      case "ForOfStatement": {
        const loop = blockIn(scope);
        if (node.left.type === "VariableDeclaration") this.#visitDeclaration(node.left, loop, true);
        else this.#visitTarget(node.left, loop, null);
        this.#visit(node.right, loop);
        return this.#visit(node.body, loop);
      }
      case "SwitchStatement": {
        this.#visit(node.discriminant, scope);
        const block = blockIn(scope);
        for (const branch of node.cases) this.#visit(branch, block);
        return;
      }
      case "CatchClause": {
        const block = blockIn(scope);
        if (node.param)
          this.#visitTarget(node.param, block, null, (name) => declare(block, name, "parameter"));
        return this.#visit(node.body, block);
      }
      case "BlockStatement":
      case "ForStatement":
        return this.#visitChildren(node, blockIn(scope));
      case "CallExpression":
      case "NewExpression":
        this.calls.push(node);
        return this.#visitChildren(node, scope);
      case "UnaryExpression":
        if (node.operator === "typeof") this.typeofOperands.add(node.argument);
        return this.#visit(node.argument, scope);
      default:
        return this.#visitChildren(node, scope);
    }
  }

  #visitChildren(node: Node, scope: Scope): void {
    forEachChild(node, (child) => this.#visit(child, scope));
  }

  #visitDeclaration(node: NodeOf<"VariableDeclaration">, scope: Scope, isLoopHead: boolean): void {
    const introduce = (name: string): void => {
      const variable =
        node.kind === "var" ? declareVar(scope, name) : declare(scope, name, "lexical");
      if (node.kind !== "var" || this.#topLevel.has(node)) variable.initialised = true;
    };
    for (const { id, init } of node.declarations) {
      if (id.type === "Identifier" && !init && !isLoopHead) {
        if (node.kind === "var") declareVar(scope, id.name);
        else declare(scope, id.name, "lexical");
        continue;
      }
      this.#visitTarget(id, scope, isLoopHead ? null : (init ?? null), introduce);
      if (init) this.#visit(init, scope);
    }
  }

  #visitTarget(
    node: Node,
    scope: Scope,
    value: Node | null,
    introduce?: (name: string) => void,
  ): void {
    switch (node.type) {
      case "Identifier":
        introduce?.(node.name);
        return this.#refer(node, node.name, scope, value);
      case "ObjectPattern":
        for (const part of node.properties) {
          if (part.type === "Property" && part.computed) this.#visit(part.key, scope);
          this.#visitTarget(part.type === "Property" ? part.value : part, scope, null, introduce);
        }
        return;
      case "ArrayPattern":
        for (const element of node.elements)
          if (element) this.#visitTarget(element, scope, null, introduce);
        return;
      case "RestElement":
        return this.#visitTarget(node.argument, scope, null, introduce);
      case "AssignmentPattern":
        this.#visitTarget(node.left, scope, null, introduce);
        return this.#visit(node.right, scope);
      default:
        return this.#visit(node, scope);
    }
  }

  #visitFunction(node: Extract<Callable, { params: unknown }>, outer: Scope): void {
    const scope = node.type === "FunctionExpression" && node.id ? blockIn(outer) : outer;
    if (node.id) {
      const { name } = node.id;
      declare(scope, name, "function").kind = "function";
      this.#refer(node.id, name, scope, node);
      if (node.type === "FunctionDeclaration" && !scope.holdsVars && !scope.strict) {
        this.#blockFunctions.push({ node, name, block: scope });
      }
    }
    this.#visitCallable(
      node,
      node.params,
      node.body.type === "BlockStatement" ? node.body.body : [node.body],
      scope,
    );
  }

  #visitCallable(node: Callable, parameters: Node[], body: Node[], outer: Scope): void {
    // Defaults of parameters cannot see the body's variables, so the two have separate scopes.
    const head = {
      ...blockIn(outer),
      depth: outer.depth + 1,
      strict: outer.strict || saysStrict(body),
    };
    const isArrow = node.type === "ArrowFunctionExpression";
    this.signatures.set(node, {
      depth: head.depth,
      strict: head.strict,
      receiver: isArrow ? undefined : declare(head, "this", "parameter"),
      arguments: isArrow ? undefined : declare(head, "arguments", "parameter"),
    });
    for (const parameter of parameters) {
      this.#visitTarget(parameter, head, null, (name) => declare(head, name, "parameter"));
    }
    const inner = { ...blockIn(head), holdsVars: true };
    for (const statement of body) this.#visit(statement, inner);
  }

  #visitClass(node: NodeOf<"ClassDeclaration" | "ClassExpression">, outer: Scope): void {
    const inner = { ...blockIn(outer), strict: true };
    if (node.id) {
      const home = node.type === "ClassDeclaration" ? outer : inner;
      this.#visitTarget(node.id, home, node, (name) => declare(home, name, "lexical"));
    }
    if (node.superClass) this.#visit(node.superClass, inner);
    this.variables.set(node, declare(inner, "super", "lexical"));
    this.#visit(node.body, inner);
  }

  #hoist(node: Node, name: string, block: Scope): void {
    for (let scope = block.parent; scope; scope = scope.parent) {
      if (scope.variables.get(name)?.kind === "lexical") return;
      if (scope.holdsVars) break;
    }
    const variable = declareVar(block, name);
    variable.writes.push(node);
    this.hoisted.set(node, variable);
  }

  #refer(node: Node, name: string, scope: Scope, written?: Node | null): void {
    this.#references.push({ node, name, scope, written });
  }

  #resolve({ node, name, scope, written }: Reference): void {
    const variable = lookUp(scope, name);
    if (node.type === "Super") this.receivers.set(node, lookUp(scope, "this"));
    if (written === undefined) variable.reads.push(node);
    else variable.writes.push(written);
    this.variables.set(node, variable);
  }
}

/** Whether the name can only mean something that the runtime provides. */
export function isUndeclared(variable: Variable | undefined): variable is Variable {
  return variable?.kind === "implicit" && variable.writes.length === 0;
}

function blockIn(parent: Scope): Scope {
  return {
    parent,
    variables: new Map(),
    depth: parent.depth,
    strict: parent.strict,
    holdsVars: false,
  };
}

function declare(scope: Scope, name: string, kind: Variable["kind"]): Variable {
  let variable = scope.variables.get(name);
  if (!variable) {
    variable = { name, depth: scope.depth, kind, writes: [], reads: [], initialised: false };
    scope.variables.set(name, variable);
  }
  return variable;
}

function lookUp(from: Scope, name: string): Variable {
  let scope = from;
  while (scope.parent && !scope.variables.has(name)) scope = scope.parent;
  return declare(scope, name, "implicit");
}

function declareVar(from: Scope, name: string): Variable {
  let scope = from;
  while (!scope.holdsVars && scope.parent) scope = scope.parent;
  // A `var` named like a parameter starts with the parameter's value.
  return scope.parent?.variables.get(name) ?? declare(scope, name, "var");
}

function saysStrict(body: Node[]): boolean {
  return body.some(
    (statement) => statement.type === "ExpressionStatement" && statement.directive === "use strict",
  );
}
