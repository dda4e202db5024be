// Hides who an entry is about.

function process(text) {
  const entry = JSON.parse(text);
  entry.email = entry.email.replace(/^[^@]*/, "hidden");
  delete entry.ip;
  return JSON.stringify(entry);
}
