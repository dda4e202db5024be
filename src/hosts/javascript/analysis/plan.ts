// What the analysis learns about a script, as plain data that crosses to C++ as JSON.

export interface Script {
  path: string;
  source: string;
  /** A bundle that imports only built-in modules. It is then the only script. */
  isModule?: boolean;
}

export interface Request {
  /** Evaluated in this order, in one global scope. */
  scripts: Script[];
  /** The function or export to call, or "" to find the obvious one. */
  entry: string;
  /** "" when the user stated none. */
  dialect: "" | "standard" | "nashorn";
}

/** A statement about one place in a script. Lines and columns count from 1. */
export interface Finding {
  message: string;
  hint?: string;
  path: string;
  line: number;
  column: number;
}

/** A member of the record that the code can reach. The root has an empty name. */
export interface Field {
  name: string;
  /** Its value or its presence can be observed. */
  read: boolean;
  written: boolean;
  deleted: boolean;
  /** Its value goes where the analysis cannot follow, so all of it is needed. It has no children. */
  whole: boolean;
  children: Field[];
}

export interface Plan {
  entry: string;
  /** Why the script must not run. The other members then mean nothing. */
  refusal?: Finding;
  /** Why one record can affect a later one. Absent when that is ruled out. */
  state?: Finding;
  /** False if that state is only counters, and so can hold no value from a record. */
  keepsValues?: boolean;
  /** Why the function needs the whole record. Absent when `root` says what it needs. */
  whole?: Finding;
  /** Whether the argument must be the record's real text; otherwise a token stands for it. */
  usesText: boolean;
  /** True if no part of the record is ever changed, not even one that is given whole. */
  isReadOnly?: boolean;
  root: Field;
}
