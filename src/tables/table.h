#pragma once

#include <array>

#include "core/registry.h"
#include "tables/table_log.h"

namespace headrace::tables {

inline constexpr Option kPathOption{
    .name = "path",
    .type = OptionType::kPath,
    .help = "The table's folder, on disk or as an `s3://` or `gs://` URL."};

std::span<const TableFormat> TableFormats();

/// A table that a user has named.
struct Table {
  /// The same on every run: its location, or its name in a catalog.
  std::string id;
  std::unique_ptr<TableLog> log;

  /// `options` has kPathOption and the format's. Touches nothing.
  static Result<Table> Open(const TableFormat& format, const Options& options);

  /// Says which table a failure is about.
  Status Explain(const Status& status) const;
};

std::vector<Component<Sink>> TableSinkComponents();
std::vector<Component<Source>> TableSourceComponents();

}  // namespace headrace::tables
