// Drops workers' chatter and applications' standard output, by returning nothing.
function process(text) {
  const entry = JSON.parse(text);
  if (entry.resource.type === "dataflow_step" || entry.logName.endsWith("%2Fstdout")) return;
  return text;
}
