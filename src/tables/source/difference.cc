#include "tables/source/difference.h"

#include <arrow/api.h>
#include <arrow/extension/json.h>
#include <xxhash.h>

#include <algorithm>

#include "rows/builtins/cdc/columns.h"
#include "rows/formats/conform.h"

namespace headrace::tables {
namespace {

using arrow::Type;
using Digest = std::pair<uint64_t, uint64_t>;

void AppendCount(int64_t count, std::string& out) {
  out.append(reinterpret_cast<const char*>(&count), sizeof count);
}

/// Bytes that are the same for two values of one type only if the values are.
void AppendIdentity(const arrow::Array& array, int64_t index, std::string& out) {
  const bool is_null = array.IsNull(index);
  out += is_null ? '0' : '1';
  if (is_null) return;
  switch (array.type_id()) {
    case Type::BOOL:
      out += static_cast<const arrow::BooleanArray&>(array).Value(index) ? '1' : '0';
      return;
    case Type::STRING:
    case Type::BINARY: {
      const std::string_view bytes = static_cast<const arrow::BinaryArray&>(array).GetView(index);
      AppendCount(std::ssize(bytes), out);
      out += bytes;
      return;
    }
    case Type::EXTENSION:
      AppendIdentity(*static_cast<const arrow::ExtensionArray&>(array).storage(), index, out);
      return;
    case Type::STRUCT:
      for (const ArrayPtr& field : static_cast<const arrow::StructArray&>(array).fields())
        AppendIdentity(*field, index, out);
      return;
    case Type::LIST:
    case Type::MAP: {
      const auto& list = static_cast<const arrow::ListArray&>(array);
      AppendCount(list.value_length(index), out);
      for (int64_t i = list.value_offset(index); i < list.value_offset(index + 1); ++i)
        AppendIdentity(*list.values(), i, out);
      return;
    }
    default: {
      const int64_t width = array.type()->byte_width();
      out.append(array.data()->GetValues<char>(1, (array.offset() + index) * width), width);
    }
  }
}

/// Of each row's values in the columns of `schema`.
Result<std::vector<Digest>> Digests(const BatchPtr& rows, const SchemaPtr& schema) {
  HR_ASSIGN(const BatchPtr conformed, Conform(rows, schema));
  const arrow::ArrayVector& columns = conformed->columns();
  std::vector<Digest> digests(rows->num_rows());
  std::string bytes;
  for (int64_t row = 0; row < rows->num_rows(); ++row) {
    bytes.clear();
    for (const ArrayPtr& column : columns) AppendIdentity(*column, row, bytes);
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    digests[row] = {hash.high64, hash.low64};
  }
  return digests;
}

/// A multiset that is filled, sealed, and then emptied.
class DigestBag {
 public:
  void Add(const std::vector<Digest>& more) {
    digests_.insert(digests_.end(), more.begin(), more.end());
  }

  void Seal() {
    std::ranges::sort(digests_);
    taken_.resize(digests_.size());
    left_ = digests_.size();
  }

  bool empty() const { return left_ == 0; }

  /// False if none is left.
  bool Take(const Digest& digest) {
    const size_t first = std::ranges::lower_bound(digests_, digest) - digests_.begin();
    if (first == digests_.size()) return false;
    const size_t next = first + taken_[first];
    if (next == digests_.size() || digests_[next] != digest) return false;
    ++taken_[first];
    --left_;
    return true;
  }

