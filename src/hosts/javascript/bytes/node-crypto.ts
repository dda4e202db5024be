// The part of `node:crypto` that hashes. The host's OpenSSL does the work.

import type { CryptoNatives, Digestible } from "../runtime/natives.ts";
import { Buffer, toBase64Url } from "./buffer.ts";
import { areEqual, bytesOf } from "./views.ts";

/** Bytes are copied, since the code may change them before it asks for the digest. */
function digestible(value: unknown, what: string, encoding?: string): Digestible {
  if (typeof value === "string") return encoding ? Buffer.from(value, encoding) : value;
  return new Uint8Array(bytesOf(value, `${what} must be text or bytes`));
}

export function makeNodeCrypto(natives: CryptoNatives): object {
  /** The host's output, cut to the size that each algorithm gives. */
  const outputs = new Map<string, Uint8Array>();

  function outputOf(algorithm: string): Uint8Array {
    const size = natives.digestSize(algorithm);
    if (size === 0) throw new Error(`there is no hash named \`${algorithm}\`; try \`sha256\``);
    return natives.digested.subarray(0, size);
  }

  class Hash {
    readonly #algorithm: string;
    readonly #key: Digestible | undefined;
    readonly #output: Uint8Array;
    #parts: Digestible[] | undefined = [];

    constructor(algorithm: string, key?: Digestible) {
      this.#algorithm = algorithm;
      this.#key = key;
      this.#output = outputs.getOrInsertComputed(algorithm, outputOf);
    }

    update(data: unknown, encoding?: string): this {
      this.#pending().push(digestible(data, "the data to hash", encoding));
      return this;
    }

    digest(encoding?: string): string | Buffer {
      natives.digest(this.#algorithm, this.#key, this.#pending());
      this.#parts = undefined;
      if (encoding === "hex") return this.#output.toHex();
      if (encoding === "base64") return this.#output.toBase64();
      if (encoding === "base64url") return toBase64Url(this.#output);
      const bytes = Buffer.from(this.#output);
      return encoding ? bytes.toString(encoding) : bytes;
    }

    #pending(): Digestible[] {
      if (!this.#parts) throw new Error("digest was called already; make a new hash for each use");
      return this.#parts;
    }
  }

  return {
    createHash: (algorithm: string): Hash => new Hash(algorithm),
    createHmac: (algorithm: string, key: unknown): Hash =>
      new Hash(algorithm, digestible(key, "the key")),
    randomBytes(size: number): Buffer {
      const bytes = Buffer.alloc(size);
      natives.randomise(bytes);
      return bytes;
    },
    timingSafeEqual(first: unknown, second: unknown): boolean {
      const expected = "timingSafeEqual takes bytes";
      const [left, right] = [bytesOf(first, expected), bytesOf(second, expected)];
      if (left.length !== right.length) throw new RangeError("the inputs differ in length");
      return areEqual(left, right);
    },
  };
}
