// Numbers that a double cannot hold keep their digits on the way through the code.
//
// Each becomes an accessor property of its parsed object. One that is never assigned to is written
// back as it came. One that the code has read may have been copied, so any other number of the same
// value is written with its digits.

import { type Natives, nativeParse, nativeStringify, provide } from "./natives.ts";

export type BigNumbers = "number" | "bigint" | "string";
type Visitor = (
  this: unknown,
  key: string,
  value: unknown,
  context?: { source?: string },
) => unknown;

interface LongNumber {
  holder: unknown;
  key: string;
  digits: string;
  /** What the code sees. */
  value: unknown;
  /** By the code, not by JSON.stringify. */
  reads: number;
  /** The same digits are also real text in its document. */
  isAlsoText?: boolean;
}

/** How many values are remembered for code that can keep one for a later record. */
const REMEMBERED_VALUES = 100_000;

const { rawJSON } = JSON as unknown as { rawJSON: (text: string) => unknown };

function isLongInteger({ digits, value }: LongNumber): boolean {
  return !Number.isSafeInteger(value) && /^-?\d+$/.test(digits);
}

export class LongNumbers {
  private readonly natives: Natives;
  private readonly mode: BigNumbers;
  /** By the value that the code saw, then by digits. */
  private readonly seen = new Map<unknown, Map<string, LongNumber[]>>();
  private readonly decimalsSeen: unknown[] = [];
  private lastRead: LongNumber | undefined;

  constructor(natives: Natives, mode: BigNumbers) {
    this.natives = natives;
    this.mode = mode;
    if (mode === "bigint") {
      provide(BigInt.prototype, {
        toJSON(this: bigint): unknown {
          return rawJSON(String(this));
        },
      });
    }
  }

  /** Between records. */
  forget(keepsValues: boolean): void {
    if (this.seen.size === 0) return;
    if (!keepsValues) this.seen.clear();
    // A decimal is the same double as some ordinary number, which later records may well hold.
    for (const value of this.decimalsSeen.splice(0)) this.seen.delete(value);
    for (const value of this.seen.keys()) {
      if (this.seen.size <= REMEMBERED_VALUES) break;
      this.seen.delete(value);
    }
  }

  /** For text that has a long number. */
  parse(text: string, reviver: unknown): unknown {
    const numbers: LongNumber[] = [];
    const ordinary: LongNumber[] = [];
    const see = (digits: string, value: number): unknown => {
      if (this.mode === "string") return digits;
      return this.mode === "bigint" && /^-?\d+$/.test(digits) ? BigInt(digits) : value;
    };
    const { natives, mode } = this;
    const texts = new Set<unknown>();
    const visit: Visitor = function (key, parsed, context) {
      if (mode === "string" && typeof parsed === "string") texts.add(parsed);
      const digits = typeof parsed === "number" ? context?.source : undefined;
      const isLong = digits !== undefined && natives.isLongNumber(digits);
      const value = isLong ? see(digits, parsed as number) : parsed;
      const revived: unknown =
        typeof reviver === "function" ? reviver.call(this, key, value, context) : value;
      if (isLong && revived === value && typeof value !== "bigint") {
        numbers.push({ holder: this, key, digits, value, reads: 0 });
      } else if (!isLong && digits !== undefined && revived === value) {
        ordinary.push({ holder: this, key, digits: String(value), value, reads: 0 });
      }
      return revived;
    };
    const result: unknown = nativeParse(text, visit);
    // An ordinary number that is the same double as a long one must not be taken for its copy.
    const longValues = new Set(numbers.map(({ value }) => value));
    for (const number of [...numbers, ...ordinary.filter(({ value }) => longValues.has(value))]) {
      number.isAlsoText = texts.has(number.digits);
      this.watch(number);
    }
    if (typeof result !== "object" && numbers[0]) this.read(numbers[0]);
    return result;
  }

