#include "tables/table_schema.h"

#include <arrow/api.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/cast.h>

#include "core/text.h"
#include "rows/builtins/nested.h"
#include "rows/columns/column.h"
#include "rows/columns/columns.h"
#include "rows/columns/seen.h"
#include "rows/columns/to_rows.h"
#include "rows/formats/conform.h"

namespace headrace::tables {
namespace {

using arrow::Type;

/// The types that all three formats have.
TypePtr CommonType(const TypePtr& type) {
  switch (type->id()) {
    case Type::TIMESTAMP:
      return arrow::timestamp(arrow::TimeUnit::MICRO,
                              static_cast<const arrow::TimestampType&>(*type).timezone());
    case Type::TIME64:
    case Type::EXTENSION:
      return arrow::utf8();
    default:
      return InSignedIntegers(type);
  }
}

const arrow::MapType& AsMap(const arrow::DataType& type) {
  return static_cast<const arrow::MapType&>(type);
}

Error Collision(const std::string& path, const std::string& first, const std::string& second) {
  return BadUsage("the fields `{0}{1}` and `{0}{2}` would share a name", path, first, second)
      .Hint("rename one of them in a step");
}

/// Whichever of the two has a value in each row. Null if both do.
Result<ArrayPtr> Coalesce(const ArrayPtr& first, const ArrayPtr& second) {
  std::vector<uint32_t> sources(first->length());
  for (uint32_t row = 0; row < sources.size(); ++row) {
    if (first->IsValid(row) && second->IsValid(row)) return ArrayPtr();
    sources[row] = first->IsValid(row) ? row : row + sources.size();
  }
  HR_ASSIGN(const ArrayPtr both, FromArrow(arrow::Concatenate({first, second})));
  return TakeRows(*both, sources);
}

class Evolution {
 public:
  explicit Evolution(const TableLog& log) : log_(log) {}

  Result<arrow::FieldVector> Fields(arrow::FieldVector table, const arrow::FieldVector& incoming,
                                    const std::string& path) const {
    std::map<std::string, std::string> taken;
    for (const auto& field : incoming) {
      const std::string name = log_.StorableName(field->name());
      // Names that differ only in case are one column, until a row has both.
      const std::string& other = taken.emplace(Lowercase(name), field->name()).first->second;
      if (Lowercase(other) != Lowercase(field->name()))
        return Collision(path, other, field->name());
      const int index = FindName(table, name);
      HR_ASSIGN(const TypePtr type, Grow(index < 0 ? nullptr : table[index]->type(), field->type(),
                                         path + field->name() + "."));
      if (index >= 0) {
        table[index] = table[index]->WithType(type);
      } else if (type) {
        table.push_back(arrow::field(name, type));
      }
    }
    return table;
  }

 private:
  /// `table` is null for a new field, and the result null if that has no type yet.
  Result<TypePtr> Grow(const TypePtr& table, const TypePtr& incoming,
                       const std::string& path) const {
    if (incoming->id() == Type::NA) return table;
    TypePtr wanted = log_.StorableType(CommonType(incoming));
    if (table && (wanted->num_fields() == 0 || table->id() != wanted->id()))
      return log_.Promotes(*table, *wanted) ? wanted : table;
    if (wanted->id() == Type::STRUCT) {
      HR_ASSIGN(const arrow::FieldVector fields,
                Fields(table ? table->fields() : arrow::FieldVector(), wanted->fields(), path));
      // An object of nulls, like an empty list, is something: as text, it can be kept.
      return fields.empty() ? arrow::utf8() : arrow::struct_(fields);
    }
    const auto grown = [&](const std::shared_ptr<arrow::Field>& known, const TypePtr& more,
                           const char* name) -> Result<std::shared_ptr<arrow::Field>> {
      HR_ASSIGN(const TypePtr type, Grow(known ? known->type() : nullptr, more, path));
      return known ? known->WithType(type) : arrow::field(name, type ? type : arrow::utf8());
    };
    if (wanted->id() == Type::LIST) {
      HR_ASSIGN(const auto item,
                grown(table ? table->field(0) : nullptr, wanted->field(0)->type(), "element"));
      return arrow::list(item);
    }
    if (wanted->id() != Type::MAP) return wanted;
    HR_ASSIGN(const auto key,
              grown(table ? AsMap(*table).key_field() : nullptr, AsMap(*wanted).key_type(), "key"));
    HR_ASSIGN(const auto item, grown(table ? AsMap(*table).item_field() : nullptr,
                                     AsMap(*wanted).item_type(), "value"));
    return std::make_shared<arrow::MapType>(key->WithNullable(false), item);
  }

