// Record batches into parcels, and back.

#include <arrow/api.h>
#include <arrow/c/bridge.h>
#include <simdutf.h>

#include "hosts/job.h"
#include "rows/code/code.h"
#include "rows/formats/conform.h"

namespace headrace {
namespace {

/// What an imported frame points into.
struct FrameBytes {
  std::unique_ptr<arrow::Buffer> bytes;
  std::unique_ptr<FrameArray> frame;
};

Status CheckValues(arrow::ArrayData column) {
  // Arrow checks text a value at a time, which is slow, and needless where it is all ASCII.
  if (column.type->id() == arrow::Type::STRING && column.buffers[2] &&
      simdutf::validate_ascii(column.buffers[2]->data_as<char>(), column.buffers[2]->size()))
    column.type = arrow::binary();
  return FromArrow(arrow::MakeArray(column.Copy())->ValidateFull());
}

Result<BatchPtr> Import(const Json& schema, const File& parcel, const Section& section) {
  auto held = std::make_unique<FrameBytes>();
  HR_ASSIGN(held->bytes, FromArrow(arrow::AllocateBuffer(static_cast<int64_t>(section.size))));
  HR_TRY(ReadBytes(parcel, section, held->bytes->mutable_data_as<char>()));
  std::string_view bytes(held->bytes->data_as<char>(), section.size);
  HR_ASSIGN(const std::string_view frame, TakeFrame(bytes));
  const SchemaTree tree(schema);
  HR_ASSIGN(held->frame, FrameArray::Read(tree.schema(), frame));
  ArrowSchema types = tree.schema();
  ArrowArray array = held->frame->array();
  array.private_data = held.release();
  array.release = [](ArrowArray* released) {
    delete static_cast<FrameBytes*>(released->private_data);
    released->release = nullptr;
  };
  HR_ASSIGN(BatchPtr batch, FromArrow(arrow::ImportRecordBatch(&array, &types)));
  HR_TRY(FromArrow(batch->Validate()));
  for (const auto& column : batch->column_data()) HR_TRY(CheckValues(*column));
  return batch;
}

/// As plain integers, they would be in a unit that the library chose and nothing records.
Result<ArrayPtr> InSeconds(const arrow::DurationArray& durations) {
  const auto unit = static_cast<const arrow::DurationType&>(*durations.type()).unit();
  arrow::DoubleBuilder seconds;
  for (const std::optional<int64_t> ticks : durations) {
    HR_TRY(FromArrow(ticks ? seconds.Append(static_cast<double>(*ticks) /
                                            static_cast<double>(TicksPerSecond(unit)))
                           : seconds.AppendNull()));
  }
  return FromArrow(seconds.Finish());
}

Result<BatchPtr> Unpack(const Json& schema, const File& parcel, const Section& frame,
                        const arrow::RecordBatch* input) {
  HR_ASSIGN(const BatchPtr made, Import(schema, parcel, frame));
  arrow::FieldVector fields = made->schema()->fields();
  arrow::ArrayVector columns = made->columns();
  for (const Json& kept : schema.value("kept", Json::array())) {
    const int from = kept.at("from");
    const int at = kept.at("at");
    if (input == nullptr || input->num_rows() != made->num_rows() || from < 0 ||
        from >= input->num_columns() || at < 0 || at > std::ssize(fields))
      return Failed("they name a column that was not given");
    fields.insert(fields.begin() + at, arrow::field(kept.at("name"), input->column(from)->type()));
    columns.insert(columns.begin() + at, input->column(from));
  }
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i]->type_id() != arrow::Type::DURATION) continue;
    HR_ASSIGN(columns[i], InSeconds(static_cast<const arrow::DurationArray&>(*columns[i])));
    fields[i] = fields[i]->WithType(arrow::float64());
  }
  const BatchPtr whole = arrow::RecordBatch::Make(arrow::schema(std::move(fields)),
                                                  made->num_rows(), std::move(columns));
  HR_ASSIGN(const SchemaPtr plain, PlainSchema(*whole->schema()));
  return Conform(whole, plain);
}

TypePtr RestoredType(const TypePtr& made, const TypePtr& given);

arrow::FieldVector RestoredFields(arrow::FieldVector made, const arrow::FieldVector& given) {
  for (auto& field : made) {
    const auto same = std::ranges::find(given, field->name(), &arrow::Field::name);
    if (same != given.end()) field = field->WithType(RestoredType(field->type(), (*same)->type()));
  }
  return made;
}

TypePtr RestoredType(const TypePtr& made, const TypePtr& given) {
  using arrow::Type;
  if (made->id() == Type::LIST && given->id() == Type::MAP) {
    const TypePtr entry = RestoredType(made->field(0)->type(), given->field(0)->type());
    const bool is_entry = entry->num_fields() == 2 && entry->field(0)->name() == "key";
    return is_entry ? arrow::map(entry->field(0)->type(), entry->field(1)->type()) : made;
  }
  if (made->id() != given->id()) return made;
  if (made->id() == Type::STRUCT)
    return arrow::struct_(RestoredFields(made->fields(), given->fields()));
  if (made->id() == Type::LIST)
    return arrow::list(RestoredType(made->field(0)->type(), given->field(0)->type()));
  return made->id() == Type::TIME64 ? given : made;
}

}  // namespace

BatchPtr RestoreTypes(const BatchPtr& made, const arrow::Schema& given) {
  const SchemaPtr restored =
      arrow::schema(RestoredFields(made->schema()->fields(), given.fields()));
  if (restored->Equals(*made->schema())) return made;
  // The code may have put values there that the old type cannot hold.
  const Result<BatchPtr> conformed = Conform(made, restored);
  return conformed.ok() && (*conformed)->ValidateFull().ok() ? *conformed : made;
}

Status PackBatch(const arrow::RecordBatch& batch, ParcelWriter& parcel) {
  ArrowOwner<ArrowSchema> schema;
  ArrowOwner<ArrowArray> array;
  HR_TRY(FromArrow(arrow::ExportRecordBatch(batch, &array, &schema)));
  HR_TRY(parcel.AddSchema(SchemaToJson(schema)));
  return parcel.AddFrames(schema, array);
}

Result<BatchPtr> UnpackBatch(const Json& schema, const File& parcel, const Section& frame,
                             const arrow::RecordBatch* input) {
  Result<BatchPtr> batch =
      Guarded("they are damaged", [&] { return Unpack(schema, parcel, frame, input); });
  if (batch.ok()) return batch;
  return Failed("cannot use the rows that the code gave: {}", batch.error().message);
}

}  // namespace headrace
