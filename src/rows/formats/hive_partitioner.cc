#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/api.h>

#include <algorithm>
#include <climits>

#include "core/limits.h"
#include "core/text.h"
#include "rows/columns/columns.h"
#include "rows/formats/hive.h"
#include "rows/formats/parquet.h"
#include "rows/formats/row_reader.h"
#include "storage/store.h"
#include "tables/partitions.h"

namespace headrace {
namespace {

constexpr size_t kHeldBytes = size_t{64} << 20;
/// What Arrow needs to describe one column of a slice, about.
constexpr size_t kSliceBytes = 256;

/// A batch, with the partition columns apart from the rest.
struct Separated {
  std::vector<std::string> names;
  arrow::ArrayVector values;
  BatchPtr rest;
  std::vector<Failure> failures;
};

Result<ArrayPtr> ColumnNamed(const arrow::RecordBatch& rows, const std::string& name) {
  if (ArrayPtr column = rows.GetColumnByName(name)) return column;
  const std::vector<std::string> names = rows.schema()->field_names();
  return BadUsage("there is no column `{}` to partition by", name)
      .Hint("{}", Suggest(name, std::vector<std::string_view>(names.begin(), names.end())));
}

void RejectNanoseconds(const arrow::Array& values, const std::string& name,
                       std::vector<Failure>& failures) {
  if (values.type_id() != arrow::Type::TIMESTAMP ||
      static_cast<const arrow::TimestampType&>(*values.type()).unit() != arrow::TimeUnit::NANO)
    return;
  for (uint32_t row = 0; row < values.length(); ++row) {
    if (values.IsValid(row) &&
        static_cast<const arrow::TimestampArray&>(values).Value(row) % 1000 != 0) {
      failures.push_back(
          {row,
           Failed("`{}` is finer than a microsecond, which a folder's name cannot hold", name)});
    }
  }
}

Result<Separated> Separate(const BatchPtr& rows, const std::vector<std::string>& partition_by) {
  Separated parts{.rest = rows};
  Json types = Json::object();
  for (const std::string& wanted : partition_by) {
    const auto [name, date_of] = tables::PartitionChoice::Parse(wanted);
    const bool is_date = !date_of.empty();
    HR_ASSIGN(ArrayPtr values, ColumnNamed(*rows, is_date ? date_of : name));
    if (is_date) {
      HR_ASSIGN(values, tables::DateOf(*values, date_of, parts.failures));
      if (rows->GetColumnByName(name))
        return BadUsage("`{}` would add the column `{}`, which the rows already have", wanted,
                        name);
    }
    if (std::ranges::count(parts.names, name) > 0)
      return BadUsage("`{}` is twice among the partition columns", wanted);
    if (values->type_id() == arrow::Type::NA) {
      HR_ASSIGN(values, FromArrow(arrow::MakeArrayOfNull(arrow::utf8(), rows->num_rows())));
    } else if (tables::CanBeValue(*values->type())) {
      types[name] = TypeName(*values->type());
      RejectNanoseconds(*values, name, parts.failures);
    } else {
      return BadUsage("cannot partition by `{}`, which is {}", name, TypeName(*values->type()))
          .Hint("use text, whole numbers, booleans, dates or timestamps");
    }
    if (!is_date) {
      HR_ASSIGN(parts.rest,
                FromArrow(parts.rest->RemoveColumn(parts.rest->schema()->GetFieldIndex(name))));
    }
    parts.names.push_back(name);
    parts.values.push_back(std::move(values));
  }
  if (parts.rest->num_columns() == 0)
    return BadUsage("every column is a partition column, which leaves none for the files");
  parts.rest = parts.rest->ReplaceSchemaMetadata(
      arrow::key_value_metadata({std::string(kPartitionTypes)}, {Dump(types)}));
  return parts;
}

Result<std::string> FolderOf(const Separated& parts, const std::vector<tables::Value>& values) {
  std::string folder;
  for (size_t i = 0; i < values.size(); ++i) {
    std::string text(tables::kNullPartition);
    if (!values[i].is_null()) {
      text = tables::EscapeForPath(tables::ValueText(values[i], *parts.values[i]->type()));
      if (text == tables::kNullPartition) text.replace(0, 1, "%5F");
    }
    std::string name = tables::EscapeForPath(parts.names[i]) + '=' + text;
    // It would be hidden.
    if (name.starts_with('.')) name.replace(0, 1, "%2E");
    if (name.size() > NAME_MAX)
      return Failed(
          "the value of `{}` is too long for the name of a folder, which has at most {} bytes",
          parts.names[i], NAME_MAX);
    folder += name + '/';
  }
  return folder;
}

/// In batches of the usual size, between any two of which another file can begin.
Status HandOver(const std::string& folder, const arrow::RecordBatch& rows,
                const Partitioner::Receiver& receive) {
  const int64_t step =
      (rows.num_rows() / static_cast<int64_t>((SizeOf(rows) / kBatchBytes) + 1)) + 1;
  for (int64_t offset = 0; offset < rows.num_rows(); offset += step) {
    const Records part = ToRecords(rows.Slice(offset, step));
    HR_TRY(receive(folder, {.records = part.size(), .rows = part.rows}));
  }
  return {};
}

class HivePartitioner final : public Partitioner {
 public:
  explicit HivePartitioner(std::vector<std::string> partition_by)
      : partition_by_(std::move(partition_by)) {}