  stringify(value: unknown, replacer?: unknown, space?: unknown): string | undefined {
    if (Array.isArray(replacer)) {
      // A list of keys leaves no room for a function of ours, so it is applied afterwards.
      const all = this.stringify(value);
      if (all === undefined || this.seen.size === 0) return nativeStringify(value, replacer, space);
      const keep: Visitor = (_key, parsed, context) =>
        context?.source === undefined ? parsed : rawJSON(context.source);
      return nativeStringify(nativeParse(all, keep), replacer, space);
    }
    if (this.seen.size === 0) {
      try {
        const text = nativeStringify(value, replacer, space);
        if (this.isIdle()) return text;
      } finally {
        // Those reads were not the code's.
        if (!this.isIdle()) this.unreadAll();
      }
    }
    return nativeStringify(value, this.replacerAround(replacer), space);
  }

  private isIdle(): boolean {
    return this.seen.size === 0;
  }

  private unreadAll(): void {
    for (const byDigits of this.seen.values()) {
      for (const numbers of byDigits.values()) for (const number of numbers) number.reads = 0;
    }
  }

  private watch(number: LongNumber): void {
    let replaced: { value: unknown } | undefined;
    Reflect.defineProperty(number.holder as object, number.key, {
      enumerable: true,
      configurable: true,
      get: () => (replaced ? replaced.value : this.read(number)),
      set(this: unknown, value: unknown) {
        if (!Object.isFrozen(this)) replaced = { value };
      },
    });
  }

  private read(number: LongNumber): unknown {
    const byDigits = this.seen.getOrInsertComputed(
      number.value,
      () => new Map<string, LongNumber[]>(),
    );
    const alike = byDigits.getOrInsertComputed(number.digits, () => []);
    if (number.reads++ === 0 || alike.length === 0) {
      // One that has been read, under each key, says all that the others would.
      const stale = alike.findIndex((other) => other === number || other.reads === 0);
      if (stale >= 0) alike[stale] = number;
      else if (!alike.some((other) => other.key === number.key)) alike.push(number);
    }
    if (number.reads === 1 && !isLongInteger(number)) this.decimalsSeen.push(number.value);
    this.lastRead = number;
    return number.value;
  }

  private replacerAround(replacer: unknown): Visitor {
    this.lastRead = undefined;
    const write = (holder: unknown, key: string, original: unknown): unknown => {
      const last = this.lastRead;
      const inPlace = last && last.holder === holder && last.key === key ? last : undefined;
      const value: unknown =
        typeof replacer === "function" ? replacer.call(holder, key, original) : original;
      this.lastRead = undefined;
      if (inPlace && value === inPlace.value) {
        inPlace.reads--;
        return rawJSON(inPlace.digits);
      }
      return this.copied(key, value);
    };
    return function (key, value) {
      return write(this, key, value);
    };
  }

  /** A value that is not where a long number was parsed, as it is to be written. */
  private copied(key: string, value: unknown): unknown {
    const candidates = [...(this.seen.get(value)?.values() ?? [])]
      .flat()
      .filter((number) => number.reads > 0);
    const [first] = candidates;
    if (!first) return value;
    // As text it has lost nothing. Under its own key, as after {...record}, it is still the number.
    if (typeof value === "string")
      return candidates.some((number) => number.key === key && !number.isAlsoText)
        ? rawJSON(value)
        : value;

    // The code could also have computed a small whole number.
    const other =
      Number.isSafeInteger(value) && first.digits !== String(value)
        ? String(value)
        : candidates.find(({ digits }) => digits !== first.digits)?.digits;
    if (other !== undefined) {
      this.natives.reject(
        `cannot tell whether \`${key}\` is ${first.digits} or ${other}: JavaScript sees both as ${String(value)}`,
        "set the step's `big_numbers` to `bigint` or `string`",
      );
    }
    return rawJSON(first.digits);
  }
}
