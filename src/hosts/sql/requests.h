#pragma once

// What the engine asks of the SQL host.
//
// kLoad is {memory_limit, threads, spill}; `spill` is a folder, or empty for a host that may open
// no file. A kCall is a list of requests, each an object whose `do` is one of these:
//
//   define   {table, schema, numbered}: what `kScanFunction(table)` has for columns. If numbered,
//            kRowColumn follows them and counts the rows from 0.
//   fill     {table, columns, rows, bytes, buffer}: its rows are frames with these of its columns,
//            in a shared buffer or, with no `buffer`, in the file that is attached.
//   run      {sql} -> {texts}: the result's first column, if it is text.
//   prepare  {sql} -> {names, casts, schema}: `casts` has, for each column whose type we cannot
//            store, the SQL type to cast it to. With `keeps_null_type`, what has that type in a
//            table keeps it in the result.
//   start    Executes what was prepared last.
//   fetch    {buffer, enough} -> {bytes, more}: writes the next frames of its result.
//
// The kAnswer is that of the last request, or {error, request, missing} for the first that failed.
// `missing` lists the columns that the query read and the `fill` left out. If it also has
// `spoiled: true`, the host is of no more use.

#include <cstdint>
#include <string_view>

namespace headrace::sql {

inline constexpr std::string_view kScanFunction = "__headrace_scan";
inline constexpr std::string_view kRowColumn = "__headrace_row";
/// A frame for the host has from one to this many rows, which is what DuckDB's vectors hold.
inline constexpr int64_t kFrameRows = 2048;

}  // namespace headrace::sql
