// The `buffer` package, with the base64url encoding that Node has gained since.

import { Buffer } from "buffer";

export { Buffer };

type Loose = (this: unknown, ...given: unknown[]) => unknown;

export function toBase64Url(bytes: Uint8Array): string {
  return bytes.toBase64({ alphabet: "base64url", omitPadding: true });
}

const { from } = Buffer as unknown as { from: Loose };
const { toString } = Buffer.prototype as unknown as { toString: Loose };

Object.assign(Buffer, {
  // The package's base64 reads both alphabets.
  from: (value: unknown, encoding?: unknown, length?: unknown): unknown =>
    from(value, encoding === "base64url" ? "base64" : encoding, length),
});

Object.assign(Buffer.prototype, {
  toString(this: Uint8Array, encoding?: string, start?: number, end?: number): unknown {
    return encoding === "base64url"
      ? toBase64Url(this.subarray(start, end))
      : toString.call(this, encoding, start, end);
  },
});
