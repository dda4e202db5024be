// Finds the function to call for each record.

import type { Finding, Request, Script } from "./plan.ts";
import { isUndeclared } from "./scopes.ts";
import type { Scopes, Variable } from "./scopes.ts";
import { atStart, contains, isFunction } from "./syntax.ts";
import type { Node } from "./syntax.ts";

type Candidate = Pick<Variable, "name" | "writes">;

const CUSTOMARY_NAMES = ["process", "transform", "parse"];

/** The entry's name, or why there is none. */
export function findEntry({ scripts, entry }: Request, scopes: Scopes): string | Finding {
  const functions = [...scopes.globals.values()].filter(isCandidate);
  if (entry !== "") {
    if (mayBeDefined(entry, scopes)) return entry;
    const known =
      functions.length > 0
        ? `the functions are ${list(functions)}`
        : "no top-level function is defined";
    return atStart(scripts, `there is no function named \`${entry}\`; ${known}`);
  }
  if (functions.length === 0) {
    return {
      ...atStart(scripts, "no top-level function is defined"),
      hint: "define one, such as `function process(text) { return text; }`",
    };
  }

  const exports = scopes.assignments.filter(({ left }) => isExport(left, scopes));
  const unused = functions.filter((variable) => !isUsed(variable, exports));
  const choices = [unused, unused.filter(isCustomary), functions.filter(isCustomary), functions];
  const obvious = choices.find((choice) => choice.length === 1)?.[0];
  if (obvious) return obvious.name;

  return unclear(scripts, unused.length > 0 ? unused : functions);
}

/** The same for a module: the name of one of its exports. */
export function findExport({ scripts, entry }: Request, scopes: Scopes): string | Finding {
  const all = [...scopes.exports].map(([name, local]) => ({
    name,
    writes: scopes.globals.get(local)?.writes ?? [],
  }));
  if (all.length === 0) {
    return {
      ...atStart(scripts, "the module exports nothing"),
      hint: "export a function of the parsed record, such as `export default (record) => record`",
    };
  }
  if (entry !== "") {
    if (scopes.exports.has(entry)) return entry;
    return atStart(scripts, `there is no export named \`${entry}\`; the exports are ${list(all)}`);
  }
  if (scopes.exports.has("default")) return "default";
  const functions = all.filter(isCandidate);
  const choices = [functions, functions.filter(isCustomary), all];
  const obvious = choices.find((choice) => choice.length === 1)?.[0];
  return obvious?.name ?? unclear(scripts, functions.length > 0 ? functions : all);
}

function unclear(scripts: Script[], candidates: Candidate[]): Finding {
  return {
    ...atStart(scripts, `cannot tell which function to call: ${list(candidates)}`),
    hint: `name it as FILE:NAME, for example ${scripts[0]?.path ?? ""}:${candidates[0]?.name ?? ""}`,
  };
}

function isCustomary({ name }: Candidate): boolean {
  return CUSTOMARY_NAMES.includes(name);
}

function isCandidate(variable: Candidate): boolean {
  // `var process = makeProcess()` is not visibly a function, but its name speaks for it.
  return variable.writes.some(
    (write) =>
      (write !== null && isFunction(write)) || (isCustomary(variable) && write?.type !== "Literal"),
  );
}

/** Neither recursion nor an export for unit tests makes a function a helper. */
function isUsed({ reads, writes }: Variable, exports: Node[]): boolean {
  const excluded = [...writes, ...exports];
  return reads.some((read) => !excluded.some((node) => node !== null && contains(node, read)));
}

function isExport(target: Node, scopes: Scopes): boolean {
  if (target.type === "MemberExpression") return isExport(target.object, scopes);
  const variable = scopes.variables.get(target);
  return isUndeclared(variable) && (variable.name === "module" || variable.name === "exports");
}

function mayBeDefined(name: string, scopes: Scopes): boolean {
  if (scopes.globals.get(name)?.writes.length) return true;
  // `root.name = ...` defines a global when `root` is the global object.
  const reachesGlobalObject = scopes.globals.has("this") || scopes.globals.has("globalThis");
  return (
    reachesGlobalObject &&
    scopes.assignments.some(({ left }) => {
      if (left.type !== "MemberExpression") return false;
      const { property } = left;
      return property.type === "Literal"
        ? property.value === name
        : "name" in property && property.name === name;
    })
  );
}

function list(variables: Candidate[]): string {
  return variables.map(({ name }) => `\`${name}\``).join(", ");
}
