/** Browsers throw a DOMException, of which code looks at the name. */
export function namedError(name: string, message: string): Error {
  return Object.defineProperty(new Error(message), "name", { value: name });
}

/** A view of the same bytes. `expected` starts the error, as in "the key must be bytes". */
export function bytesOf(source: unknown, expected: string): Uint8Array {
  if (source instanceof Uint8Array) return source;
  if (source instanceof ArrayBuffer) return new Uint8Array(source);
  if (ArrayBuffer.isView(source))
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  throw new TypeError(`${expected}, not ${source === null ? "null" : typeof source}`);
}

/** Takes as long whichever byte differs. */
export function areEqual(first: Uint8Array, second: Uint8Array): boolean {
  const difference = first.reduce((bits, byte, i) => bits | (byte ^ (second[i] ?? 0)), 0);
  return first.length === second.length && difference === 0;
}
