// Adds a field from the step's properties, and one from a lookup table.
const TEAM_BY_CALLER = new Map([
  ["reports@example.com", "finance"],
  ["deploy@example.com", "platform"],
]);

function process(text, context) {
  const entry = JSON.parse(text);
  entry.environment = context.properties.environment;
  const caller = entry.protoPayload?.authenticationInfo?.principalEmail;
  if (caller) entry.team = TEAM_BY_CALLER.get(caller) ?? "unknown";
  return JSON.stringify(entry);
}
