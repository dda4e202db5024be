// Adds the team that owns each entry's service.

interface Entry {
  service: string;
  team?: string;
}

const TEAMS = new Map([
  ["shop", "storefront"],
  ["billing", "payments"],
]);

export default function enrich(entry: Entry): Entry {
  entry.team = TEAMS.get(entry.service) ?? "unknown";
  return entry;
}
