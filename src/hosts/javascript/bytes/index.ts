// Buffer, base 64, hashes and random bytes.

import type { CryptoNatives } from "../runtime/natives.ts";
import { atob, btoa } from "./base64.ts";
import { Buffer } from "./buffer.ts";
import { makeNodeCrypto } from "./node-crypto.ts";
import { makeWebCrypto } from "./web-crypto.ts";

type Library = Record<"Buffer" | "atob" | "btoa" | "crypto" | "nodeCrypto", object>;

export function make(natives: CryptoNatives): Library {
  const crypto = makeWebCrypto(natives);
  const nodeCrypto = { ...makeNodeCrypto(natives), ...crypto, webcrypto: crypto };
  return { Buffer, atob, btoa, crypto, nodeCrypto };
}
