#include "core/parser.h"

namespace headrace {

void AddParsed(Parsing::Part part, const Parser& parser, const std::shared_ptr<File>& file,
               uint64_t& records, Batch& batch) {
  batch.records = std::move(part.records);
  batch.origins.resize(batch.records.size());
  for (Origin& origin : batch.origins) origin.record = ++records;
  batch.is_midway = !part.is_last && records > 0;
  if (!part.failure) return;
  batch.unreadable.push_back({.origin = {++records},
                              .error = std::move(*part.failure),
                              .overflow = file,
                              .parser = parser.name(),
                              .parser_version = parser.version()});
}

}  // namespace headrace
