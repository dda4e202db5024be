// Hides who an entry is about.

interface Entry {
  email: string;
  ip?: string;
}

export default function redact(entry: Entry): Entry {
  entry.email = entry.email.replace(/^[^@]*/, "hidden");
  delete entry.ip;
  return entry;
}
