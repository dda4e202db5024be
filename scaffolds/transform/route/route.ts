// Sets the field that the sinks choose by. An entry with no route is a dead letter.

interface Entry {
  service: string;
  route?: string;
}

const ROUTES = new Map([
  ["shop", "apps"],
  ["billing", "finance"],
]);

export default function route(entry: Entry): Entry {
  const route = ROUTES.get(entry.service);
  if (!route) throw new Error(`no route for ${entry.service}`);
  entry.route = route;
  return entry;
}
