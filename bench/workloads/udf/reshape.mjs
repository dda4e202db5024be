// reshape.js as a module.
export default (record) => {
  if (record.textPayload === undefined) return record;
  return { _metadata: { event: record.textPayload, fields: record.resource.labels } };
};