  Result<Encoded> Encode(const Records& records, size_t first_row) override {
    Encoded encoded{.write = [] { return Status(); }};
    if (records.size() <= first_row) return encoded;
    HR_ASSIGN(
        const Separated parts,
        Separate(records.rows->batch()->Slice(static_cast<int64_t>(first_row)), partition_by_));
    std::vector<uint32_t> order;
    std::vector<std::pair<std::string, int64_t>> sizes;
    std::map<uint32_t, Error> failures;
    for (const Failure& failure : parts.failures) failures.emplace(failure.row, failure.error);
    for (auto& [values, rows] : tables::GroupRows(parts.values, parts.rest->num_rows())) {
      std::erase_if(rows, [&](uint32_t row) { return failures.contains(row); });
      if (Result<std::string> folder = FolderOf(parts, values); !folder.ok()) {
        for (const uint32_t row : rows) failures.emplace(row, folder.error());
      } else if (!rows.empty()) {
        order.insert(order.end(), rows.begin(), rows.end());
        sizes.emplace_back(std::move(*folder), rows.size());
      }
    }
    for (auto& [row, error] : failures)
      encoded.rejected.push_back({static_cast<uint32_t>(first_row + row), std::move(error)});
    HR_ASSIGN(const Records sorted, Subset(ToRecords(parts.rest), order));
    encoded.write = [this, sorted, schema = parts.rest->schema(), sizes = std::move(sizes)] {
      if (!schema_ || !schema_->Equals(*schema, /*check_metadata=*/true)) {
        HR_TRY(Spill());
        schema_ = schema;
      }
      int64_t offset = 0;
      for (const auto& [folder, size] : sizes) {
        partitions_[folder].held.push_back(sorted.rows->batch()->Slice(offset, size));
        offset += size;
      }
      held_bytes_ += sorted.bytes() + (sizes.size() * schema_->num_fields() * kSliceBytes);
      return held_bytes_ < kHeldBytes ? Status() : Spill();
    };
    return encoded;
  }

  Status Drain(const Receiver& receive) override {
    std::unique_ptr<StoredFile> spill;
    if (spill_.is_open()) {
      HR_ASSIGN(spill, AsStoredFile(std::exchange(spill_, {})));
    }
    for (auto& [folder, partition] : partitions_) {
      for (const Spilled& piece : partition.spilled) {
        HR_ASSIGN(const BatchPtr rows, ReadBack(*spill, piece));
        HR_TRY(HandOver(folder, *rows, receive));
      }
      if (partition.held.empty()) continue;
      HR_ASSIGN(const BatchPtr rows, TakeHeld(partition));
      HR_TRY(HandOver(folder, *rows, receive));
    }
    Clear();
    return {};
  }

  void Clear() override {
    partitions_.clear();
    spill_ = {};
    held_bytes_ = spilled_bytes_ = 0;
  }

 private:
  struct Spilled {
    SchemaPtr schema;
    int64_t offset;
    int64_t size;
  };

  struct Partition {
    std::vector<Spilled> spilled;
    /// They follow those, and have schema_.
    arrow::RecordBatchVector held;
  };

  Result<BatchPtr> TakeHeld(Partition& partition) const {
    HR_ASSIGN(const BatchPtr rows,
              FromArrow(arrow::ConcatenateRecordBatches(std::exchange(partition.held, {}))));
    return rows->ReplaceSchemaMetadata(schema_->metadata());
  }

  Status Spill() {
    for (auto& [folder, partition] : partitions_) {
      if (partition.held.empty()) continue;
      if (!spill_.is_open()) {
        HR_ASSIGN(spill_, File::Temporary());
      }
      HR_ASSIGN(const BatchPtr rows, TakeHeld(partition));
      auto options = arrow::ipc::IpcWriteOptions::Defaults();
      options.max_recursion_depth = INT_MAX;
      HR_ASSIGN(const auto bytes, FromArrow(arrow::ipc::SerializeRecordBatch(*rows, options)));
      HR_TRY(spill_.Write(std::string_view(*bytes)));
      partition.spilled.push_back({schema_, spilled_bytes_, bytes->size()});
      spilled_bytes_ += bytes->size();
    }
    held_bytes_ = 0;
    return {};
  }

  static Result<BatchPtr> ReadBack(StoredFile& spill, const Spilled& piece) {
    HR_ASSIGN(const std::shared_ptr<arrow::Buffer> bytes,
              FromArrow(arrow::AllocateBuffer(piece.size)));
    HR_TRY(spill.ReadAt({bytes->mutable_data_as<char>(), static_cast<size_t>(piece.size)},
                        piece.offset));
    arrow::io::BufferReader input(bytes);
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.max_recursion_depth = INT_MAX;
    return FromArrow(arrow::ipc::ReadRecordBatch(piece.schema, nullptr, options, &input));
  }

  std::vector<std::string> partition_by_;
  SchemaPtr schema_;
  std::map<std::string, Partition> partitions_;
  size_t held_bytes_ = 0;
  File spill_;
  int64_t spilled_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Partitioner> NewHivePartitioner(std::vector<std::string> partition_by) {
  return std::make_unique<HivePartitioner>(std::move(partition_by));
}

}  // namespace headrace
