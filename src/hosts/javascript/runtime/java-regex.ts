// java.util.regex patterns and replacements in terms of JavaScript's. What has no exact counterpart
// throws, since a pattern that silently matched less could skip a redaction.

const LINE_ENDS = "\\n\\r\\u0085\\u2028\\u2029";

/** The members of Java's classes, where JavaScript's differ or are missing. */
const CLASSES: Record<string, string | undefined> = {
  s: " \\t\\n\\v\\f\\r",
  h: " \\t\\u00a0\\u1680\\u180e\\u2000-\\u200a\\u202f\\u205f\\u3000",
  v: `\\v\\f${LINE_ENDS}`,
  Lower: "a-z",
  Upper: "A-Z",
  ASCII: "\\x00-\\x7f",
  Alpha: "a-zA-Z",
  Digit: "0-9",
  Alnum: "a-zA-Z0-9",
  Punct: "\\x21-\\x2f\\x3a-\\x40\\x5b-\\x60\\x7b-\\x7e",
  Graph: "\\x21-\\x7e",
  Print: "\\x20-\\x7e",
  Blank: " \\t",
  Cntrl: "\\x00-\\x1f\\x7f",
  XDigit: "0-9a-fA-F",
  Space: " \\t\\n\\v\\f\\r",
};

const AT_LAST_LINE_END = `(?=(?:\\r\\n|[${LINE_ENDS}])?(?![\\s\\S]))`;

const NOT_WITHIN_CRLF = "(?!(?<=\\r)\\n)";
const AT_LINE_START = `(?:(?<![^${LINE_ENDS}])${NOT_WITHIN_CRLF}(?=[\\s\\S]))`;
const AT_LINE_END = `(?:(?![^${LINE_ENDS}])${NOT_WITHIN_CRLF})`;
// Java's word boundary knows all letters, though its \w does not.
const WORD = "[\\p{L}\\p{Nd}_]";
const AT_BOUNDARY = `(?:(?<=${WORD})(?!${WORD})|(?<!${WORD})(?=${WORD}))`;

const ESCAPES: Record<string, string | undefined> = {
  A: "(?<![\\s\\S])",
  z: "(?![\\s\\S])",
  Z: AT_LAST_LINE_END,
  R: `(?:\\r\\n|[\\v\\f${LINE_ENDS}])`,
  b: AT_BOUNDARY,
  B: `(?!${AT_BOUNDARY})`,
  a: "\\x07",
  e: "\\x1b",
};

const TOKEN =
  /\\Q(?<quoted>.*?)(?:\\E|$)|\\(?<property>[pP](?:\{[^}]*\}|.))|\\0(?<octal>[0-3]?[0-7]{1,2})|\\x\{(?<hex>\w+)\}|\\(?<escaped>.)|\{\d+(?:,\d*)?\}|\[\^?\]?|&&|./gsu;

function literal(text: string): string {
  return text.replace(
    /[^\w]/gu,
    (character) => `\\u{${(character.codePointAt(0) ?? 0).toString(16)}}`,
  );
}

function classNamed(name: string, negated: boolean): string | undefined {
  const members = Object.hasOwn(CLASSES, name) ? CLASSES[name] : undefined;
  return members === undefined ? undefined : `[${negated ? "^" : ""}${members}]`;
}

function translateProperty(property: string): string {
  const name = property.slice(1).replace(/[{}]/g, "");
  const unicode = `\\${property.charAt(0)}{${name.replace(/^Is(?=[A-Z][a-z]?$|Alphabetic|Letter)/, "").replace(/^Is/, "Script=")}}`;
  return classNamed(name, property.startsWith("P")) ?? unicode;
}

function translateEscape(letter: string): string {
  if (!/[a-zA-Z0-9]/.test(letter)) return literal(letter);
  const lower = letter.toLowerCase();
  return classNamed(lower, letter !== lower) ?? ESCAPES[letter] ?? `\\${letter}`;
}

