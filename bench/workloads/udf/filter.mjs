// filter.js as a module.
export default (record) =>
  record.resource.type === "dataflow_step" || /%2Fstdout$/.test(record.logName) ? null : record;
