#include "tables/table.h"

#include "net/url.h"

namespace headrace::tables {

std::span<const TableFormat> TableFormats() {
  static const std::array kFormats{DeltaFormat(), HudiFormat(), IcebergFormat()};
  return kFormats;
}

Result<Table> Table::Open(const TableFormat& format, const Options& options) {
  std::string location = options.Text("path");
  if (IsRemote(location)) {
    location.erase(location.find_last_not_of('/') + 1);
  } else if (location.find("://") != std::string::npos) {
    return BadUsage("a table is in a folder, or at an s3:// or gs:// URL")
        .At(options.PlaceOf("path"));
  } else if (!location.empty()) {
    location = Canonical(options.Path("path"));
  }
  Table table{location};
  if (std::ranges::count(format.options, "catalog", &Option::name) > 0 && options.Has("catalog")) {
    table.id = options.Text("table") + " in " + MaskUrl(options.Text("catalog"));
  }
  if (table.id.empty())
    return BadUsage("a {} table needs a `path`", format.title).At(options.PlaceOf("path"));
  HR_ASSIGN(table.log, format.open(location, options));
  return table;
}

Status Table::Explain(const Status& status) const {
  if (status.ok()) return status;
  Error error = status.error();
  error.message =
      fmt::format("the table {}: {}", id.starts_with('/') ? DisplayPath(id) : id, error.message);
  return error;
}

}  // namespace headrace::tables
