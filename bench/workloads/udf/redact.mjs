// redact.js as a module.
export default (record) => {
  const audit = record.protoPayload;
  if (audit?.serviceData?.jobCompletedEvent) {
    audit.serviceData.jobCompletedEvent.job.jobConfiguration.query.query = "REDACTED";
    delete audit.requestMetadata.callerIp;
  }
  delete record.httpRequest?.remoteIp;
  return record;
};
