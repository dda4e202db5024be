// Runs tasks over growing sets until nothing changes. A task runs again when a set that it read grows.

type Task = () => void;

export class Cell<Item> {
  readonly items: Item[] = [];
  readonly present = new Set<Item>();
  readonly readers = new Set<Task>();
}

/** Bounds start-up time on scripts where everything flows everywhere. Ordinary ones use a thousandth. */
const WORK_LIMIT = 3_000_000;

export class Solver {
  readonly #pending = new Set<Task>();
  #current: Task | undefined;
  #work = 0;

  spawn(task: Task): void {
    this.#pending.add(task);
  }

  read<Item>(cell: Cell<Item>): readonly Item[] {
    if (this.#current) cell.readers.add(this.#current);
    this.#spend(cell.items.length);
    return cell.items;
  }

  add<Item>(cell: Cell<Item>, items: readonly Item[]): void {
    this.#spend(items.length);
    const before = cell.items.length;
    for (const item of items) {
      if (cell.present.has(item)) continue;
      cell.present.add(item);
      cell.items.push(item);
    }
    if (cell.items.length > before) for (const reader of cell.readers) this.#pending.add(reader);
  }

  /** Throws a RangeError past the work limit, as V8 does past the stack's. */
  run(): void {
    for (const task of this.#pending) {
      this.#pending.delete(task);
      this.#current = task;
      task();
    }
    this.#current = undefined;
  }

  #spend(items: number): void {
    this.#work += items + 1;
    if (this.#work > WORK_LIMIT) throw new RangeError("work limit");
  }
}
