#pragma once

#include "rows/columns/inferred_field.h"
#include "rows/columns/json_reader.h"

namespace headrace {

/// Widens a schema by JSON records.
class JsonLearner {
 public:
  /// As in ToRowsOptions.
  explicit JsonLearner(const std::vector<std::string>& only) : only_(only) {}

  /// The top-level fields of `message` as wide as it needs them, or none if `root` holds it. An
  /// error is the record's fault. `hints` has the types that the fields had as rows, or is null.
  Result<std::vector<InferredField>> Learn(const InferredField& root, std::string_view message,
                                           const TypePtr& hints);

 private:
  // Each is false when the walk has to end: at a fault, or at a change while it only looks.
  bool Value(JsonValue value, InferredField& field, int depth, bool is_loose);
  bool Members(simdjson::ondemand::object& object, InferredField& field, int depth, bool is_loose);
  bool Items(JsonValue& value, InferredField& field, int depth);
  bool Note(InferredField& field, const Seen& more, std::string_view text, bool is_loose);
  InferredField* Child(InferredField& field, std::string_view name);

  const std::vector<std::string>& only_;
  JsonReader reader_;
  const InferredField* root_ = nullptr;
  bool only_looks_ = true;
  std::vector<std::string_view> path_;
  Status fault_;
};

/// Whether `only`, as in ToRowsOptions, lets this top-level field through.
bool IsWanted(const std::vector<std::string>& only, std::string_view name);

}  // namespace headrace
