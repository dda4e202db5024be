// The judge: calls each script's `process` on each record in a bare loop.
// Reads {scripts, records} and writes, for each script, a list of {output} or {error} by record.

import { readFileSync } from "node:fs";
import { isNativeError } from "node:util/types";
import { runInNewContext } from "node:vm";

function lineFor(result) {
  if (result === undefined || result === null) return "";
  if (typeof result === "string") return result && `${result}\n`;
  if (typeof result !== "object") throw new TypeError("the function returned");
  const isBoxed = Object.prototype.toString.call(result) === "[object String]";
  return lineFor(isBoxed ? result.valueOf() : JSON.stringify(result));
}

function describe(thrown) {
  if (typeof thrown !== "object" || isNativeError(thrown)) return String(thrown);
  try {
    return JSON.stringify(thrown);
  } catch {
    return Object.prototype.toString.call(thrown);
  }
}

function outcomeOf(entry, record) {
  try {
    const result = entry(record);
    const results = Array.isArray(result) ? result : [result];
    return { output: Array.from(results, lineFor).join("").toWellFormed() };
  } catch (thrown) {
    return { error: describe(thrown).toWellFormed() };
  }
}

const { scripts, records } = JSON.parse(readFileSync(0, "utf8"));
const outcomes = scripts.map((script) => {
  const entry = runInNewContext(`${script}; process`);
  return records.map((record) => outcomeOf(entry, record));
});
process.stdout.write(JSON.stringify(outcomes));
