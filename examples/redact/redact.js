// Hides the text of queries, and removes IP addresses.
function process(text) {
  const entry = JSON.parse(text);
  if (entry.protoPayload?.query) entry.protoPayload.query = "REDACTED";
  delete entry.protoPayload?.requestMetadata?.callerIp;
  delete entry.httpRequest?.remoteIp;
  return JSON.stringify(entry);
}
