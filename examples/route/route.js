// Names an index for each entry. Throwing sends an entry that has none to the dead letters.
const INDEX_BY_RESOURCE = new Map([
  ["cloud_run_revision", "apps"],
  ["k8s_container", "apps"],
  ["gce_instance", "hosts"],
  ["dataflow_step", "jobs"],
]);

function process(text) {
  const entry = JSON.parse(text);
  const isAudit = entry.logName.includes("/cloudaudit.");
  const index = isAudit ? "audit" : INDEX_BY_RESOURCE.get(entry.resource.type);
  if (!index) throw new Error(`no index for resources of type ${entry.resource.type}`);
  entry._metadata = { index };
  return JSON.stringify(entry);
}
