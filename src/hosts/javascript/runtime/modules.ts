// What bundled code needs at run time: the built-in modules, and stacks that name the user's files.

import type { Libraries } from "./libraries.ts";
import { type Natives, nativeStringify, provide } from "./natives.ts";

/** The bundler leaves these specifiers alone: see kBuiltinModules in steps/javascript_bundler.cc. */
export function requireBuiltin(specifier: string, libraries: Libraries, headrace: object): object {
  switch (specifier) {
    case "headrace":
      return headrace;
    case "buffer":
    case "node:buffer":
      return { Buffer: libraries.bytes().Buffer };
    case "crypto":
    case "node:crypto":
      return libraries.bytes().nodeCrypto;
    default:
      throw new Error(`cannot import \`${specifier}\`: code has no files or network as it runs`);
  }
}

export function reexport(specifier: string, members: object): string {
  return `const members = require(${nativeStringify(specifier) ?? ""});
    export default members;
    export const { ${Object.keys(members).join(", ")} } = members;`;
}

interface CallSite {
  getFileName(): string | null | undefined;
  getLineNumber(): number;
  getColumnNumber(): number;
  getFunctionName(): string | null;
}

/** For `error.stack` as the code itself sees it. */
export function mapStacks(natives: Natives): void {
  provide(Error, {
    prepareStackTrace(error: Error, sites: CallSite[]): string {
      const lines = [Error.prototype.toString.call(error)];
      for (const site of sites) {
        const path = site.getFileName();
        const place = path && natives.locate(path, site.getLineNumber(), site.getColumnNumber());
        if (place) lines.push(`    at ${site.getFunctionName() ?? "<anonymous>"} (${place})`);
      }
      return lines.join("\n");
    },
  });
}
