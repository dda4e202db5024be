// Turns an entry that wraps a line of text back into that line. Others pass as they are.
function process(text) {
  const entry = JSON.parse(text);
  if (entry.textPayload === undefined) return text;
  return `${entry.timestamp} ${entry.severity} ${entry.textPayload}`;
}
