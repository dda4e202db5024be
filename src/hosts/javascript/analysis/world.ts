// What the parts of the abstract interpreter share, and the conclusions they reach.
//
// The interpreter ignores the order of statements and who called a function. It does keep two
// phases apart, load and record, since whatever is made at load is what can carry state.

import type { Finding } from "./plan.ts";
import type { Scopes } from "./scopes.ts";
import { Cell, Solver } from "./solver.ts";
import { Unanalysable } from "./syntax.ts";
import type { Node, Sources } from "./syntax.ts";
import { FieldValue, HeapObject } from "./values.ts";
import type { Behaviour, Kind, Value } from "./values.ts";

/** All the runs of one function, or of the top level, in one phase. */
export interface Frame {
  world: World;
  atLoad: boolean;
  /** Variables no deeper than this outlive the record. */
  sharedDepth: number;
  returns: Cell<Value>;
}

export class World {
  readonly sources: Sources;
  readonly scopes: Scopes;
  readonly solver = new Solver();

  readonly root = new FieldValue();
  fieldCount = 0;
  /** Any part of the record that is fully real. A field becomes this when it escapes. */
  readonly record = new HeapObject("Data", false);
  /** What the script adds to built-in prototypes. */
  readonly extensions = new HeapObject("Object", true);

  whole: Finding | undefined;
  state: Finding | undefined;
  /** Whether that state is more than counters. */
  keepsValues = false;
  changesRecord = false;
  /** The operands of `++` and `--`. */
  readonly counters = new Set<Node>();
  readonly #usesText = new Cell<true>();
  readonly #memos = new Map<object, Map<string, unknown>>();

  constructor(sources: Sources, scopes: Scopes) {
    this.sources = sources;
    this.scopes = scopes;
  }

  /** A task that asks runs again if the answer changes. */
  usesText(): boolean {
    return this.solver.read(this.#usesText).length > 0;
  }

  needText(): void {
    // A module is never given the text.
    if (!this.sources.isModule) this.solver.add(this.#usesText, [true]);
  }

  needWhole(node: Node, reason: string): void {
    this.whole ??= this.sources.finding(node, reason);
  }

  keepState(node: Node, reason: string): void {
    this.state ??= this.sources.finding(node, reason);
    this.keepsValues ||= !this.counters.has(node);
    this.needText();
  }

  giveUp(node: Node, subject = this.sources.quote(node)): never {
    throw new Unanalysable(this.sources.finding(node, `the analysis cannot follow ${subject}`));
  }

  /** Makes something once for each owner and name. A name must always be used with one type. */
  once<Made>(owner: object, name: string, make: () => Made): Made {
    let memo = this.#memos.get(owner);
    if (!memo) this.#memos.set(owner, (memo = new Map<string, unknown>()));
    if (!memo.has(name)) memo.set(name, make());
    return memo.get(name) as Made;
  }
}

export function topLevelFrame(world: World, atLoad: boolean): Frame {
  return { world, atLoad, sharedDepth: atLoad ? Infinity : 0, returns: new Cell() };
}

/** The object that `node` makes in this frame. `role` tells apart several that one node makes. */
export function allocate(
  frame: Frame,
  node: Node,
  kind: Kind,
  role = "",
  behaviour?: Behaviour,
): HeapObject {
  const name = `${kind} ${role} ${String(frame.sharedDepth)}`;
  return frame.world.once(node, name, () => new HeapObject(kind, frame.atLoad, behaviour));
}
