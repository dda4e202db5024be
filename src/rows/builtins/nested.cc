#include "rows/builtins/nested.h"

#include <arrow/array.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/buffer.h>
#include <arrow/compute/api_vector.h>
#include <arrow/extension_type.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>

#include "core/text.h"
#include "rows/columns/columns.h"

namespace headrace {
namespace {

using arrow::Type;

class FieldSearch {
 public:
  /// Looks for `rest` inside `at`.
  void Enter(FoundField at, std::string_view rest) {
    while (at.type->id() == Type::LIST) {
      at.route.push_back(0);
      at.type = at.type->field(0)->type();
      at.is_in_list = true;
    }
    if (at.type->id() == Type::MAP || at.type->id() == Type::NA) {
      at.key = rest;
      found.push_back(std::move(at));
    } else if (at.type->id() == Type::STRUCT) {
      Search(at, *at.type, rest);
    } else {
      hint = fmt::format("`{}` is {}, which has no fields; parse_json makes them from JSON text",
                         at.path, TypeName(*at.type));
    }
  }

  void Search(const FoundField& at, const arrow::DataType& type, std::string_view rest) {
    const std::string wanted = Lowercase(rest) + '.';
    std::vector<std::string_view> names;
    bool matched = false;
    for (int i = 0; i < type.num_fields(); ++i) {
      const std::string& name = type.field(i)->name();
      names.push_back(name);
      if (!wanted.starts_with(Lowercase(name) + '.')) continue;
      matched = true;
      FoundField child = at;
      child.route.push_back(i);
      child.type = type.field(i)->type();
      child.path += (at.route.empty() ? "" : ".") + name;
      if (name.size() == rest.size()) {
        found.push_back(std::move(child));
      } else {
        Enter(std::move(child), rest.substr(name.size() + 1));
      }
    }
    if (!matched) hint = Suggest(rest.substr(0, rest.find('.')), names);
  }

