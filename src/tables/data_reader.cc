#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include "core/text.h"
#include "rows/formats/conform.h"
#include "tables/data_files.h"
#include "tables/partitions.h"
#include "tables/table_schema.h"

namespace headrace::tables {
namespace {

/// A file in a store, for Arrow's readers.
class StoredInput final : public arrow::io::RandomAccessFile {
 public:
  explicit StoredInput(std::unique_ptr<StoredFile> file) : file_(std::move(file)) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<int64_t> GetSize() override { return file_->size(); }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> ReadAt(int64_t position, int64_t bytes, void* out) override {
    bytes = Available(position, bytes);
    const headrace::Status read =
        bytes == 0 ? headrace::Status()
                   : file_->ReadAt({static_cast<char*>(out), static_cast<size_t>(bytes)}, position);
    return read.ok() ? arrow::Result<int64_t>(bytes) : arrow::Status::IOError(read.error().message);
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t position, int64_t bytes) override {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer,
                          arrow::AllocateBuffer(Available(position, bytes)));
    ARROW_RETURN_NOT_OK(ReadAt(position, buffer->size(), buffer->mutable_data()));
    return buffer;
  }
  arrow::Result<int64_t> Read(int64_t bytes, void* out) override {
    return ReadAt(Pass(bytes), bytes, out);
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t bytes) override {
    return ReadAt(Pass(bytes), bytes);
  }

 private:
  int64_t Available(int64_t position, int64_t bytes) const {
    return std::max<int64_t>(std::min(static_cast<int64_t>(file_->size()) - position, bytes), 0);
  }
  int64_t Pass(int64_t bytes) {
    return std::exchange(position_, position_ + Available(position_, bytes));
  }

  std::unique_ptr<StoredFile> file_;
  int64_t position_ = 0;
};

/// The field of `wanted` that a stored one is.
const arrow::Field* Counterpart(const arrow::Field& stored, const arrow::FieldVector& wanted) {
  const std::string id = FieldId(stored);
  const auto has_id = [](const auto& field) { return !FieldId(*field).empty(); };
  if (id.empty() || !std::ranges::any_of(wanted, has_id)) {
    for (const auto& field : wanted) {
      const int names = field->HasMetadata() ? field->metadata()->FindKey(kStoredNamesKey) : -1;
      if (names >= 0 &&
          std::ranges::count(Json::parse(field->metadata()->value(names)), Json(stored.name())) > 0)
        return field.get();
    }
    const int index = FindName(wanted, stored.name());
    const bool has_other_names = index >= 0 && wanted[index]->HasMetadata() &&
                                 wanted[index]->metadata()->Contains(kStoredNamesKey);
    return index < 0 || has_other_names ? nullptr : wanted[index].get();
  }
  const auto found =
      std::ranges::find(wanted, id, [](const auto& field) { return FieldId(*field); });
  return found == wanted.end() ? nullptr : found->get();
}

/// `stored` with the present name of each field, and an unusable one for a field that has gone.
arrow::FieldVector Renamed(const arrow::FieldVector& stored, const arrow::FieldVector& wanted);

TypePtr Renamed(const TypePtr& stored, const arrow::DataType& wanted) {
  if (stored->id() != wanted.id()) return stored;
  if (stored->id() == arrow::Type::STRUCT)
    return arrow::struct_(Renamed(stored->fields(), wanted.fields()));
  if (stored->id() == arrow::Type::LIST)
    return arrow::list(
        stored->field(0)->WithType(Renamed(stored->field(0)->type(), *wanted.field(0)->type())));
  if (stored->id() != arrow::Type::MAP) return stored;
  const auto& map = static_cast<const arrow::MapType&>(*stored);
  return arrow::map(map.key_type(),
                    map.item_field()->WithType(Renamed(
                        map.item_type(), *static_cast<const arrow::MapType&>(wanted).item_type())));
}

arrow::FieldVector Renamed(const arrow::FieldVector& stored, const arrow::FieldVector& wanted) {
  arrow::FieldVector renamed;
  for (const auto& field : stored) {
    const arrow::Field* present = Counterpart(*field, wanted);
    renamed.push_back(
        present == nullptr
            ? field->WithName(std::string(1, '\0'))
            : field->WithName(present->name())->WithType(Renamed(field->type(), *present->type())));
  }
  return renamed;
}

std::shared_ptr<arrow::ArrayData> Retyped(const arrow::ArrayData& data, const TypePtr& type) {
  std::shared_ptr<arrow::ArrayData> copy = data.Copy();
  copy->type = type;
  for (int i = 0; i < type->num_fields(); ++i)
    copy->child_data[i] = Retyped(*data.child_data[i], type->field(i)->type());
  return copy;
}

class DataFileStream final : public RowStream {
 public:
  DataFileStream(std::unique_ptr<RowStream> stored, std::string path, SchemaPtr wanted)
      : stored_(std::move(stored)),
        path_(std::move(path)),
        wanted_(std::move(wanted)),
        fields_(Renamed(stored_->schema()->fields(), wanted_->fields())) {}

