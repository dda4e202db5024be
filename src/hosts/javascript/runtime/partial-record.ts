// The JavaScript half of the fast path; partial_record.h is the other. From the plan it generates
// code that builds a record of just the wanted fields, and code that lists what has changed in one.
// Generated code names each key outright, which lets V8 compile every access to a plain load.

import type { Field } from "../analysis/plan.ts";
import { nativeParse, nativeStringify } from "./natives.ts";

export interface SlottedField extends Field {
  slot: number;
  children: SlottedField[];
}

export interface PartialRecord {
  /** Takes the record's text, if wanted, and then each slot's value; passes the text to `call`. */
  run: (text: string | undefined, ...values: unknown[]) => unknown;
  /** A fresh object, as each JSON.parse gives. */
  build(): object;
  isRoot(value: unknown): boolean;
  listEdits(root: unknown): string;
}

// PartialRecord::Kind
const ABSENT = "0";
const VALUE = "1";
const PARTIAL = "2";

// Every partial object has this key after its original members, so later keys were added. Data
// cannot forge its value.
const MARK = '"\\0"';

const keyOf = (field: Field): string => nativeStringify(field.name) ?? "";
const nameOf = (prefix: string, field: SlottedField): string => prefix + String(field.slot);
const kindOf = (field: SlottedField): string => `kinds[${String(field.slot)}]`;

function editOf(operation: "=" | "-" | "+", { slot }: SlottedField): string {
  return (
    nativeStringify("\n" + operation + String.fromCharCode(48 + (slot >> 6), 48 + (slot & 63))) ??
    ""
  );
}

function canChange(field: SlottedField): boolean {
  return field.written || field.deleted || field.whole || field.children.some(canChange);
}

function builder(field: SlottedField): string {
  const members = field.children.map((child) => {
    const value = nameOf("value", child);
    return `if ((kind = ${kindOf(child)}) !== ${ABSENT}) object[${keyOf(child)}] =
      kind === ${VALUE} ? ${value} : kind === ${PARTIAL} ? ${nameOf("build", child)}() : parse(${value});`;
  });
  return `function ${nameOf("build", field)}() {
    const object = {};
    let kind;
    ${members.join("\n")}
    object[${MARK}] = ${field.slot === 0 ? "ROOT" : "INNER"};
    return object;
  }`;
}

/** Code sets the same few strings over and over, so the edit for the last one is kept. */
function setEdit(operation: "=" | "+", child: SlottedField, otherwise: string): string {
  const last = nameOf(operation === "=" ? "lastReplaced" : "lastAppended", child);
  return `if (typeof value === "string" && value === ${last}.value) edits += ${last}.edit;
    else if ((json = encode(value)) === undefined) { ${otherwise} }
    else {
      edits += json = ${editOf(operation, child)} + json;
      if (remembers && typeof value === "string") ${last}.value = value, ${last}.edit = json;
    }`;
}

function appendEdit(child: SlottedField): string {
  return `{ const value = object[${keyOf(child)}]; ${setEdit("+", child, "")} }`;
}

/** For the members that the record did not have, or that were deleted and then set again. */
function appendEdits(written: SlottedField[]): string {
  const [only] = written;
  if (!only) return "";
  if (written.length === 1 && !only.deleted)
    return `if (${kindOf(only)} === ${ABSENT}) ${appendEdit(only)}`;
  const cases = written.map(
    (child) =>
      `case ${keyOf(child)}: ${nameOf("moved", child)} = true; ${appendEdit(child)} break;`,
  );
  return `let late = false;
    for (const key in object) {
      if (late) switch (key) { ${cases.join("\n")} }
      else late = key === ${MARK};
    }`;
}

function inPlaceEdits(child: SlottedField): string {
  const remove = `edits += ${editOf("-", child)};`;
  return `if (${kindOf(child)} !== ${ABSENT}) {
    const value = object[${keyOf(child)}];
    if (${child.written ? nameOf("moved", child) : "false"}) ${remove}
    else if (typeof value === "object" && value !== null && value[${MARK}] === INNER) edits += ${nameOf("edits", child)}(value);
    else if (${kindOf(child)} === ${VALUE} && value === ${nameOf("value", child)}) {}
    else ${setEdit("=", child, remove)}
  }`;
}

function editLister(field: SlottedField): string {
  const written = field.children.filter((child) => child.written);
  return `function ${nameOf("edits", field)}(object) {
    let edits = "", json${written.map((child) => `, ${nameOf("moved", child)} = false`).join("")};
    ${appendEdits(written)}
    ${field.children.filter(canChange).map(inPlaceEdits).join("\n")}
    return edits;
  }`;
}

const flatten = (field: SlottedField): SlottedField[] => [
  field,
  ...field.children.flatMap(flatten),
];

export function compilePartialRecord(
  root: SlottedField,
  kinds: Uint8Array,
  encode: (value: unknown) => string | undefined,
  /** Whether a string is always encoded alike. */
  remembers: boolean,
  call: (text: string | undefined) => unknown,
): PartialRecord {
  const fields = flatten(root);
  const source = `"use strict";
    const ROOT = {}, INNER = {};
    var ${fields.map((field) => nameOf("value", field)).join(", ")};
    const ${fields
      .flatMap((field) => [nameOf("lastReplaced", field), nameOf("lastAppended", field)])
      .map((name) => `${name} = { value: undefined, edit: "" }`)
      .join(", ")};
    ${fields.map(builder).join("\n")}
    ${fields.map(editLister).join("\n")}
    return {
      run(${fields.map((field) => nameOf("given", field)).join(", ")}) {
        ${fields
          .slice(1)
          .map((field) => `${nameOf("value", field)} = ${nameOf("given", field)};`)
          .join(" ")}
        return call(given0);
      },
      build: build0,
      isRoot: (value) => typeof value === "object" && value !== null && value[${MARK}] === ROOT,
      listEdits: edits0,
    };`;
  // eslint-disable-next-line @typescript-eslint/no-implied-eval -- keys enter the source only as JSON strings
  const make = new Function("kinds", "parse", "encode", "remembers", "call", source) as (
    ...given: unknown[]
  ) => PartialRecord;
  return make(kinds, nativeParse, encode, remembers, call);
}
