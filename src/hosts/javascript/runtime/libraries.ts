// The globals that code for browsers or Node expects. Each library is compiled when it is first used.

import type * as bytes from "../bytes/index.ts";
import type * as encoding from "../encoding/index.ts";
import type * as url from "../url/index.ts";
import { type Natives, provide } from "./natives.ts";

export interface Libraries {
  bytes: () => ReturnType<typeof bytes.make>;
}

export function installLibraries(natives: Natives): Libraries {
  let isLoading = false;

  function lazily<Exports, Made>(
    name: Parameters<Natives["library"]>[0],
    make: (exports: Exports) => Made,
  ): () => Made {
    let made: Made | undefined;
    return () => {
      isLoading = true;
      try {
        return (made ??= make(natives.library(name)() as Exports));
      } finally {
        isLoading = false;
      }
    };
  }

  function offer<Made>(load: () => Made, names: (keyof Made & string)[]): void {
    for (const name of names) {
      const set = (value: unknown): void => provide(globalThis, { [name]: value });
      const get = (): unknown => {
        // A library that looks for a native version of itself must find none.
        if (isLoading) return undefined;
        const value = load()[name];
        set(value);
        return value;
      };
      Object.defineProperty(globalThis, name, { get, set, configurable: true });
    }
  }

  const loadBytes = lazily("bytes", ({ make }: typeof bytes) => make(natives));
  const loadEncoding = lazily("encoding", (exports: typeof encoding) => exports);
  const loadUrl = lazily("url", (exports: typeof url) => exports);
  offer(loadBytes, ["Buffer", "crypto", "atob", "btoa"]);
  offer(loadEncoding, ["TextDecoder", "TextEncoder"]);
  offer(() => {
    // The URL library takes these two from the global object as it loads.
    for (const name of ["TextDecoder", "TextEncoder"]) Reflect.get(globalThis, name);
    return loadUrl();
  }, ["URL", "URLSearchParams"]);

  provide(globalThis, {
    structuredClone(value: unknown): unknown {
      try {
        return natives.clone(value);
      } catch (error) {
        if (error instanceof Error && error.message.endsWith(" could not be cloned."))
          provide(error, { name: "DataCloneError" });
        throw error;
      }
    },
  });
  return { bytes: loadBytes };
}