  Status AddPartition(const std::shared_ptr<arrow::Field>& field, const Value& value) {
    if (!field || FindName(fields_, field->name()) >= 0) return {};
    HR_ASSIGN(const ArrayPtr one, ArrayOf(value, field->type()));
    HR_ASSIGN(constants_.emplace_back(), FromArrow(one->GetScalar(0)));
    fields_.push_back(field);
    return {};
  }

  SchemaPtr schema() const override { return wanted_; }
  uint64_t SkipSome(uint64_t rows) override { return stored_->SkipSome(rows); }
  double progress() const override { return stored_->progress(); }

  Result<BatchPtr> Next() override {
    Result<BatchPtr> rows = Guarded("it is damaged", [&] { return Read(); });
    return rows.ok() ? rows : Failed("cannot read {}: {}", path_, rows.error().message);
  }

 private:
  Result<BatchPtr> Read() {
    HR_ASSIGN(const BatchPtr rows, stored_->Next());
    if (!rows) return nullptr;
    arrow::ArrayVector columns;
    for (int i = 0; i < rows->num_columns(); ++i)
      columns.push_back(arrow::MakeArray(Retyped(*rows->column_data(i), fields_[i]->type())));
    for (const auto& constant : constants_) {
      HR_ASSIGN(columns.emplace_back(),
                FromArrow(arrow::MakeArrayFromScalar(*constant, rows->num_rows())));
    }
    return Conform(
        arrow::RecordBatch::Make(arrow::schema(fields_), rows->num_rows(), std::move(columns)),
        wanted_);
  }

  std::unique_ptr<RowStream> stored_;
  std::string path_;
  SchemaPtr wanted_;
  /// The file's, and then those of `constants_`.
  arrow::FieldVector fields_;
  arrow::ScalarVector constants_;
};

}  // namespace

Result<ArrowInput> OpenInput(const TableLog& log, const std::string& path) {
  std::shared_ptr<Store> store = log.store();
  std::string name = path;
  if (path.starts_with('/') || path.starts_with("file:") || IsRemote(path)) {
    HR_ASSIGN(store, OpenStore(path.substr(0, path.rfind('/'))));
    name = path.substr(path.rfind('/') + 1);
  }
  HR_ASSIGN(std::unique_ptr<StoredFile> file, store->Open(name));
  if (!file) return Failed("its file {} is missing", path);
  return std::make_shared<StoredInput>(std::move(file));
}

Result<std::unique_ptr<RowStream>> OpenDataFile(const TableLog& log, const TableLayout& layout,
                                                const DataFile& file, const SchemaPtr& wanted) {
  HR_ASSIGN(const ArrowInput input, OpenInput(log, file.path));
  const auto is_wanted = [&](const arrow::Field& field) {
    return Counterpart(field, wanted->fields()) != nullptr;
  };
  auto stored = Guarded("it is damaged", [&] { return OpenParquetColumns(input, is_wanted); });
  if (!stored.ok()) return Failed("cannot read {}: {}", file.path, stored.error().message);
  auto stream = std::make_unique<DataFileStream>(std::move(*stored), file.path, wanted);
  for (size_t i = 0; i < layout.partitions.size() && i < file.partition.size(); ++i) {
    if (layout.partitions[i].transform.empty())
      HR_TRY(stream->AddPartition(wanted->GetFieldByName(layout.partitions[i].column),
                                  file.partition[i]));
  }
  return stream;
}

Status ForEachBatch(const TableLog& log, const TableLayout& layout, const DataFile& file,
                    const SchemaPtr& wanted, const std::function<Status(const BatchPtr&)>& take) {
  HR_ASSIGN(const auto stream, OpenDataFile(log, layout, file, wanted));
  for (;;) {
    HR_ASSIGN(const BatchPtr rows, stream->Next());
    if (!rows) return {};
    HR_TRY(take(rows));
  }
}

Result<arrow::RecordBatchVector> ReadDataFile(const TableLog& log, const TableLayout& layout,
                                              const DataFile& file, const SchemaPtr& wanted) {
  arrow::RecordBatchVector batches;
  HR_TRY(ForEachBatch(log, layout, file, wanted, [&](const BatchPtr& rows) {
    batches.push_back(rows);
    return Status();
  }));
  return batches;
}

}  // namespace headrace::tables
