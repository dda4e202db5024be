// The global `crypto`: random values, and the digests and HMAC of `subtle`.

import type { CryptoNatives } from "../runtime/natives.ts";
import { areEqual, bytesOf, namedError } from "./views.ts";

type Algorithm = string | { name: string; hash?: Algorithm } | undefined;

interface CryptoKey {
  type: "secret";
  extractable: boolean;
  algorithm: { name: "HMAC"; hash: { name: string }; length: number };
  usages: string[];
}

const HASHES = ["SHA-1", "SHA-256", "SHA-384", "SHA-512"];
const UUID_BYTES = 16;
/** One system call serves this many. */
const UUIDS_AT_ONCE = 256;

function choose(algorithm: Algorithm, supported: string[]): string {
  const name = String(typeof algorithm === "object" ? algorithm.name : algorithm).toUpperCase();
  if (supported.includes(name)) return name;
  throw namedError("NotSupportedError", `\`${name}\` is not one of ${supported.join(", ")}`);
}

function makeSubtle(natives: CryptoNatives): object {
  const secrets = new WeakMap<CryptoKey, Uint8Array>();

  function digest(hash: string, secret: Uint8Array | undefined, data: unknown): Uint8Array {
    natives.digest(hash, secret, [bytesOf(data, "the data must be bytes, as from a TextEncoder")]);
    return natives.digested.slice(0, natives.digestSize(hash));
  }

  function sign(use: string, algorithm: Algorithm, key: CryptoKey, data: unknown): Uint8Array {
    choose(algorithm, ["HMAC"]);
    const secret = secrets.get(key);
    if (!secret) throw new TypeError("the key must be the awaited result of importKey");
    if (!key.usages.includes(use))
      throw namedError("InvalidAccessError", `the key's usages lack \`${use}\``);
    return digest(key.algorithm.hash.name, secret, data);
  }

  function importKey(
    format: string,
    data: unknown,
    algorithm: Algorithm,
    extractable: boolean,
    usages: string[],
  ): CryptoKey {
    choose(format, ["RAW"]);
    choose(algorithm, ["HMAC"]);
    const name = choose(typeof algorithm === "object" ? algorithm.hash : undefined, HASHES);
    const secret = new Uint8Array(bytesOf(data, "the key must be bytes, as from a TextEncoder"));
    if (secret.length === 0) throw namedError("DataError", "the key is empty");
    const key: CryptoKey = {
      type: "secret",
      extractable,
      algorithm: { name: "HMAC", hash: { name }, length: 8 * secret.length },
      usages: [...usages],
    };
    secrets.set(key, secret);
    return key;
  }

  return {
    digest: (algorithm: Algorithm, data: unknown) =>
      Promise.try(() => digest(choose(algorithm, HASHES), undefined, data).buffer),
    importKey: (...given: Parameters<typeof importKey>) => Promise.try(importKey, ...given),
    sign: (algorithm: Algorithm, key: CryptoKey, data: unknown) =>
      Promise.try(() => sign("sign", algorithm, key, data).buffer),
    verify: (algorithm: Algorithm, key: CryptoKey, signature: unknown, data: unknown) =>
      Promise.try(() =>
        areEqual(
          sign("verify", algorithm, key, data),
          bytesOf(signature, "the signature must be bytes"),
        ),
      ),
  };
}

export function makeWebCrypto(natives: CryptoNatives): object {
  const pool = new Uint8Array(UUID_BYTES * UUIDS_AT_ONCE);
  let used = pool.length;
  return {
    subtle: makeSubtle(natives),
    getRandomValues(array: unknown): unknown {
      natives.randomise(bytesOf(array, "getRandomValues takes a typed array"));
      return array;
    },
    randomUUID(): string {
      if (used === pool.length) {
        natives.randomise(pool);
        used = 0;
      }
      const hex = pool.subarray(used, (used += UUID_BYTES)).toHex();
      const variant = "89ab".charAt(parseInt(hex.charAt(16), 16) % 4);
      return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-4${hex.slice(13, 16)}-${variant}${hex.slice(17, 20)}-${hex.slice(20)}`;
    },
  };
}
