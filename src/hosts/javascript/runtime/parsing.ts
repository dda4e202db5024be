// What a parser is given, and how its result becomes records.

export interface ParseRequest {
  name: string;
  input_id: string;
}

declare const TextDecoder: new (
  encoding: string,
  options: { fatal: boolean },
) => { decode(bytes: Uint8Array): string };

export function fileToParse(bytes: Uint8Array, request: ParseRequest): object {
  let text: string | undefined;
  return Object.freeze({
    name: request.name,
    inputId: request.input_id,
    bytes,
    get text(): string {
      return (text ??= new TextDecoder("utf-8", { fatal: true }).decode(bytes));
    },
  });
}

/** Stops once `emit` returns false. */
export async function emitEach(given: unknown, emit: (output: unknown) => boolean): Promise<void> {
  const result: unknown = await given;
  if (typeof result !== "object" || result === null) {
    emit(result);
  } else if (Symbol.iterator in result) {
    for (const output of result as Iterable<unknown>) if (!emit(output)) return;
  } else if (Symbol.asyncIterator in result) {
    for await (const output of result as AsyncIterable<unknown>) if (!emit(output)) return;
  } else {
    emit(result);
  }
}
