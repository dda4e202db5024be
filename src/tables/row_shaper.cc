#include "tables/row_shaper.h"

#include <arrow/api.h>
#include <openssl/evp.h>

#include <numeric>

#include "core/text.h"
#include "rows/columns/columns.h"
#include "rows/columns/seen.h"
#include "tables/table_schema.h"

namespace headrace::tables {
namespace {

using arrow::Type;

/// A folder's name can have 255 bytes, and escapes lengthen it.
constexpr size_t kMaxPartitionBytes = 240;

/// The MD5 of each row's values as JSON, with commas between them.
Result<ArrayPtr> RowIds(const arrow::ArrayVector& columns, int64_t rows) {
  arrow::StringBuilder ids;
  std::string text;
  for (int64_t row = 0; row < rows; ++row) {
    text.clear();
    for (const ArrayPtr& column : columns)
      AppendJson(*column, row, text.empty() ? text : text += ',');
    std::array<uint64_t, 2> digest{};
    if (EVP_Digest(text.data(), text.size(), reinterpret_cast<unsigned char*>(digest.data()),
                   nullptr, EVP_md5(), nullptr) != 1)
      return Failed("MD5 is not available");
    HR_TRY(FromArrow(ids.Append(fmt::format("{:016x}{:016x}", __builtin_bswap64(digest[0]),
                                            __builtin_bswap64(digest[1])))));
  }
  return FromArrow(ids.Finish());
}

Status AddAuditColumns(const std::string& preset, const arrow::ArrayVector& identity, Instant now,
                       int64_t rows, arrow::FieldVector& fields, arrow::ArrayVector& columns) {
  const AuditColumns names = AuditColumns::Named(preset);
  const auto put = [&](const std::string& name, const arrow::Scalar& value) -> Status {
    HR_ASSIGN(const ArrayPtr column, FromArrow(arrow::MakeArrayFromScalar(value, rows)));
    PutColumn(name, column, fields, columns);
    return {};
  };
  if (!names.status.empty()) {
    HR_ASSIGN(const ArrayPtr ids, RowIds(identity, rows));
    PutColumn("ziw_row_id", ids, fields, columns);
  }
  const arrow::TimestampScalar time(now.time_since_epoch().count() * 1000, arrow::TimeUnit::MICRO,
                                    "UTC");
  HR_TRY(put(names.created, time));
  HR_TRY(put(names.updated, time));
  if (names.status.empty()) return {};
  HR_TRY(put(names.status, arrow::StringScalar("I")));
  return put("ziw_sec_p", arrow::Int32Scalar(0));
}

}  // namespace

AuditColumns AuditColumns::Named(const std::string& preset) {
  if (preset == "infoworks")
    return {"ziw_created_timestamp", "ziw_updated_timestamp", "ziw_status_flag"};
  return preset == "times" ? AuditColumns{"_created_at", "_updated_at"} : AuditColumns();
}

const arrow::FieldVector& ChangeFields() {
  static const arrow::FieldVector kFields{
      arrow::field("key", arrow::binary()), arrow::field("order", arrow::binary()),
      arrow::field("kind", arrow::int8()), arrow::field("unchanged", arrow::binary()),
      arrow::field("arrival", arrow::int64())};
  return kFields;
}

Result<std::shared_ptr<const RowShaper>> RowShaper::Make(const TableLog& log, WriteRules rules,
                                                         const SchemaPtr& input,
                                                         TableLayout& layout) {
  std::shared_ptr<RowShaper> shaper(new RowShaper(log, std::move(rules), input));
  TableLayout grown = layout;
  HR_TRY(shaper->Plan(grown));
  layout = shaper->layout_ = grown;
  return shaper;
}

/// `name` may be as the table spells it.
Result<int> RowShaper::FindInput(const std::string& name, std::string_view role) const {
  arrow::FieldVector stored;
  std::vector<std::string_view> names;
  for (const auto& field : input_->fields()) {
    stored.push_back(field->WithName(log_.StorableName(field->name())));
    names.push_back(field->name());
  }
  const int index = FindName(stored, log_.StorableName(name));
  if (index < 0)
    return BadUsage("the rows have no column `{}` {}", name, role).Hint("{}", Suggest(name, names));
  if (stored[index]->type()->num_fields() > 0)
    return BadUsage("`{}` is {}, which is no column {}", name, TypeName(*stored[index]->type()),
                    role);
  return index;
}

Status RowShaper::FindMarkers() {
  for (const std::string& name : rules_.key) {
    HR_ASSIGN(key_.emplace_back(), FindInput(name, "to be the key"));
  }
  if (!rules_.order_by.empty()) lacking_ = FindInput(rules_.order_by, "to order by").status();
  for (const auto& [name, source] : rules_.dates) {
    if (lacking_.ok()) lacking_ = FindInput(source, "whose date to partition by").status();
    const int taken = FindName(input_->fields(), name);
    if (taken < 0 || input_->field(taken)->type()->id() == Type::DATE32) continue;
    return BadUsage("the rows have a column `{}`, which is also the name for the date of `{}`",
                    name, source)
        .Hint("drop or rename it in a step");
  }
  if (key_.empty()) return lacking_;
  operation_ = input_->GetFieldIndex("_cdc_op");
  unchanged_ = input_->GetFieldIndex("_cdc_unchanged");
  deleted_ = input_->GetFieldIndex("_cdc_deleted");
  if (deleted_ < 0) deleted_ = input_->GetFieldIndex("_hoodie_is_deleted");
  // A marker that the user names can be absent from input that has no delete.
  if (!rules_.delete_marker.empty()) deleted_ = FindName(input_->fields(), rules_.delete_marker);
  return deleted_ < 0 ? lacking_ : Status();
}

Status RowShaper::Plan(TableLayout& layout) {
  HR_TRY(FindMarkers());
  std::vector<Failure> none;
  HR_ASSIGN(const BatchPtr empty, EmptyBatch(input_));
  HR_ASSIGN(const BatchPtr extended, Extend(*empty, {}, none));
  arrow::FieldVector fields = extended->schema()->fields();

  // These have to be in the table, typed or not; and a table has to have a column.
  std::vector<std::string> needed = rules_.key;
  for (const PartitionChoice& choice : rules_.partitions) {
    if (choice.date_of.empty() && !rules_.dates.contains(choice.column))
      HR_TRY(FindInput(choice.column, "to partition by"));
    needed.push_back(choice.column);
  }
  for (const PartitionField& field : rules_.kept_partitions) needed.push_back(field.column);
  const auto is_untyped = [](const auto& field) { return field->type()->id() == Type::NA; };
  const bool needs_all = !layout.schema && std::ranges::all_of(fields, is_untyped);
  for (auto& field : fields) {
    const auto is_it = [&](const std::string& name) {
      return Lowercase(log_.StorableName(name)) == Lowercase(log_.StorableName(field->name()));
    };
    if (is_untyped(field) && (needs_all || std::ranges::any_of(needed, is_it)))
      field = field->WithType(arrow::utf8());
  }
  const bool is_new = !layout.schema;
  HR_ASSIGN(layout.schema, Evolve(log_, layout.schema, arrow::Schema(fields)));

  const auto stored_name = [&](const std::string& name) {
    const int index = FindName(layout.schema->fields(), log_.StorableName(name));
    return index < 0 ? log_.StorableName(name) : layout.schema->field(index)->name();
  };
  if (!rules_.key.empty()) {
    layout.key.clear();
    std::ranges::transform(rules_.key, std::back_inserter(layout.key), stored_name);
    layout.order_by = rules_.order_by.empty() ? "" : stored_name(rules_.order_by);
  }
  if (is_new) layout.partitions = rules_.kept_partitions;
  for (size_t i = 0; is_new && i < rules_.partitions.size(); ++i)
    layout.partitions.push_back({stored_name(rules_.partitions[i].column)});
  return {};
}

Result<BatchPtr> RowShaper::Extend(const arrow::RecordBatch& rows, Instant now,
                                   std::vector<Failure>& failures) const {
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (int i = 0; i < rows.num_columns(); ++i) {
    if (i == deleted_ || i == operation_ || i == unchanged_) continue;
    fields.push_back(rows.schema()->field(i));
    columns.push_back(rows.column(i));
  }
  arrow::ArrayVector identity = key_.empty() ? columns : arrow::ArrayVector();
  for (const int index : key_) identity.push_back(rows.column(index));
  for (const auto& [name, source] : rules_.dates) {
    const Result<int> index = FindInput(source, "");
    const ArrayPtr times =
        index.ok() ? rows.column(*index) : std::make_shared<arrow::NullArray>(rows.num_rows());
    HR_ASSIGN(const ArrayPtr dates, DateOf(*times, source, failures));
    PutColumn(name, dates, fields, columns);
  }
  if (!AuditColumns::Named(rules_.audit).created.empty())
    HR_TRY(AddAuditColumns(rules_.audit, identity, now, rows.num_rows(), fields, columns));
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows.num_rows(),
                                  std::move(columns));
}