  const TableLog& log_;
};

using Reject = std::function<void(int64_t index, Error error)>;

class Fitter {
 public:
  explicit Fitter(const TableLog& log) : log_(log) {}

  /// Required fields are checked only below the top level, since a delete need not have them.
  Result<ArrayPtr> Struct(const ArrayPtr& array, const TypePtr& type, const std::string& path,
                          const Reject& reject) const {
    arrow::ArrayVector children(type->num_fields());
    for (int i = 0; i < array->num_fields(); ++i) {
      const std::string& name = array->type()->field(i)->name();
      const int index = FindName(type->fields(), log_.StorableName(name));
      if (index < 0) continue;
      HR_ASSIGN(const ArrayPtr child, ChildOf(array, i));
      HR_ASSIGN(const ArrayPtr fitted,
                Values(child, type->field(index)->type(), path + name, reject));
      HR_ASSIGN(children[index], children[index] ? Coalesce(children[index], fitted) : fitted);
      if (!children[index]) return Collision(path, type->field(index)->name(), name);
    }
    for (int i = 0; i < type->num_fields(); ++i) {
      if (!children[i]) {
        HR_ASSIGN(children[i],
                  FromArrow(arrow::MakeArrayOfNull(type->field(i)->type(), array->length())));
      }
      for (int64_t row = 0; !path.empty() && !type->field(i)->nullable() && row < array->length();
           ++row) {
        if (array->IsValid(row) && children[i]->IsNull(row))
          reject(row, NullInRequired(path + type->field(i)->name()));
      }
    }
    HR_ASSIGN(auto validity, Validity(*array));
    return std::make_shared<arrow::StructArray>(type, array->length(), children,
                                                std::move(validity));
  }

 private:
  Result<ArrayPtr> Values(const ArrayPtr& array, const TypePtr& type, const std::string& path,
                          const Reject& reject) const {
    const Type::type from = array->type_id();
    if (from == Type::NA) return FromArrow(arrow::MakeArrayOfNull(type, array->length()));
    if (from == type->id() && from == Type::STRUCT) return Struct(array, type, path + ".", reject);
    if (from == type->id() && type->num_fields() > 0) return Lists(array, type, path, reject);
    if (array->type()->Equals(type)) return array;
    if (from == Type::EXTENSION && type->id() == Type::STRING)
      return static_cast<const arrow::ExtensionArray&>(*array).storage();
    if (arrow::is_integer(from) && (arrow::is_integer(type->id()) || type->id() == Type::DOUBLE)) {
      if (auto cast = arrow::compute::Cast(*array, type); cast.ok()) return *cast;
    }
    HR_ASSIGN(ArrayPtr converted, ByText(*array, type, path, reject));
    return type->num_fields() == 0 ? converted : Values(converted, type, path, reject);
  }

  Result<ArrayPtr> Lists(const ArrayPtr& array, const TypePtr& type, const std::string& path,
                         const Reject& reject) const {
    const auto& lists = static_cast<const arrow::ListArray&>(*array);
    std::vector<int32_t> offsets(lists.length() + 1);
    for (int64_t i = 0; i < lists.length(); ++i)
      offsets[i + 1] = offsets[i] + lists.value_length(i);
    const Reject reject_item = [&](int64_t index, Error error) {
      reject(std::ranges::upper_bound(offsets, index) - offsets.begin() - 1, std::move(error));
    };
    const auto fit = [&](const ArrayPtr& values, const arrow::Field& field) -> Result<ArrayPtr> {
      HR_ASSIGN(ArrayPtr fitted, Values(values, field.type(), path, reject_item));
      for (int64_t i = 0; !field.nullable() && fitted->null_count() > 0 && i < fitted->length();
           ++i) {
        if (fitted->IsNull(i)) reject_item(i, NullInRequired(path + "[]"));
      }
      return fitted;
    };
    HR_ASSIGN(ArrayPtr items, ChildOf(array, 0));
    if (type->id() == Type::MAP) {
      HR_ASSIGN(const ArrayPtr keys, fit(AsStruct(items)->field(0), *AsMap(*type).key_field()));
      HR_ASSIGN(const ArrayPtr values, fit(AsStruct(items)->field(1), *AsMap(*type).item_field()));
      items = std::make_shared<arrow::StructArray>(type->field(0)->type(), items->length(),
                                                   arrow::ArrayVector{keys, values});
    } else {
      HR_ASSIGN(items, fit(items, *type->field(0)));
    }
    HR_ASSIGN(auto validity, Validity(lists));
    return arrow::MakeArray(arrow::ArrayData::Make(
        type, lists.length(), {std::move(validity), arrow::Buffer::FromVector(std::move(offsets))},
        {items->data()}));
  }

