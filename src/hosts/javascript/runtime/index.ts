// The world that user scripts run in, and the calls that the host makes into it.

import { makeConsole, makeLog, show } from "./console.ts";
import { installJavaStrings } from "./java-strings.ts";
import { installLibraries } from "./libraries.ts";
import { type BigNumbers, LongNumbers } from "./long-numbers.ts";
import { mapStacks, reexport, requireBuiltin } from "./modules.ts";
import {
  type Natives,
  nativeParse,
  provide,
  RETURNED_EDITS,
  RETURNED_JSON,
  RETURNED_TEXT,
} from "./natives.ts";
import { emitEach, fileToParse, type ParseRequest } from "./parsing.ts";
import { compilePartialRecord, type PartialRecord, type SlottedField } from "./partial-record.ts";

interface Options {
  dialect: "" | "standard" | "nashorn";
  bigNumbers: BigNumbers;
  properties: Record<string, string>;
  secrets: Record<string, string>;
  /** A module's function takes the parsed record, and a script's its text. */
  isModule: boolean;
  /** Whether the code that runs is not the text that the user wrote. */
  isMapped: boolean;
  isReadOnly: boolean;
  keepsValues: boolean;
}

type UserFunction = (record: unknown, context?: unknown) => unknown;

/** Nothing drops the record, `true` keeps it as it is, and a promise comes back through `finish`. */
type Outcome = undefined | true | string | string[] | Promise<unknown>;

export interface Runtime {
  plainCaller(entry: UserFunction): (text: string) => Outcome;
  fastCaller(entry: UserFunction, root: SlottedField, kinds: Uint8Array): PartialRecord["run"];
  parseFile(entry: UserFunction, bytes: Uint8Array, request: ParseRequest): Promise<void>;
  /** The source of a built-in module. */
  builtinSource(specifier: string): string;
  finish(result: unknown): Outcome;
  rethrow(thrown: unknown): never;
  describe(thrown: unknown): { message: string; isRetry: boolean };
}

/** The engine cuts it far shorter, once it has hidden the secrets. */
const MAX_MESSAGE_LENGTH = 65536;

/** Stands for the record's text where the code only parses it or returns it. */
const TEXT_TOKEN = {};

/** Stands for the text of a partial record, which the code only returns. */
class Edited {
  readonly edits: string;

  constructor(edits: string) {
    this.edits = edits;
  }
}

class Retry extends Error {}
provide(Retry.prototype, { name: "Retry" });

function describeType(value: unknown): string {
  if (Array.isArray(value)) return "an array";
  return typeof value === "object" ? "an object" : `a ${typeof value}`;
}

export function install(natives: Natives, options: Options): Runtime {
  const { returned } = natives;
  const { isModule, isReadOnly, keepsValues } = options;
  const isNashorn = options.dialect === "nashorn";
  const numbers = new LongNumbers(natives, options.bigNumbers);
  const log = makeLog(natives);
  const context = Object.freeze({
    properties: Object.freeze(options.properties),
    secrets: Object.freeze(options.secrets),
    log,
  });

  // The record in hand. `partial` is set while it is on the fast path.
  let argument: unknown = TEXT_TOKEN;
  let partial: PartialRecord | undefined;
  let lastJson: string | undefined;

  function parse(text: unknown, reviver?: unknown): unknown {
    const isRecord = text === argument;
    if (isRecord && partial && arguments.length === 1) return partial.build();
    const source = typeof text === "string" ? text : String(text);
    if (isModule && source === "[object Object]" && typeof text === "object") {
      throw new SyntaxError(
        "JSON.parse was given an object: a module gets the record parsed already",
      );
    }
    if (natives.hasLongNumber(isRecord ? undefined : source)) return numbers.parse(source, reviver);
    return nativeParse(source, reviver as undefined);
  }

  function stringify(value: unknown, replacer?: unknown, space?: unknown): unknown {
    if (partial?.isRoot(value)) return new Edited(isReadOnly ? "" : partial.listEdits(value));
    const text = numbers.stringify(value, replacer, space);
    if (space === undefined) lastJson = text;
    return text;
  }

  provide(JSON, { parse, stringify });
  provide(globalThis, { console: makeConsole(log), print: log, Retry });
  const libraries = installLibraries(natives);
  const require = (specifier: string): object => requireBuiltin(specifier, libraries, { Retry });
  if (isModule) provide(globalThis, { require });
  else installJavaStrings(isNashorn);
  if (options.isMapped) mapStacks(natives);

  /** One output as text; empty for none. */
  function textOf(result: unknown): string {
    if (typeof result === "string") return result;
    if (result === undefined || result === null) return "";
    if (typeof result === "object" && !isNashorn) {
      return result instanceof String
        ? result.valueOf()
        : ((lastJson = numbers.stringify(result)) ?? "");
    }
    throw new TypeError(
      isNashorn
        ? `UDF Function did not return a String. Instead got: ${describeType(result)}`
        : `the function returned ${describeType(result)}; return text, an object, a list of them, or nothing`,
    );
  }

  function finish(result: unknown): Outcome {
    if (result === argument) return true;
    if (typeof result === "object" && result !== null) {
      if (result instanceof Edited) {
        returned[0] = RETURNED_EDITS;
        return result.edits;
      }
      if (!isNashorn) {
        if (partial?.isRoot(result)) return finish(stringify(result));
        if (Array.isArray(result)) return Array.from(result, textOf).filter((text) => text !== "");
        if (result instanceof Promise) return result;
      }
    }
    const text = textOf(result);
    returned[0] = text === lastJson ? RETURNED_JSON : RETURNED_TEXT;
    return text === "" ? undefined : text;
  }

  function call(entry: UserFunction, text: unknown): Outcome {
    argument = text;
    numbers.forget(keepsValues);
    if (isModule) return finish(entry(partial ? partial.build() : parse(text), context));
    return finish(isNashorn ? entry(text) : entry(text, context));
  }

  return {
    plainCaller: (entry) => (text) => {
      partial = undefined;
      return call(entry, text);
    },
    fastCaller(entry, root, kinds) {
      const encode = (value: unknown): string | undefined => numbers.stringify(value);
      const compiled = compilePartialRecord(
        root,
        kinds,
        encode,
        options.bigNumbers !== "string",
        (text) => {
          partial = compiled;
          return call(entry, text ?? TEXT_TOKEN);
        },
      );
      return compiled.run;
    },
    async parseFile(entry, bytes, request) {
      numbers.forget(false);
      await emitEach(entry(fileToParse(bytes, request), context), (output) => {
        const text = textOf(output);
        return text === "" || natives.emit(text);
      });
    },
    builtinSource: (specifier) => reexport(specifier, require(specifier)),
    finish,
    rethrow(thrown) {
      throw thrown;
    },
    describe(thrown) {
      const isRetry = (thrown as { name?: unknown } | null | undefined)?.name === "Retry";
      const message = thrown === Retry ? "Retry" : show(thrown);
      return { message: message.slice(0, MAX_MESSAGE_LENGTH), isRetry };
    },
  };
}
