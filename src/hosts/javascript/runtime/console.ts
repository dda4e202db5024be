import { type Natives, nativeStringify } from "./natives.ts";

type Log = (...values: unknown[]) => void;

/** Any value as a person would want it in a log or an error. */
export function show(value: unknown): string {
  if (typeof value !== "object" || value === null) return String(value);
  if (value instanceof Error || value instanceof RegExp) return value.toString();
  try {
    return (
      nativeStringify(value, (_key: string, member: unknown) => {
        if (member instanceof Map || member instanceof Set) return [...member] as unknown[];
        return typeof member === "bigint" ? String(member) : member;
      }) ?? "undefined"
    );
  } catch {
    return Object.prototype.toString.call(value);
  }
}

function format(values: unknown[]): string {
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map(show).join(" ");
  const head = first.replace(/%[sdifjoO%]/g, (directive) => {
    if (directive === "%%") return "%";
    return rest.length > 0 ? show(rest.shift()) : directive;
  });
  return [head, ...rest.map(show)].join(" ");
}

export function makeLog(natives: Natives): Log {
  return (...values) => {
    natives.log(format(values));
  };
}

export function makeConsole(log: Log): Record<string, unknown> {
  return {
    log,
    info: log,
    debug: log,
    warn: log,
    error: log,
    trace: log,
    dir: log,
    table: log,
    assert(holds: unknown, ...values: unknown[]): void {
      if (!holds) log("Assertion failed:", ...values);
    },
  };
}