 private:
  std::vector<Digest> digests_;
  /// At the first of each run of equal digests.
  std::vector<uint32_t> taken_;
  size_t left_ = 0;
};

std::string IdOf(const arrow::Field& field) {
  return field.metadata() ? field.metadata()->Get(kFieldIdKey).ValueOr("") : "";
}

/// The columns of `earlier` under the names that they have in `later`, where ids tell.
std::vector<std::string> PresentNames(const arrow::Schema& earlier, const arrow::Schema& later) {
  std::vector<std::string> names = earlier.field_names();
  std::vector<bool> is_followed(names.size());
  for (const auto& field : later.fields()) {
    const std::string id = IdOf(*field);
    for (int i = 0; i < earlier.num_fields() && !id.empty(); ++i) {
      if (IdOf(*earlier.field(i)) != id) continue;
      // A column that was dropped gives up its name.
      for (size_t other = 0; other < names.size(); ++other) {
        if (!is_followed[other] && names[other] == field->name()) names[other].clear();
      }
      names[i] = field->name();
      is_followed[i] = true;
    }
  }
  return names;
}

Result<BatchPtr> TakeRows(const BatchPtr& batch, const std::vector<uint32_t>& rows) {
  if (std::ssize(rows) == batch->num_rows()) return batch;
  HR_ASSIGN(const Records subset, Subset(ToRecords(batch), rows));
  return subset.rows->batch();
}

class FileDifference final : public Difference {
 public:
  FileDifference(const TableLog& log, const Snapshot& from, const Snapshot& to)
      : log_(log),
        old_layout_(from.layout),
        removed_(FilesOnlyIn(from, to)),
        added_(log, to.layout, FilesOnlyIn(to, from)) {}

  Status ChooseColumns(const TableLayout& layout, const std::vector<std::string>& key) {
    // Field ids and `not null` are this table's, and must not pass to the next.
    HR_ASSIGN(const SchemaPtr plain, PlainSchema(*layout.schema));
    arrow::FieldVector fields = plain->fields();
    if (!key.empty()) {
      std::erase_if(fields, [](const auto& field) { return field->name() == kCdcDeleted; });
      fields.push_back(arrow::field(std::string(kCdcDeleted), arrow::boolean()));
    }
    schema_ = arrow::schema(std::move(fields));
    is_keyed_ = !key.empty();
    if (removed_.empty()) return {};

    old_names_ = PresentNames(*old_layout_.schema, *layout.schema);
    HR_ASSIGN(const SchemaPtr old, PlainSchema(*old_layout_.schema));
    arrow::FieldVector compared;
    arrow::FieldVector keys;
    arrow::FieldVector carried;
    for (const auto& field : plain->fields()) {
      const size_t index = std::ranges::find(old_names_, field->name()) - old_names_.begin();
      const bool is_new = index == old_names_.size();
      const Result<SchemaPtr> both = Unify(
          arrow::schema({field}),
          arrow::schema(
              {is_new ? field : old->field(static_cast<int>(index))->WithName(field->name())}));
      // After an overwrite, a column's two types may have nothing in common but their text.
      compared.push_back(both.ok() ? (*both)->field(0) : field->WithType(arrow::extension::json()));
      const bool is_key = std::ranges::count(key, field->name()) > 0;
      if (is_key && !is_new && both.ok()) keys.push_back(compared.back());
      if (is_key || compared.back()->Equals(field)) carried.push_back(field);
    }
    if (keys.size() != key.size()) {
      return Failed("its key has changed since it was last read, so its rows cannot be matched")
          .Hint("to copy it afresh, use a new sink");
    }
    compared_ = arrow::schema(std::move(compared));
    keys_ = arrow::schema(std::move(keys));
    carried_ = arrow::schema(std::move(carried));
    return {};
  }

  const SchemaPtr& schema() const override { return schema_; }
  uint64_t total_bytes() const override { return added_.total_bytes(); }
  uint64_t bytes_read() const override { return added_.bytes_read(); }

  void Skip(uint64_t rows) override {
    to_skip_ = rows - (removed_.empty() ? added_.SkipSome(rows) : 0);
  }

  Result<BatchPtr> Next() override {
    if (!std::exchange(has_begun_, true)) HR_TRY(HashRemoved());
    for (;;) {
      HR_ASSIGN(BatchPtr rows, NextNew());
      const bool is_deleted = !rows;
      if (is_deleted) {
        HR_ASSIGN(rows, NextGone());
      }
      if (!rows) return nullptr;
      const auto skipped = static_cast<int64_t>(std::min<uint64_t>(to_skip_, rows->num_rows()));
      to_skip_ -= skipped;
      if (skipped < rows->num_rows()) return Present(rows->Slice(skipped), is_deleted);
    }
  }