  std::vector<FoundField> found;
  std::string hint;
};

Result<std::shared_ptr<arrow::Buffer>> ValidityFromStart(const arrow::Array& array) {
  if (array.offset() == 0 || !array.null_bitmap()) return array.null_bitmap();
  return FromArrow(arrow::internal::CopyBitmap(
      arrow::default_memory_pool(), array.null_bitmap_data(), array.offset(), array.length()));
}

Result<ArrayPtr> WithField(const arrow::StructArray& parent, int index, ArrayPtr child) {
  arrow::FieldVector fields = parent.type()->fields();
  arrow::ArrayVector children = parent.fields();
  if (child) {
    fields[index] = fields[index]->WithType(child->type())->WithNullable(true);
    children[index] = std::move(child);
  } else {
    fields.erase(fields.begin() + index);
    children.erase(children.begin() + index);
    if (fields.empty()) return ArrayPtr();
  }
  HR_ASSIGN(const auto validity, ValidityFromStart(parent));
  return std::make_shared<arrow::StructArray>(arrow::struct_(fields), parent.length(), children,
                                              validity);
}

Result<ArrayPtr> WithElements(const arrow::ListArray& list, const ArrayPtr& elements) {
  TypePtr type = arrow::list(elements->type());
  if (list.type_id() == Type::MAP) {
    type = arrow::map(elements->type()->field(0)->type(), elements->type()->field(1));
  }
  std::vector<int32_t> offsets(list.length() + 1);
  for (int64_t i = 0; i < list.length(); ++i) offsets[i + 1] = offsets[i] + list.value_length(i);
  HR_ASSIGN(const auto validity, ValidityFromStart(list));
  return arrow::MakeArray(arrow::ArrayData::Make(
      type, list.length(), {validity, arrow::Buffer::FromVector(std::move(offsets))},
      {elements->data()}));
}

}  // namespace

Result<std::vector<FoundField>> FindFields(const arrow::DataType& row, std::string_view path,
                                           const Place& place) {
  FieldSearch search;
  search.Search({}, row, path);
  if (!search.found.empty()) return std::move(search.found);
  return BadUsage("the rows have no field `{}`", path).At(place).Hint("{}", search.hint);
}

Result<FoundField> FindField(const arrow::DataType& row, std::string_view path,
                             const Place& place) {
  HR_ASSIGN(std::vector<FoundField> found, FindFields(row, path, place));
  if (std::ranges::count(found, path, &FoundField::path) > 0) {
    std::erase_if(found, [&](const FoundField& field) { return field.path != path; });
  }
  if (found.size() > 1) {
    return BadUsage("`{}` can mean {} fields", path, found.size())
        .At(place)
        .Hint("spell it in the field's own letter case, or rename one in an earlier step");
  }
  if (found[0].is_in_list || (found[0].key && found[0].type->id() == Type::MAP)) {
    return BadUsage("`{}` is inside a list or a map", path).At(place).Hint("explode that first");
  }
  return std::move(found[0]);
}

Result<FoundField> FindTextField(const arrow::DataType& row, std::string_view path,
                                 const Place& place) {
  HR_ASSIGN(FoundField field, FindField(row, path, place));
  const Type::type id = field.type->storage_id();
  if (id == Type::STRING || id == Type::BINARY || id == Type::NA) return field;
  return BadUsage("`{}` is {}, not text", path, TypeName(*field.type)).At(place);
}

Status CheckNewColumn(const arrow::DataType& row, std::string_view name, const Place& place) {
  for (const auto& field : row.fields()) {
    if (Lowercase(field->name()) != Lowercase(name)) continue;
    return BadUsage("the rows already have a column `{}`", field->name())
        .At(place)
        .Hint("choose another name, or drop that column first");
  }
  return {};
}

Result<ArrayPtr> ChildOf(const ArrayPtr& parent, int index) {
  if (parent->type_id() == Type::STRUCT) {
    const auto& fields = static_cast<const arrow::StructArray&>(*parent);
    if (parent->null_count() == 0 || fields.field(index)->type_id() == Type::NA) {
      return fields.field(index);
    }
    return FromArrow(fields.GetFlattenedField(index));
  }
  const auto& list = static_cast<const arrow::ListArray&>(*parent);
  if (list.length() == 0) return list.values()->Slice(0, 0);
  const int32_t first = list.value_offset(0);
  return list.values()->Slice(first, list.value_offset(list.length()) - first);
}

Result<ArrayPtr> DescendantOf(ArrayPtr array, Route route) {
  for (const int index : route) {
    HR_ASSIGN(array, ChildOf(array, index));
  }
  return array;
}

Result<ArrayPtr> Replace(const ArrayPtr& array, Route route, ArrayPtr replacement) {
  if (route.empty()) return replacement;
  HR_ASSIGN(ArrayPtr child, ChildOf(array, route.front()));
  HR_ASSIGN(child, Replace(child, route.subspan(1), std::move(replacement)));
  if (array->type_id() == Type::STRUCT) return WithField(*AsStruct(array), route.front(), child);
  return WithElements(static_cast<const arrow::ListArray&>(*array), child);
}

std::shared_ptr<arrow::StructArray> AsStruct(const ArrayPtr& array) {
  return std::static_pointer_cast<arrow::StructArray>(array);
}

std::shared_ptr<arrow::StructArray> WithColumn(const arrow::StructArray& rows,
                                               const std::string& name, ArrayPtr column) {
  arrow::FieldVector fields = rows.type()->fields();
  arrow::ArrayVector columns = rows.fields();
  fields.push_back(arrow::field(name, column->type()));
  columns.push_back(std::move(column));
  return std::make_shared<arrow::StructArray>(arrow::struct_(fields), rows.length(), columns);
}

const arrow::BinaryArray* AsBytes(const arrow::Array& array) {
  if (array.type_id() == Type::EXTENSION) {
    return AsBytes(*static_cast<const arrow::ExtensionArray&>(array).storage());
  }
  const bool has_bytes = array.type_id() == Type::STRING || array.type_id() == Type::BINARY;
  return has_bytes ? static_cast<const arrow::BinaryArray*>(&array) : nullptr;
}

Result<ArrayPtr> ToArray(std::span<const uint32_t> numbers) {
  arrow::Int64Builder builder;
  HR_TRY(FromArrow(builder.Reserve(std::ssize(numbers))));
  for (const uint32_t number : numbers) {
    if (number == kNoRow) {
      builder.UnsafeAppendNull();
    } else {
      builder.UnsafeAppend(number);
    }
  }
  return FromArrow(builder.Finish());
}

Result<ArrayPtr> TakeRows(const arrow::Array& array, std::span<const uint32_t> rows) {
  HR_ASSIGN(const ArrayPtr indices, ToArray(rows));
  return FromArrow(arrow::compute::Take(array, *indices));
}

}  // namespace headrace
