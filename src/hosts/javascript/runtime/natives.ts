/** What the C++ host lends the runtime. User code never sees it. */
export interface Natives {
  log(line: string): void;
  /** Makes the record in hand a dead letter, whatever the code goes on to do. */
  reject(message: string, hint: string): void;
  /** Whether a JSON number must keep its digits, because a double would not. */
  isLongNumber(literal: string): boolean;
  /** Whether JSON text has such a number. With no text, the record in hand is meant. */
  hasLongNumber(text?: string): boolean;
  /** One byte that says what the string returned for a record is. */
  returned: Uint8Array;
}

export const RETURNED_TEXT = 0;
/** Valid JSON on one line. */
export const RETURNED_JSON = 1;
/** Changes for C++ to apply to the record. */
export const RETURNED_EDITS = 2;

// Taken before the wrappers, or any user code, replace them.
export const nativeParse = JSON.parse;
export const nativeStringify = JSON.stringify as (
  value: unknown,
  replacer?: unknown,
  space?: unknown,
) => string | undefined;

/** Adds properties as the language's own are: replaceable, and not listed by for...in. */
export function provide(target: object, members: Record<string, unknown>): void {
  for (const [name, value] of Object.entries(members)) {
    Object.defineProperty(target, name, { value, writable: true, configurable: true });
  }
}
