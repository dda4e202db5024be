// Refuses what a script written for Nashorn would do differently here, or could not do at all.

import { keyOf } from "./constants.ts";
import type { Finding } from "./plan.ts";
import { isUndeclared } from "./scopes.ts";
import type { Scopes } from "./scopes.ts";
import { contains, withoutChain } from "./syntax.ts";
import type { Node, Sources } from "./syntax.ts";

const JAVA_GLOBALS = new Set(["Java", "JavaImporter", "Packages"]);
const JAVA_PACKAGES = new Set(["java", "javax", "javafx", "com", "org", "edu"]);
const JAVA_FUNCTIONS = new Set(["load", "loadWithNewGlobal", "importClass", "importPackage"]);

export function findJavaAccess(sources: Sources, scopes: Scopes): Finding | undefined {
  for (const variable of scopes.globals.values()) {
    const { name, reads } = variable;
    if (!JAVA_GLOBALS.has(name) && !JAVA_PACKAGES.has(name) && !JAVA_FUNCTIONS.has(name)) continue;
    if (!isUndeclared(variable)) continue;
    for (const read of reads) {
      // Members are listed outermost first, so this is all of `java.util.UUID.randomUUID`.
      const path = scopes.members.find((member) => startsWith(member, read));
      const call = scopes.calls.find(({ callee }) => callee === (path ?? read));
      const isUse = JAVA_GLOBALS.has(name) || (JAVA_PACKAGES.has(name) ? path : call) !== undefined;
      if (!isUse || scopes.typeofOperands.has(read)) continue;
      return {
        ...sources.finding(
          read,
          `${sources.quote(call ?? path ?? read)} needs Nashorn's Java access, and there is no JVM`,
        ),
        hint: name.startsWith("load")
          ? "load several scripts with a glob instead, such as `udf/*.js`"
          : "write this part in plain JavaScript",
      };
    }
  }
  return undefined;
}

function startsWith(node: Node, first: Node): boolean {
  return (
    node === first ||
    (node.type === "MemberExpression" && contains(node, first) && startsWith(node.object, first))
  );
}

/** Either reading of such a call runs without an error, and the wrong one can skip a redaction. */
export function findAmbiguousReplaceAll(sources: Sources, scopes: Scopes): Finding | undefined {
  for (const call of scopes.calls) {
    const callee = withoutChain(call.callee);
    const [pattern] = call.arguments;
    if (!pattern || callee.type !== "MemberExpression") continue;
    if (keyOf(scopes, callee.property, callee.computed) !== "replaceAll") continue;
    if (!isPlainlyRegex(sketch(pattern, scopes, new Set()))) continue;
    const message =
      `replaceAll is given ${sources.quote(pattern)}, a string that looks like a regular expression: choose ` +
      "`dialect: nashorn` (Java regex, as on Dataflow) or `dialect: standard` (literal text, as in modern JavaScript)";
    return {
      ...sources.finding(pattern, message),
      hint: "`replace(/.../g, ...)` means the same in both",
    };
  }
  return undefined;
}

/** Stands for text that is not known. Doubled, so that in brackets it does not look like a class. */
const GAP = "\uE000\uE000";

/** As much of a string expression's text as the syntax shows. */
function sketch(node: Node, scopes: Scopes, followed: Set<Node>): string {
  const part = (child: Node | undefined): string => (child ? sketch(child, scopes, followed) : "");
  switch (node.type) {
    case "Literal":
      return typeof node.value === "string" ? node.value : GAP;
    case "TemplateLiteral":
      return node.quasis
        .map(({ value }, index) => (value.cooked ?? "") + part(node.expressions[index]))
        .join("");
    case "BinaryExpression":
      return node.operator === "+" ? part(node.left) + part(node.right) : GAP;
    case "Identifier": {
      const [value, ...later] = scopes.variables.get(node)?.writes ?? [];
      if (!value || later.length > 0 || followed.has(value)) return GAP;
      followed.add(value);
      return part(value);
    }
    default:
      return GAP;
  }
}

const REGEX_SIGNS = [
  /\\[dDsSwWbB.|()[\]{}$^*+?]|\\[pP]\{/, // \d  \.  \p{L}
  /\.[*+]|^[^+*\\]\+$|[\])][*+]/, // .*  " +"  (ab)+
  /\(\?[:=!<ims]/, // (?:  (?i)
  /\([^()|]+\|[^()]+\)|[\w\r\n]\|[\w\r\n]/, // (a|b)  a|b
  /[^\s$]\{\d+,\d*\}|[\w.)\]]\{[1-9]\d*\}/, // a{2,}  .{4}
  /^\^[^^]|[^$\\]\$$/, // ^a  a$
];

export function isPlainlyRegex(text: string): boolean {
  if (REGEX_SIGNS.some((sign) => sign.test(text))) return true;
  return [...text.matchAll(/\[([^[\]]+)\]/g)].some(([, inside]) => isCharacterClass(inside ?? ""));
}

function isCharacterClass(inside: string): boolean {
  const isLabelOrIndex = /^(?:[A-Z]{2,}(?:[ _:-]+[A-Z]{2,})*|\d{1,2})$/.test(inside);
  if (isLabelOrIndex) return false;
  if (/^\^|\\|(?<![a-z])[a-z]-[a-z]|(?<![A-Z])[A-Z]-[A-Z]|\d-\d/.test(inside)) return true;
  // Nobody lists a character twice in a class.
  return new Set(inside).size === inside.length;
}
