// Gives each entry the shape that its destination expects.

interface Entry {
  id: number;
  level: string;
  service: string;
  message: string;
}

export default function reshape(entry: Entry): { id: number; line: string } {
  const line = `${entry.level} ${entry.service}: ${entry.message}`;
  return { id: entry.id, line };
}
