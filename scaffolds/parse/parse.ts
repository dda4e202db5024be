// Reads a report of fixed-width lines. Throwing sets the whole file aside as a dead letter.

interface Item {
  item: string;
  quantity: number;
}

export default function* parse(file: { text: string }): Generator<Item> {
  const [title = "", ...lines] = file.text.split("\n");
  if (!title.includes("STOCK")) throw new Error("not a stock report");
  for (const line of lines) {
    if (line.trim()) yield { item: line.slice(0, 12).trim(), quantity: Number(line.slice(12)) };
  }
}