Result<std::vector<ChangeKind>> RowShaper::Kinds(const arrow::RecordBatch& rows,
                                                 std::vector<Failure>& failures) const {
  std::vector<ChangeKind> kinds(rows.num_rows(), ChangeKind::kUpsert);
  if (deleted_ < 0) return kinds;
  const ArrayPtr column = rows.column(deleted_);
  const auto* operations =
      operation_ < 0 ? nullptr
                     : dynamic_cast<const arrow::StringArray*>(rows.column(operation_).get());
  std::string text;
  for (uint32_t row = 0; row < kinds.size(); ++row) {
    if (column->IsNull(row)) continue;
    text.clear();
    AppendJson(*column, row, text);
    if (text == "true" || text == "1" || Lowercase(text) == "\"true\"") {
      kinds[row] = operations != nullptr && operations->GetView(row) == "truncate"
                       ? ChangeKind::kTruncate
                       : ChangeKind::kDelete;
    } else if (text != "false" && text != "0" && Lowercase(text) != "\"false\"") {
      failures.push_back({row, Failed("`{}` marks deletes, and is {:.40} rather than true or false",
                                      rows.column_name(deleted_), text)});
    }
  }
  return kinds;
}

Result<ArrayPtr> RowShaper::Unchanged(const arrow::RecordBatch& rows) const {
  const auto* lists = unchanged_ < 0
                          ? nullptr
                          : dynamic_cast<const arrow::ListArray*>(rows.column(unchanged_).get());
  const auto* names =
      lists == nullptr ? nullptr : dynamic_cast<const arrow::StringArray*>(lists->values().get());
  if (names == nullptr) return FromArrow(arrow::MakeArrayOfNull(arrow::binary(), rows.num_rows()));
  arrow::BinaryBuilder joined;
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    std::string text;
    for (int32_t i = 0; lists->IsValid(row) && i < lists->value_length(row); ++i) {
      const int index = FindName(layout_.schema->fields(),
                                 log_.StorableName(names->GetString(lists->value_offset(row) + i)));
      if (index >= 0) (text += layout_.schema->field(index)->name()) += '\0';
    }
    HR_TRY(FromArrow(text.empty() ? joined.AppendNull() : joined.Append(text)));
  }
  return FromArrow(joined.Finish());
}

