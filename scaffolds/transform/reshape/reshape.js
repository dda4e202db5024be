// Gives each entry the shape that its destination expects.

function process(text) {
  const entry = JSON.parse(text);
  const line = `${entry.level} ${entry.service}: ${entry.message}`;
  return JSON.stringify({ id: entry.id, line });
}
