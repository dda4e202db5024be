// Reads a report of fixed-width lines. Throwing sets the whole file aside as a dead letter.

function parse(file) {
  const [title, ...lines] = file.text.split("\n");
  if (!title.includes("STOCK")) throw new Error("not a stock report");
  return lines
    .filter((line) => line.trim())
    .map((line) => ({ item: line.slice(0, 12).trim(), quantity: Number(line.slice(12)) }));
}