Status RowShaper::Check(const arrow::RecordBatch& fitted, const std::vector<ChangeKind>& kinds,
                        const arrow::Array& unchanged, std::vector<Failure>& failures) const {
  const auto require = [&](const ArrayPtr& column, const auto& applies, const Error& error) {
    for (uint32_t row = 0; (!column || column->null_count() > 0) && row < kinds.size(); ++row) {
      if ((!column || column->IsNull(row)) && applies(row)) failures.push_back({row, error});
    }
  };
  const auto is_upsert = [&](uint32_t row) { return kinds[row] == ChangeKind::kUpsert; };
  for (size_t i = 0; i < key_.size(); ++i) {
    require(
        fitted.GetColumnByName(layout_.key[i]),
        [&](uint32_t row) { return kinds[row] != ChangeKind::kTruncate; },
        Failed("the key `{}` has no value", rules_.key[i]));
  }
  for (int i = 0; i < fitted.num_columns(); ++i) {
    if (!fitted.schema()->field(i)->nullable())
      require(
          fitted.column(i), [&](uint32_t row) { return is_upsert(row) && unchanged.IsNull(row); },
          NullInRequired(fitted.column_name(i)));
  }
  HR_ASSIGN(const arrow::ArrayVector partitions, PartitionColumns(log_, layout_, fitted));
  for (size_t i = 0; i < partitions.size(); ++i) {
    const auto* texts = dynamic_cast<const arrow::StringArray*>(partitions[i].get());
    const std::string& name = layout_.partitions[i].column;
    for (uint32_t row = 0; texts != nullptr && row < kinds.size(); ++row) {
      if (texts->IsNull(row) || !is_upsert(row)) continue;
      const std::string_view text = texts->GetView(row);
      if ((text.empty() || text == kNullPartition) && !log_.keeps_empty_partition_text()) {
        failures.push_back(
            {row, Failed("the partition `{}` is \"{}\", which this format would read back as null",
                         name, text)
                      .Hint("make it null, or other text, in a step")});
      } else if (3 * (name.size() + text.size()) > kMaxPartitionBytes &&
                 EscapeForPath(name).size() + EscapeForPath(text).size() > kMaxPartitionBytes) {
        failures.push_back(
            {row, Failed("the partition `{}` and its value are over the limit of {} bytes", name,
                         kMaxPartitionBytes)});
      }
    }
  }
  return {};
}

