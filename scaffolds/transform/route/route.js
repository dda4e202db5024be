// Sets the field that the sinks choose by. An entry with no route is a dead letter.

const ROUTES = new Map([
  ["shop", "apps"],
  ["billing", "finance"],
]);

function process(text) {
  const entry = JSON.parse(text);
  const route = ROUTES.get(entry.service);
  if (!route) throw new Error(`no route for ${entry.service}`);
  entry.route = route;
  return JSON.stringify(entry);
}
