// Parses the scripts and turns places in them into findings.

import { getLineInfo, parse } from "acorn";
import type { AnyNode, Program } from "acorn";
import type { Finding, Script } from "./plan.ts";

export type Node = AnyNode;
export type NodeOf<Type extends Node["type"]> = Extract<Node, { type: Type }>;

const LONGEST_EXCERPT = 60;

/** Ends the analysis: nothing can be promised about the script. */
export class Unanalysable extends Error {
  readonly finding: Finding;

  constructor(finding: Finding) {
    super(finding.message);
    this.finding = finding;
  }
}

export class Sources {
  readonly programs: Program[];
  readonly isModule: boolean;
  readonly #scripts: Script[];

  constructor(scripts: Script[]) {
    this.#scripts = scripts;
    this.isModule = scripts.some(({ isModule }) => isModule);
    this.programs = scripts.map(parseScript);
  }

  finding(node: Node, message: string): Finding {
    const { path, source } = this.#scriptOf(node);
    const { line, column } = getLineInfo(source, node.start);
    return { message, path, line, column: column + 1 };
  }

  /** The node's text in backticks, on one line and short enough for a message. */
  quote(node: Node): string {
    const text = this.#scriptOf(node).source.slice(node.start, node.end).replace(/\s+/g, " ");
    return `\`${text.length > LONGEST_EXCERPT ? `${text.slice(0, LONGEST_EXCERPT).toWellFormed()}...` : text}\``;
  }

  #scriptOf(node: Node): Script {
    return this.#scripts[scriptIndex(node)] ?? { path: "", source: "" };
  }
}

/** For a finding that is about the scripts as a whole. */
export function atStart(scripts: Script[], message: string): Finding {
  return { message, path: scripts[0]?.path ?? "", line: 1, column: 1 };
}

function parseScript({ path, source, isModule }: Script, index: number): Program {
  try {
    const sourceType = isModule ? "module" : "script";
    return parse(source, { ecmaVersion: "latest", sourceType, directSourceFile: String(index) });
  } catch (error) {
    const { line, column } = (error as { loc?: { line: number; column: number } }).loc ?? {
      line: 1,
      column: 0,
    };
    throw new Unanalysable({
      message: "the analysis cannot read this syntax",
      path,
      line,
      column: column + 1,
    });
  }
}

function scriptIndex(node: Node): number {
  return Number((node as { sourceFile?: string }).sourceFile);
}

export function contains(outer: Node, inner: Node): boolean {
  return (
    outer.start <= inner.start &&
    inner.end <= outer.end &&
    scriptIndex(outer) === scriptIndex(inner)
  );
}

export function withoutChain(node: Node): Node {
  return node.type === "ChainExpression" ? node.expression : node;
}

/** The name in an import or export, which may be written as a string. */
export function nameOf(node: NodeOf<"Identifier" | "Literal">): string {
  return node.type === "Identifier" ? node.name : String(node.value);
}

export function isFunction(
  node: Node,
): node is NodeOf<"FunctionDeclaration" | "FunctionExpression" | "ArrowFunctionExpression"> {
  return (
    node.type === "FunctionDeclaration" ||
    node.type === "FunctionExpression" ||
    node.type === "ArrowFunctionExpression"
  );
}

export function forEachChild(node: Node, visit: (child: Node) => void): void {
  for (const member of Object.values(node) as unknown[]) {
    if (Array.isArray(member)) {
      for (const item of member) if (isNode(item)) visit(item);
    } else if (isNode(member)) {
      visit(member);
    }
  }
}

function isNode(value: unknown): value is Node {
  return typeof value === "object" && value !== null && "type" in value;
}
