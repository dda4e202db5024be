/** The second argument of a step's function. It is frozen, and the same for every record. */
export interface Context {
  /** The step's `properties`. */
  readonly properties: Readonly<Record<string, string | undefined>>;
  /** The step's `secrets`. */
  readonly secrets: Readonly<Record<string, string | undefined>>;
  /** Writes a line to the run's log, as `console.log` does. */
  readonly log: (...values: unknown[]) => void;
}

/** An object is written as JSON and text as it is. Nothing, `null` or `""` drops the record. */
export type Output<Out = object> = Out | string | null | undefined | void;

/** A list emits a record for each of its items. */
export type Outputs<Out = object> = Output<Out> | readonly Output<Out>[];

/** What a module exports. Throwing sends the record to the dead letters. */
export type Step<In = Record<string, unknown>, Out = object> = (
  record: In,
  context: Context,
) => Outputs<Out> | Promise<Outputs<Out>>;

/** What a parser is given. */
export interface File {
  /** The path or URL under which the source found it. */
  readonly name: string;
  /** The same whenever this content is read under this name. */
  readonly inputId: string;
  readonly bytes: Uint8Array;
  /** The bytes as UTF-8. Throws if they are not. */
  readonly text: string;
}

/** What a module exports to parse files. Throwing sets the whole file aside. */
export type Parser<Out = object> = (
  file: File,
  context: Context,
) => Iterable<Output<Out>> | AsyncIterable<Output<Out>> | Promise<Iterable<Output<Out>>>;

/** Throw this to have the record tried again. It is also a global. */
export class Retry extends Error {
  readonly name: "Retry";
}
