// route.js as a module.
function splunkIndexLookup(entry) {
  if (/cloudaudit/.test(entry.logName)) return "audit";
  return entry.severity === "ERROR" ? "alerts" : "main";
}

export default (record) => {
  if (record.httpRequest?.status >= 500 && record.severity === "DEBUG") {
    throw new Error("server error logged at DEBUG");
  }
  record._metadata = { index: splunkIndexLookup(record), source: record.resource.type };
  return record;
};
