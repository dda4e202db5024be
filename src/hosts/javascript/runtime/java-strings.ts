// On Nashorn, a method that JavaScript's strings lack is looked up in java.lang.String.

import { javaRegex, javaReplacement } from "./java-regex.ts";
import { provide } from "./natives.ts";

const JAVA_SPACE = /[\t-\r\u{1c}-\u{20}\u1680\u2000-\u2006\u2008-\u200a\u2028\u2029\u205f\u3000]/u; // eslint-disable-line no-control-regex

function strip(text: string, leading: boolean, trailing: boolean): string {
  let start = 0;
  let end = text.length;
  while (leading && start < end && JAVA_SPACE.test(text.charAt(start))) start++;
  while (trailing && end > start && JAVA_SPACE.test(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

function compare(a: string, b: string): number {
  for (let i = 0; i < a.length && i < b.length; i++) {
    if (a[i] !== b[i]) return a.charCodeAt(i) - b.charCodeAt(i);
  }
  return a.length - b.length;
}

/** Java compares one character at a time, so "ß" is not "SS". */
function foldCase(text: string): string {
  return text.replace(/./gs, (character) => {
    const upper = character.toUpperCase();
    return (upper.length === 1 ? upper : character).toLowerCase().charAt(0);
  });
}

function replace(
  text: string,
  pattern: unknown,
  replacement: unknown,
  use: "first" | "all",
): string {
  return text.replace(javaRegex(String(pattern), use), javaReplacement(String(replacement)));
}

const METHODS: Record<string, (this: string, ...values: never[]) => unknown> = {
  contains(part: string) {
    return this.includes(part);
  },
  equals(other: unknown) {
    return this.valueOf() === other;
  },
  contentEquals(other: unknown) {
    return this.valueOf() === String(other);
  },
  equalsIgnoreCase(other: unknown) {
    return typeof other === "string" && foldCase(this) === foldCase(other);
  },
  compareTo(other: unknown) {
    return compare(this, String(other));
  },
  compareToIgnoreCase(other: unknown) {
    return compare(foldCase(this), foldCase(String(other)));
  },
  isEmpty() {
    return this.length === 0;
  },
  isBlank() {
    return strip(this, true, false) === "";
  },
  strip() {
    return strip(this, true, true);
  },
  stripLeading() {
    return strip(this, true, false);
  },
  stripTrailing() {
    return strip(this, false, true);
  },
  hashCode() {
    let hash = 0;
    for (let i = 0; i < this.length; i++) hash = (Math.imul(hash, 31) + this.charCodeAt(i)) | 0;
    return hash;
  },
  matches(pattern: unknown) {
    return javaRegex(String(pattern), "whole").test(this);
  },
  replaceFirst(pattern: unknown, replacement: unknown) {
    return replace(this, pattern, replacement, "first");
  },
  subSequence(start: number, end: number) {
    return this.substring(start, end);
  },
  toCharArray() {
    return this.split("");
  },
  intern() {
    return this.valueOf();
  },
};

export function installJavaStrings(isNashorn: boolean): void {
  provide(String.prototype, METHODS);
  if (!isNashorn) return;
  provide(String.prototype, {
    replaceAll(this: string, pattern: unknown, replacement: string): string {
      if (!(pattern instanceof RegExp)) return replace(this, pattern, replacement, "all");
      // Nashorn would look for the regex's source, slashes and all, which nobody means.
      return this.replace(
        new RegExp(pattern, pattern.global ? pattern.flags : `${pattern.flags}g`),
        replacement,
      );
    },
  });
  provide(Number.prototype, {
    toLocaleString(this: number): string {
      return this.toString();
    },
  });
}
