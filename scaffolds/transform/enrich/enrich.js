// Adds the team that owns each entry's service.

const TEAMS = new Map([
  ["shop", "storefront"],
  ["billing", "payments"],
]);

function process(text) {
  const entry = JSON.parse(text);
  entry.team = TEAMS.get(entry.service) ?? "unknown";
  return JSON.stringify(entry);
}
