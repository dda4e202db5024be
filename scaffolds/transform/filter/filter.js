// Drops debugging entries.

function process(text) {
  const entry = JSON.parse(text);
  if (entry.level === "DEBUG") return undefined;
  return JSON.stringify(entry);
}
