#pragma once

// What can be done with SQL without parsing it.

#include <string>
#include <string_view>
#include <vector>

namespace headrace::sql {

struct Statement {
  std::string text;
  /// Where it began in the script.
  size_t offset;
  /// How much longer its first word has become.
  size_t growth = 0;
};

/// Spells `<SRC>`, `quoted names` and CACHE TABLE, which scripts for Hudi use, as DuckDB does.
std::vector<Statement> SplitStatements(std::string_view script);

/// Every word and quoted name.
std::vector<std::string> SpeltNamesIn(std::string_view query);
/// The same, in lower case.
std::vector<std::string> NamesIn(std::string_view query);

/// Has each SELECT, or only those outside brackets, give the row's number first.
std::string WithRowNumbers(std::string_view query, bool at_every_depth);

/// A dotted path as a reference to a column or a field.
std::string QuotePath(std::string_view path);

/// The name of an epoch unit, a strftime pattern or one of Java's as SQL that reads `value` so.
/// With no `format` it takes dates, timestamps and ISO 8601. The result is a TIMESTAMP in UTC.
std::string ReadTime(const std::string& value, const std::string& format);
/// The other way. `format` is not empty.
std::string FormatTime(const std::string& timestamp, const std::string& format);

}  // namespace headrace::sql
