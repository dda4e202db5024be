// enrich.js as a module.
const APP_BY_CALLER = { "svc1@example.com": "billing", "svc2@example.com": "search" };

const callerToAppIdLookup = (caller) => APP_BY_CALLER[caller] || "other";

export default (record) => {
  const data = record.data && record.attributes ? record.data : record;
  data.inputSubscription = "splunk-dataflow-pipeline";
  if (data.protoPayload?.authenticationInfo) {
    data.appId = callerToAppIdLookup(data.protoPayload.authenticationInfo.principalEmail);
  }
  return record;
};
