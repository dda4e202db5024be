// Works out, without running a script, which fields of a record it touches and whether it keeps state.

import { findEntry, findExport } from "./entry.ts";
import { describeField } from "./fields.ts";
import { interpret } from "./interpreter.ts";
import { findAmbiguousReplaceAll, findJavaAccess } from "./nashorn.ts";
import type { Field, Finding, Plan, Request } from "./plan.ts";
import { Scopes } from "./scopes.ts";
import { Sources, Unanalysable, atStart } from "./syntax.ts";
import { World } from "./world.ts";

export function analyse(request: Request): Plan {
  let { entry } = request;
  let world: World | undefined;
  try {
    const sources = new Sources(request.scripts);
    const scopes = new Scopes(sources.programs);
    const found = (sources.isModule ? findExport : findEntry)(request, scopes);
    if (typeof found !== "string") return refuse(entry, found);
    entry = found;

    const refusal = sources.isModule
      ? undefined
      : (findJavaAccess(sources, scopes) ??
        (request.dialect === "" ? findAmbiguousReplaceAll(sources, scopes) : undefined));
    if (refusal) return refuse(entry, refusal);

    world = new World(sources, scopes);
    interpret(world, entry);
    const { whole, state } = world;
    const kept = state && { state, keepsValues: world.keepsValues };
    if (whole) return { entry, ...kept, whole, usesText: true, root: wholeRoot() };
    return {
      entry,
      ...kept,
      usesText: world.usesText(),
      isReadOnly: !world.changesRecord,
      root: describeField("", world.root),
    };
  } catch (error) {
    if (!(error instanceof Unanalysable || error instanceof RangeError)) throw error;
    const reason =
      error instanceof Unanalysable
        ? error.finding
        : atStart(request.scripts, "the script is too complex to analyse");
    return {
      entry: entry === "" && request.scripts[0]?.isModule ? "default" : entry,
      state: world?.state ?? reason,
      whole: world?.whole ?? reason,
      usesText: true,
      root: wholeRoot(),
    };
  }
}

function refuse(entry: string, refusal: Finding): Plan {
  return { entry, refusal, usesText: true, root: wholeRoot() };
}

function wholeRoot(): Field {
  return { name: "", read: true, written: false, deleted: false, whole: true, children: [] };
}
