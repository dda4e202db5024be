// Drops debugging entries.

interface Entry {
  level: string;
}

export default function filter(entry: Entry): Entry | undefined {
  if (entry.level === "DEBUG") return undefined;
  return entry;
}
