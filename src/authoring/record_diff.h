#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::authoring {

/// What stands for a field when the records are not both JSON objects or both lists.
inline constexpr std::string_view kWholeRecord = "(record)";

struct FieldChange {
  enum class Kind : uint8_t { kAdded, kRemoved, kChanged, kRetyped };

  Kind kind;
  /// Such as `items[2].price` or `labels."app.name"`.
  std::string path;
  /// The path without its indices, such as `items[].price`.
  std::string field;
  /// JSON, or a record's text. Empty where there is no value.
  std::string before;
  std::string after;
};

/// "added", "removed", "changed" or "changed type".
std::string_view NameOf(FieldChange::Kind kind);

/// How two records differ. Spacing, the order of keys and the spelling of a value do not count, and
/// numbers compare exactly. Text that is not JSON is compared whole. `ignored` holds values of
/// FieldChange::field, each with all that is inside it.
std::vector<FieldChange> DiffRecords(std::string_view before, std::string_view after,
                                     std::span<const std::string> ignored = {});

/// The same text for records that do not differ.
std::string IdentityOf(std::string_view record, std::span<const std::string> ignored);

/// The same for each field at the top of a record, by its key. Empty if it is no JSON object.
std::map<std::string, std::string> IdentitiesOfFields(std::string_view record,
                                                      std::span<const std::string> ignored);

}  // namespace headrace::authoring
