import { Buffer } from "./buffer.ts";
import { namedError } from "./views.ts";

export function atob(encoded: unknown): string {
  const text = String(encoded);
  let bytes: Uint8Array;
  try {
    bytes = Uint8Array.fromBase64(text);
  } catch {
    throw namedError("InvalidCharacterError", "atob was given text that is not base 64");
  }
  return Buffer.from(bytes).toString("latin1");
}

export function btoa(binary: unknown): string {
  const text = String(binary);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) {
    const unit = text.charCodeAt(i);
    if (unit > 0xff)
      throw namedError("InvalidCharacterError", "btoa was given a character beyond Latin-1");
    bytes[i] = unit;
  }
  return bytes.toBase64();
}