 private:
  Result<BatchPtr> NextOld(FileRows& files) const {
    HR_ASSIGN(const BatchPtr rows, files.Next());
    return rows ? FromArrow(rows->RenameColumns(old_names_)) : rows;
  }

  Status HashRemoved() {
    for (FileRows files(log_, old_layout_, removed_);;) {
      HR_ASSIGN(const BatchPtr rows, NextOld(files));
      if (!rows) break;
      HR_ASSIGN(const std::vector<Digest> digests, Digests(rows, compared_));
      old_rows_.Add(digests);
    }
    old_rows_.Seal();
    return {};
  }

  Result<BatchPtr> NextNew() {
    HR_ASSIGN(BatchPtr rows, added_.Next());
    if (!rows || old_rows_.empty()) return rows;
    HR_ASSIGN(const std::vector<Digest> digests, Digests(rows, compared_));
    std::vector<uint32_t> fresh;
    for (uint32_t row = 0; row < digests.size(); ++row) {
      if (!old_rows_.Take(digests[row])) fresh.push_back(row);
    }
    HR_ASSIGN(BatchPtr taken, TakeRows(rows, fresh));
    if (is_keyed_) {
      HR_ASSIGN(const std::vector<Digest> keys, Digests(taken, keys_));
      new_keys_.insert(new_keys_.end(), keys.begin(), keys.end());
    }
    return taken;
  }

  /// The old rows that nothing has matched were updated or deleted.
  Result<BatchPtr> NextGone() {
    if (!is_keyed_ || old_rows_.empty()) return nullptr;
    if (!second_pass_) {
      second_pass_.emplace(log_, old_layout_, removed_);
      std::ranges::sort(new_keys_);
    }
    HR_ASSIGN(const BatchPtr rows, NextOld(*second_pass_));
    if (!rows) return nullptr;
    HR_ASSIGN(const std::vector<Digest> digests, Digests(rows, compared_));
    HR_ASSIGN(const std::vector<Digest> keys, Digests(rows, keys_));
    std::vector<uint32_t> gone;
    for (uint32_t row = 0; row < digests.size(); ++row) {
      if (old_rows_.Take(digests[row]) && !std::ranges::binary_search(new_keys_, keys[row]))
        gone.push_back(row);
    }
    HR_ASSIGN(const BatchPtr taken, TakeRows(rows, gone));
    return Conform(taken, carried_);
  }

  Result<BatchPtr> Present(const BatchPtr& rows, bool is_deleted) const {
    HR_ASSIGN(BatchPtr conformed, Conform(rows, schema_));
    if (!is_keyed_) return conformed;
    arrow::ArrayVector columns = conformed->columns();
    HR_ASSIGN(columns.back(), FromArrow(arrow::MakeArrayFromScalar(arrow::BooleanScalar(is_deleted),
                                                                   rows->num_rows())));
    return arrow::RecordBatch::Make(schema_, rows->num_rows(), std::move(columns));
  }

  const TableLog& log_;
  TableLayout old_layout_;
  std::vector<FilePtr> removed_;
  FileRows added_;
  SchemaPtr schema_;
  bool is_keyed_ = false;
  bool has_begun_ = false;
  uint64_t to_skip_ = 0;

  // Only if files were removed:
  std::vector<std::string> old_names_;
  /// The present columns, in types that hold the old values too.
  SchemaPtr compared_;
  SchemaPtr keys_;
  /// The columns in which a deleted row keeps its values.
  SchemaPtr carried_;
  DigestBag old_rows_;
  std::vector<Digest> new_keys_;
  std::optional<FileRows> second_pass_;
};

}  // namespace

Result<std::unique_ptr<Difference>> Difference::Between(const TableLog& log, const Snapshot& from,
                                                        const Snapshot& to,
                                                        const std::vector<std::string>& key) {
  auto difference = std::make_unique<FileDifference>(log, from, to);
  HR_TRY(difference->ChooseColumns(to.layout, key));
  return difference;
}

}  // namespace headrace::tables
