// The judge: calls each script's `process` on each record in a bare loop. One that exports is a
// module, and gets the parsed record.
// Reads {scripts, records} and writes, for each script, a list of {output} or {error} by record.

import { readFileSync } from "node:fs";
import { isNativeError, isPromise } from "node:util/types";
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

async function outcomeOf(entry, record) {
  try {
    let result = entry(record);
    if (isPromise(result)) result = await result;
    const results = Array.isArray(result) ? result : [result];
    return { output: Array.from(results, lineFor).join("").toWellFormed() };
  } catch (thrown) {
    return { error: describe(thrown).toWellFormed() };
  }
}

function load(script) {
  const stripped = script.replaceAll(/^export /gm, "");
  if (stripped === script) return runInNewContext(`${script}; process`);
  return runInNewContext(`"use strict"; ${stripped}; (record) => process(JSON.parse(record))`);
}

const { scripts, records } = JSON.parse(readFileSync(0, "utf8"));
const outcomes = [];
for (const script of scripts) {
  const entry = load(script);
  const byRecord = [];
  for (const record of records) byRecord.push(await outcomeOf(entry, record));
  outcomes.push(byRecord);
}
process.stdout.write(JSON.stringify(outcomes));
