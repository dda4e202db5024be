#include "tables/delta/definition.h"

#include <arrow/api.h>

#include <algorithm>

#include "core/text.h"
#include "tables/delta/schema.h"
#include "tables/uuid.h"

namespace headrace::tables::delta {
namespace {

/// The protocol versions from which a table lists its features by name.
constexpr int kListingReader = 3;
constexpr int kListingWriter = 7;

/// A feature that we implement, or whose use shows in the metadata and is refused there.
struct Feature {
  std::string_view name;
  /// The first writer version that has it without listing it.
  int implied_from = kListingWriter;
};

constexpr std::array<Feature, 13> kFeatures = {{
    {"appendOnly", 2},
    {"invariants", 2},
    {"checkConstraints", 3},
    {"changeDataFeed", 4},
    {"generatedColumns", 4},
    {"columnMapping", 5},
    {"identityColumns", 6},
    {"allowColumnDefaults"},
    {"domainMetadata"},
    {"inCommitTimestamp"},
    {"timestampNtz"},
    {"vacuumProtocolCheck"},
    {"variantType"},
}};

struct ColumnRule {
  std::string_view key;
  std::string_view description;
};

constexpr std::array<ColumnRule, 4> kColumnRules = {{
    {"delta.invariants", "an invariant (`invariants`)"},
    {"delta.generationExpression", "generated values (`generatedColumns`)"},
    {"delta.identity.start", "identity values (`identityColumns`)"},
    {"CURRENT_DEFAULT", "a default value (`allowColumnDefaults`)"},
}};

/// "deletionVectors" as "deletion vectors (`deletionVectors`)".
std::string Describe(const std::string& feature) {
  std::string words;
  for (const char c : feature) {
    if (c >= 'A' && c <= 'Z') words += ' ';
    words += c;
  }
  return fmt::format("{} (`{}`)", Lowercase(words), feature);
}

Error Unsupported(std::string_view what) {
  return Failed("it uses {}, which Headrace does not support", what);
}

/// `side` is "Reader" or "Writer".
Status CheckProtocol(const Json& protocol, const std::string& side, int newest) {
  const int version = protocol.at("min" + side + "Version");
  if (version > newest) return Unsupported(fmt::format("{} version {}", Lowercase(side), version));
  std::vector<std::string> unknown;
  for (const Json& feature : protocol.value(Lowercase(side) + "Features", Json())) {
    const std::string name = feature;
    if (std::ranges::find(kFeatures, name, &Feature::name) == kFeatures.end())
      unknown.push_back(Describe(name));
  }
  std::ranges::sort(unknown);
  return unknown.empty() ? Status() : Unsupported(Join(unknown, " and "));
}

/// `protocol` is null for a new table.
Json WithZonelessTimestamps(const Json& protocol) {
  Json readers = Json::array();
  Json writers = Json::array();
  if (!protocol.is_null()) {
    const int reader = protocol.at("minReaderVersion");
    const int writer = protocol.at("minWriterVersion");
    if (reader == kListingReader) readers = protocol.at("readerFeatures");
    if (writer == kListingWriter) writers = protocol.at("writerFeatures");
    for (const Feature& feature : kFeatures) {
      if (writer < kListingWriter && writer >= feature.implied_from)
        writers.push_back(feature.name);
    }
    if (std::ranges::count(readers, Json("timestampNtz")) > 0) return protocol;
    if (reader < kListingReader && std::ranges::count(writers, Json("columnMapping")) > 0)
      readers.push_back("columnMapping");
  }
  readers.push_back("timestampNtz");
  writers.push_back("timestampNtz");
  return {{"minReaderVersion", kListingReader},
          {"minWriterVersion", kListingWriter},
          {"readerFeatures", readers},
          {"writerFeatures", writers}};
}

}  // namespace

std::string Definition::Property(const std::string& name) const {
  if (!metadata.contains("configuration") || !metadata["configuration"].contains(name)) return {};
  const Json& value = metadata["configuration"][name];
  return value.is_null() ? ""
                         : Lowercase(value.is_string() ? value.get<std::string>() : Dump(value));
}

std::optional<std::chrono::milliseconds> Definition::Interval(const std::string& name) const {
  using namespace std::chrono;
  constexpr milliseconds kCentury = years(100);
  static const std::map<std::string_view, milliseconds> units = {
      {"millisecond", 1ms}, {"second", 1s},   {"minute", 1min},
      {"hour", 1h},         {"day", days(1)}, {"week", weeks(1)}};
  const std::string text = Property(name);
  if (text.empty()) return std::nullopt;
  std::vector<std::string_view> words = Split(text, ' ');
  std::erase_if(words, [](std::string_view word) { return word.empty() || word == "interval"; });
  if (words.empty() || words.size() % 2 != 0) return kCentury;
  milliseconds total{};
  for (size_t i = 0; i < words.size(); i += 2) {
    const std::optional<uint64_t> count = ParseCount(words[i]);
    const auto unit = units.find(words[i + 1].substr(0, words[i + 1].find_last_not_of('s') + 1));
    if (!count || unit == units.end() || std::cmp_greater(*count, kCentury / unit->second))
      return kCentury;
    total += unit->second * static_cast<int64_t>(*count);
  }
  return total;
}

Status Definition::CheckReadable() const {
  if (protocol.is_null() || metadata.is_null())
    return Failed("its log has no `protocol` or no `metaData`");
  HR_TRY(CheckProtocol(protocol, "Reader", kListingReader));
  const std::string mapping = Property("delta.columnMapping.mode");
  if (!mapping.empty() && mapping != "none") return Unsupported(Describe("columnMapping"));
  const std::string provider = metadata.at("format").at("provider");
  return provider == "parquet" ? Status() : Unsupported(fmt::format("`{}` files", provider));
}

Status Definition::CheckWritable(Operation operation) const {
  if (protocol.is_null()) return {};
  HR_TRY(CheckProtocol(protocol, "Writer", kListingWriter));
  if (Property("delta.enableInCommitTimestamps") == "true")
    return Unsupported("in-commit timestamps (`inCommitTimestamp`)");
  if (!Property("delta.setTransactionRetentionDuration").empty()) {
    return Failed(
               "it sets `delta.setTransactionRetentionDuration`, so other writers could discard "
               "the record of what has been delivered")
        .Hint("unset that property");
  }
  const Json configuration = metadata.value("configuration", Json::object());
  for (const auto& property : configuration.items()) {
    if (Lowercase(property.key()).starts_with("delta.constraints."))
      return Unsupported(
          fmt::format("the check constraint `{}` (`checkConstraints`)", property.key()));
  }
  for (const Json* field : AllFields(schema)) {
    for (const ColumnRule& rule : kColumnRules) {
      if (field->contains("metadata") && field->at("metadata").contains(rule.key)) {
        return Unsupported(
            fmt::format("{} in the column `{}`", rule.description, field->value("name", "")));
      }
    }
  }
  if (operation == Operation::kAppend || operation == Operation::kCompact) return {};
  if (Property("delta.appendOnly") == "true")
    return Failed("it sets `delta.appendOnly`, so its rows cannot be changed or removed");
  if (Property("delta.enableChangeDataFeed") == "true")
    return Failed("it has a {}, so Headrace can only append to it", Describe("changeDataFeed"));
  return {};
}

bool Definition::TakesOurCheckpoints() const {
  return Property("delta.checkpoint.writeStatsAsStruct") != "true" &&
         Property("delta.checkpoint.writeStatsAsJson") != "false";
}

Result<TableLayout> Definition::Layout() const {
  TableLayout layout;
  HR_ASSIGN(layout.schema, ReadSchema(schema));
  for (const Json& column : metadata.at("partitionColumns")) {
    const std::string name = column;
    if (!layout.schema->GetFieldByName(name))
      return Failed("its schema lacks the partition column `{}`", name);
    layout.partitions.push_back({name});
  }
  return layout;
}

Result<Definition> Definition::With(const TableLayout& layout) const {
  Definition next = *this;
  if (metadata.is_null()) {
    next.protocol = {{"minReaderVersion", 1}, {"minWriterVersion", 2}};
    next.metadata = {{"id", NewUuid()},
                     {"format", {{"provider", "parquet"}, {"options", Json::object()}}},
                     {"configuration", Json::object()},
                     {"createdTime", Now().time_since_epoch().count()}};
  }
  if (HasZonelessTimestamp(layout.schema->fields()))
    next.protocol = WithZonelessTimestamps(protocol);
  HR_ASSIGN(next.schema, WriteSchema(*layout.schema, schema));
  if (next.schema != schema) next.metadata["schemaString"] = Dump(next.schema);
  Json& columns = next.metadata["partitionColumns"] = Json::array();
  for (const PartitionField& field : layout.partitions) columns.push_back(field.column);
  return next;
}

}  // namespace headrace::tables::delta
