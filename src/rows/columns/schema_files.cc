// Declared schemas: ours, BigQuery's and Avro's.

#include <arrow/api.h>

#include <set>

#include "core/text.h"
#include "formats/input_stream.h"
#include "pipeline/yaml_settings.h"
#include "rows/columns/columns.h"
#include "rows/formats/avro_schema.h"
#include "rows/formats/conform.h"

namespace headrace {
namespace {

using Form = Setting::Form;
using FieldPtr = std::shared_ptr<arrow::Field>;

Result<arrow::FieldVector> ReadColumns(const Setting& columns);

Result<FieldPtr> Typed(const std::string& name, std::string_view type, const Place& place) {
  Result<FieldPtr> field = ParseField(name, type);
  if (field.ok()) return field;
  return BadUsage("the column `{}`: {}", name, field.error().message)
      .At(place)
      .Hint("{}", field.error().hint);
}

/// `name: type`, where a map stands for a struct and a list of one type for a list.
Result<FieldPtr> ReadPair(const std::string& name, const Setting& type) {
  if (type.form == Form::kText) return Typed(name, type.text, type.place);
  if (type.form == Form::kMap) {
    HR_ASSIGN(const arrow::FieldVector fields, ReadColumns(type));
    return arrow::field(name, arrow::struct_(fields));
  }
  if (type.children.size() != 1)
    return BadUsage("the column `{}` needs a type", name).At(type.place);
  HR_ASSIGN(const FieldPtr item, ReadPair(name, type.children.front()));
  return arrow::field(name, arrow::list(item->type()));
}

/// `{name, type, mode, fields}`, as in BigQuery's files.
Result<FieldPtr> ReadDescription(const Setting& column) {
  const auto text_of = [&](std::string_view key) {
    return column.Find(key) == nullptr ? "" : column.Find(key)->text;
  };
  const std::string name = text_of("name");
  if (name.empty())
    return BadUsage("a column in a list is a map with a `name` and a `type`").At(column.place);
  std::string type = Lowercase(text_of("type"));
  if (type == "bignumeric") type = text_of("precision").empty() ? "string" : "numeric";
  if (type == "numeric" && !text_of("precision").empty()) {
    type = fmt::format("decimal({},{})", text_of("precision"),
                       ParseCount(text_of("scale")).value_or(0));
  }
  FieldPtr field;
  if (const Setting* fields = column.Find("fields");
      fields != nullptr && (type == "record" || type == "struct")) {
    HR_ASSIGN(const arrow::FieldVector inside, ReadColumns(*fields));
    field = arrow::field(name, arrow::struct_(inside));
  } else {
    HR_ASSIGN(field, Typed(name, type.find('<') == std::string::npos ? type : text_of("type"),
                           column.place));
  }
  const std::string mode = Lowercase(text_of("mode"));
  if (mode == "repeated") return arrow::field(name, arrow::list(field->type()));
  if (mode == "required") return field->WithNullable(false);
  if (mode.empty() || mode == "nullable") return field;
  return BadUsage("the column `{}` has the unknown mode `{}`", name, text_of("mode"))
      .At(column.place);
}

Result<arrow::FieldVector> ReadColumns(const Setting& columns) {
  arrow::FieldVector fields;
  std::set<std::string> names;
  for (const Setting& column : columns.children) {
    const bool is_lone_pair =
        columns.form == Form::kList && column.form == Form::kMap && column.children.size() == 1;
    const Setting& pair = is_lone_pair ? column.children.front() : column;
    HR_ASSIGN(FieldPtr field, columns.form == Form::kMap || is_lone_pair ? ReadPair(pair.key, pair)
                                                                         : ReadDescription(column));
    if (!names.insert(field->name()).second)
      return BadUsage("the column `{}` is declared twice", field->name()).At(column.place);
    fields.push_back(std::move(field));
  }
  return fields;
}

/// What `bq show` and Dataflow's templates put around a list of columns.
constexpr auto kWrappers = std::to_array<std::string_view>({"schema", "fields", "BigQuery Schema"});

const Setting* Unwrapped(const Setting* file) {
  for (const std::string_view key : kWrappers) {
    const Setting* inner = file->Find(key);
    if (inner == nullptr) continue;
    const Setting& list = *Unwrapped(inner);
    if (list.form == Form::kList && !list.children.empty() &&
        list.children.front().Find("name") != nullptr &&
        list.children.front().Find("type") != nullptr)
      return &list;
  }
  return file;
}

Result<SchemaPtr> ReadAvro(const fs::path& path) {
  HR_ASSIGN(const std::string text, ReadText(path));
  HR_ASSIGN(const SchemaPtr schema,
            Guarded("not an Avro schema", [&] { return ColumnsOfAvroSchema(Json::parse(text)); }));
  HR_ASSIGN(const SchemaPtr plain, PlainSchema(*schema));
  arrow::FieldVector fields = plain->fields();
  for (int i = 0; i < schema->num_fields(); ++i)
    fields[i] = fields[i]->WithNullable(schema->field(i)->nullable());
  return arrow::schema(fields);
}

std::string YamlText(const std::string& text) {
  const auto is_plain = [](char c) {
    return IsDigit(c) || std::string_view("_<>(),").find(c) != std::string_view::npos ||
           ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
  };
  const bool is_safe = !text.empty() && text[0] >= 'A' && std::ranges::all_of(text, is_plain) &&
                       Lowercase(text) != "null";
  return is_safe ? text : Dump(text);
}

void AppendColumns(const arrow::FieldVector& fields, const std::string& indent, std::string& out) {
  for (const FieldPtr& field : fields) {
    out += indent + YamlText(field->name()) + ':';
    const bool is_list = field->type()->id() == arrow::Type::LIST;
    const arrow::DataType& inner = is_list ? *field->type()->field(0)->type() : *field->type();
    // On one line, it cannot be taken for a BigQuery schema.
    const bool is_like_wrapper = indent.empty() && std::ranges::count(kWrappers, field->name()) > 0;
    if (inner.id() != arrow::Type::STRUCT || inner.num_fields() == 0 || is_like_wrapper) {
      out += ' ' + YamlText(TypeName(*field->type())) + '\n';
      continue;
    }
    const size_t start = (out += '\n').size();
    AppendColumns(inner.fields(), indent + (is_list ? "    " : "  "), out);
    if (is_list) out[start + indent.size() + 2] = '-';
  }
}

}  // namespace

Result<SchemaPtr> LoadSchema(const Setting& declaration) {
  Setting file;
  if (declaration.form == Form::kText) {
    const fs::path path = declaration.base / declaration.text;
    HR_ASSIGN(file, ReadYamlSettings(path));
    const Setting* type = file.Find("type");
    if (type != nullptr && type->text == "record") {
      const Result<SchemaPtr> avro = ReadAvro(path);
      return avro.ok() ? avro : BadUsage("{}", avro.error().message).At({DisplayPath(path)});
    }
  }
  const Setting& columns = declaration.form == Form::kText ? *Unwrapped(&file) : declaration;
  HR_ASSIGN(const arrow::FieldVector fields, ReadColumns(columns));
  if (fields.empty())
    return BadUsage("the schema has no columns")
        .At(columns.place)
        .Hint("write each as `name: type`");
  return arrow::schema(fields);
}

std::string FormatSchema(const arrow::Schema& schema) {
  std::string text;
  AppendColumns(schema.fields(), "", text);
  return text;
}

}  // namespace headrace
