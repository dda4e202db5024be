export type Digestible = string | ArrayBufferView;

export interface CryptoNatives {
  /** In bytes; 0 if there is no such algorithm. */
  digestSize(algorithm: string): number;
  /** Leaves in `digested` the hash of the parts or, given a key, their HMAC. Text counts as UTF-8. */
  digest(algorithm: string, key: Digestible | undefined, parts: Digestible[]): void;
  digested: Uint8Array;
  randomise(bytes: ArrayBufferView): void;
}

/** What the C++ host lends the runtime. User code never sees it. */
export interface Natives extends CryptoNatives {
  log(line: string): void;
  /** Makes the record in hand a dead letter, whatever the code goes on to do. */
  reject(message: string, hint: string): void;
  /** Adds a record of the file in hand. False if that has failed the file. */
  emit(text: string): boolean;
  /** Whether a JSON number must keep its digits, because a double would not. */
  isLongNumber(literal: string): boolean;
  /** Whether JSON text has such a number. With no text, the record in hand is meant. */
  hasLongNumber(text?: string): boolean;
  /** A place in the running code as "file:line:column" of the user's; "" if it is in no file. */
  locate(path: string, line: number, column: number): string;
  /** Compiles a bundle of bundles.h into a function that returns its exports. */
  library(name: "bytes" | "encoding" | "url"): () => unknown;
  clone(value: unknown): unknown;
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