  static Result<ArrayPtr> ByText(const arrow::Array& array, const TypePtr& type,
                                 const std::string& path, const Reject& reject) {
    Column column(arrow::Field("", type));
    std::string json;
    for (int64_t row = 0; row < array.length(); ++row) {
      if (array.IsNull(row)) continue;
      json.clear();
      AppendJson(array, row, json);
      std::string_view text = json;
      if (text.starts_with('"')) text = text.substr(1, text.size() - 2);
      column.MoveTo(row);
      if (type->id() == Type::STRING) {
        column.AppendBytes(text);
      } else if (type->num_fields() > 0
                     ? !AppendJsonText(json, column).ok()
                     : !column.AppendParsed(text, /*may_round=*/type->id() == Type::INT64 ||
                                                      type->id() == Type::TIMESTAMP)) {
        // A list that was cut short needs a row, for that to be taken back.
        column.MoveTo(row + 1);
        column.MoveTo(row);
        reject(row, Mismatch(path, *type, TypeName(*array.type()), json)
                        .Hint("the table's types cannot change so; cast the value in a step"));
      }
    }
    return arrow::MakeArray(column.Finish(array.length()));
  }

  const TableLog& log_;
};

}  // namespace

std::string FieldId(const arrow::Field& field) {
  const int index = field.HasMetadata() ? field.metadata()->FindKey(kFieldIdKey) : -1;
  return index < 0 || field.metadata()->value(index).starts_with('-')
             ? ""
             : field.metadata()->value(index);
}

Result<SchemaPtr> Evolve(const TableLog& log, const SchemaPtr& table,
                         const arrow::Schema& incoming) {
  HR_ASSIGN(
      arrow::FieldVector fields,
      Evolution(log).Fields(table ? table->fields() : arrow::FieldVector(), incoming.fields(), ""));
  const SchemaPtr grown = arrow::schema(std::move(fields));
  return table && grown->Equals(*table) ? table : log.Adopt(grown);
}

bool Covers(const TableLog& log, const arrow::FieldVector& table, const arrow::FieldVector& ours) {
  const auto covers = [&](const arrow::Field& known, const arrow::Field& field) {
    const arrow::DataType& type = *field.type();
    if (FieldId(known) != FieldId(field)) return false;
    if (type.num_fields() == 0)
      return known.type()->Equals(type) || log.Promotes(type, *known.type());
    if (known.type()->id() != type.id()) return false;
    // The names of a list's or a map's inner fields mean nothing.
    const auto inner = [](const arrow::DataType& of) {
      return of.id() == Type::STRUCT ? of.fields()
             : of.id() == Type::LIST
                 ? arrow::FieldVector{of.field(0)->WithName("item")}
                 : arrow::FieldVector{AsMap(of).key_field()->WithName("key"),
                                      AsMap(of).item_field()->WithName("value")};
    };
    return Covers(log, inner(*known.type()), inner(type));
  };
  return std::ranges::all_of(ours, [&](const auto& field) {
    const auto known = std::ranges::find(table, field->name(), &arrow::Field::name);
    return known != table.end() && covers(**known, *field);
  });
}

Result<BatchPtr> Fit(const TableLog& log, const arrow::RecordBatch& rows, const SchemaPtr& schema,
                     std::vector<Failure>& failures) {
  const auto whole = std::make_shared<arrow::StructArray>(arrow::struct_(rows.schema()->fields()),
                                                          rows.num_rows(), rows.columns());
  const Reject reject = [&](int64_t row, Error error) {
    failures.push_back({static_cast<uint32_t>(row), std::move(error)});
  };
  HR_ASSIGN(const ArrayPtr fitted,
            Fitter(log).Struct(whole, arrow::struct_(schema->fields()), "", reject));
  return arrow::RecordBatch::Make(schema, rows.num_rows(), AsStruct(fitted)->fields());
}

}  // namespace headrace::tables