Result<ShapedRows> RowShaper::Shape(const arrow::RecordBatch& rows, Instant now,
                                    std::vector<Failure>& rejected) const {
  HR_ASSIGN(const BatchPtr extended, Extend(rows, now, rejected));
  HR_ASSIGN(BatchPtr fitted, Fit(log_, *extended, layout_.schema, rejected));
  HR_ASSIGN(std::vector<ChangeKind> kinds, Kinds(rows, rejected));
  HR_ASSIGN(const ArrayPtr unchanged, Unchanged(rows));
  HR_TRY(Check(*fitted, kinds, *unchanged, rejected));
  const int64_t count = rows.num_rows();
  if (std::ranges::count(kinds, ChangeKind::kUpsert) > 0) HR_TRY(lacking_);
  const bool is_ordered = !key_.empty() && !layout_.order_by.empty();
  const EncodedValues orders = EncodeOrders(
      is_ordered ? fitted->GetColumnByName(layout_.order_by) : nullptr, key_.empty() ? 0 : count);
  for (uint32_t row = 0; is_ordered && row < count; ++row) {
    if (!orders[row].empty() || (kinds[row] != ChangeKind::kUpsert && is_from_log())) continue;
    rejected.push_back({row, Failed("`{}` has no value to order the change by", rules_.order_by)});
  }
  std::ranges::stable_sort(rejected, {}, &Failure::row);
  rejected.erase(std::ranges::unique(rejected, {}, &Failure::row).begin(), rejected.end());

  ShapedRows shaped;
  shaped.sources.resize(count);
  std::iota(shaped.sources.begin(), shaped.sources.end(), 0);
  std::erase_if(shaped.sources, [&](uint32_t row) {
    return std::ranges::binary_search(rejected, row, {}, &Failure::row);
  });
  HR_ASSIGN(const Records kept, Subset(ToRecords(fitted), shaped.sources));
  shaped.rows = kept.rows->batch();
  if (key_.empty()) return shaped;

  arrow::ArrayVector key;
  for (const std::string& name : layout_.key) key.push_back(fitted->GetColumnByName(name));
  const arrow::ArrayVector controls{
      EncodeKeys(key, count).array(), orders.array(),
      std::make_shared<arrow::Int8Array>(count, arrow::Buffer::FromVector(std::move(kinds))),
      unchanged};
  const auto schema = arrow::schema({ChangeFields().begin(), ChangeFields().begin() + kArrival});
  HR_ASSIGN(const Records kept_controls,
            Subset(ToRecords(arrow::RecordBatch::Make(schema, count, controls)), shaped.sources));
  shaped.controls = kept_controls.rows->batch()->columns();
  return shaped;
}

}  // namespace headrace::tables