/** Written for the `v` flag, whose classes nest and intersect as Java's do. */
function translate(pattern: string, flags: string): string {
  const tokens = [...pattern.matchAll(TOKEN)];
  let depth = 0;
  let inRange = false;
  return tokens
    .map(({ 0: token, groups = {} }, index) => {
      const { quoted, property, octal, hex, escaped } = groups as Record<
        string,
        string | undefined
      >;
      const endsRange = inRange;
      inRange = false;
      if (quoted !== undefined) return literal(quoted);
      if (property) return translateProperty(property);
      if (octal) return `\\u{${parseInt(octal, 8).toString(16)}}`;
      if (hex) return `\\u{${hex}}`;
      if (escaped) return translateEscape(escaped);
      if (token.startsWith("[")) {
        depth++;
        // Each side of an && must be one class.
        return `${token.startsWith("[^") ? "[^" : "["}[${token.endsWith("]") ? "\\]" : ""}`;
      }
      if (depth > 0) {
        if (token === "]") depth--;
        if (token === "]") return "]]";
        if (token === "&&") return "]&&[";
        const before = tokens[index - 1]?.[0] ?? "";
        const afterRange =
          tokens[index - 2]?.[0] === "-" && !/^\[\^?$/.test(tokens[index - 3]?.[0] ?? "");
        inRange =
          token === "-" &&
          !endsRange &&
          !afterRange &&
          !/^(\[\^?$|\]|\\[dDwWsShHvVpP])/.test(before) &&
          tokens[index + 1]?.[0] !== "]";
        return inRange ? token : literal(token);
      }
      if (token === "." && !flags.includes("s")) return `[^${LINE_ENDS}]`;
      if (token === "$") return flags.includes("m") ? AT_LINE_END : AT_LAST_LINE_END;
      if (token === "^" && flags.includes("m")) return AT_LINE_START;
      // Without (?u), Java folds the case of ASCII letters alone.
      if (token > "\x7f" && !flags.includes("u")) return `(?-i:${token})`;
      return token === "]" || token === "}" ? literal(token) : token;
    })
    .join("");
}

const compiled = new Map<string, RegExp>();
const MAX_COMPILED = 1000;

/** `use` is how it will be matched. The result has no state to carry between uses. */
export function javaRegex(pattern: string, use: "whole" | "first" | "all"): RegExp {
  if (compiled.size > MAX_COMPILED) compiled.clear();
  return compiled.getOrInsertComputed(`${use} ${pattern}`, () => {
    const [prefix = "", inline = ""] = /^(?:\(\?([imsu]+)\))?/.exec(pattern) ?? [];
    const source = translate(pattern.slice(prefix.length), inline);
    const flags = `v${inline.replace("u", "")}${use === "all" ? "g" : ""}`;
    try {
      return new RegExp(use === "whole" ? `(?<![\\s\\S])(?:${source})(?![\\s\\S])` : source, flags);
    } catch (cause) {
      throw new SyntaxError(
        `the Java regex "${pattern}" is invalid, or uses a feature that JavaScript lacks`,
        { cause },
      );
    }
  });
}

/** Java's `$0`, `$1`, `${name}` and `\$`, as a function for String.prototype.replace. */
export function javaReplacement(replacement: string): (...match: unknown[]) => string {
  return (...match) => {
    const last = match.at(-1);
    const named = (typeof last === "object" ? last : {}) as Record<string, string | undefined>;
    const groups = match.slice(0, typeof last === "object" ? -3 : -2) as (string | undefined)[];
    return replacement.replace(
      /\\(.)|\$\{(\w+)\}|\$(\d+)|[$\\]/gs,
      (token, escaped?: string, name?: string, digits?: string) => {
        if (escaped !== undefined) return escaped;
        if (name !== undefined && name in named) return named[name] ?? "";
        // Java takes as many digits as still name a group.
        for (let length = digits?.length ?? 0; digits !== undefined && length > 0; length--) {
          const group = Number(digits.slice(0, length));
          if (group < groups.length) return (groups[group] ?? "") + digits.slice(length);
        }
        throw new SyntaxError(`\`${token}\` in the replacement "${replacement}" names no group`);
      },
    );
  };
}
