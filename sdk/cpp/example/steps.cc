#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "headrace.h"

/// Keeps the lines that hold the property `word`.
HEADRACE_RECORD_STEP(grep, std::string_view record, headrace::Call& call) {
  if (record.find(call.Property("word").value_or("ERROR")) != std::string_view::npos)
    call.Emit(record);
}

/// Adds `salary_updated`, which is 5% more than `salary`.
HEADRACE_ROWS_STEP(raise, headrace::RowStream& rows, headrace::Call& call) {
  ArrowSchema schema = rows.schema();
  std::vector<ArrowSchema*> types(schema.children, schema.children + schema.n_children);
  size_t salary = 0;
  while (salary < types.size() && std::string_view(types[salary]->name) != "salary") ++salary;
  if (salary == types.size() || std::string_view(types[salary]->format) != "l")
    throw std::runtime_error("there is no int64 column `salary`");

  ArrowSchema new_type{};
  new_type.format = "g";
  new_type.name = "salary_updated";
  new_type.flags = ARROW_FLAG_NULLABLE;
  types.push_back(&new_type);
  schema.children = types.data();
  ++schema.n_children;

  while (const auto batch = rows.Next()) {
    const ArrowArray& given = *batch->children[salary];
    const auto* salaries = static_cast<const int64_t*>(given.buffers[1]);
    std::vector<double> raised(given.length);
    for (size_t row = 0; row < raised.size(); ++row)
      raised[row] = static_cast<double>(salaries[row]) * 1.05;

    // It is null wherever the salary is.
    std::vector<const void*> buffers{given.buffers[0], raised.data()};
    ArrowArray new_column = given;
    new_column.buffers = buffers.data();
    std::vector<ArrowArray*> columns(batch->children, batch->children + batch->n_children);
    columns.push_back(&new_column);
    ArrowArray output = static_cast<const ArrowArray&>(*batch);
    output.children = columns.data();
    ++output.n_children;
    call.Emit(schema, output);
  }
}
