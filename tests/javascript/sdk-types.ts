// What sdk/typescript accepts and refuses. The linter's tsc checks this file; nothing runs it.

import { Retry, type Step } from "headrace";

interface Entry {
  id: number;
}

export const accepted: Step<Entry, Entry>[] = [
  (entry) => entry,
  (entry) => [entry, "text", null],
  () => {},
  async (entry, { properties, secrets, log }) => {
    log(properties.team?.length, await Promise.resolve(entry));
    if (secrets.key === undefined) throw new Retry("no key yet");
    return entry;
  },
];

export const refused: Step<Entry, Entry>[] = [
  // @ts-expect-error A number is a dead letter.
  (entry) => entry.id,
  // @ts-expect-error A property may be missing.
  (_, { properties }) => properties.team.trim(),
  (_, { secrets }) => {
    // @ts-expect-error The context is frozen.
    secrets.key = "";
  },
];
