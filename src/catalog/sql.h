#pragma once

// Shared by the files that implement Catalog.

#include <SQLiteCpp/SQLiteCpp.h>
#include <sqlite3.h>

#include "catalog/catalog.h"

namespace headrace {

struct Blob {
  std::string_view bytes;
};

/// Resets the statement and binds `values` to it in order. Blobs are not copied.
template <typename... Values>
SQLite::Statement& Bind(SQLite::Statement& statement, const Values&... values) {
  statement.reset();
  int index = 0;
  const auto bind = [&]<typename Value>(const Value& value) {
    if constexpr (std::is_same_v<Value, Blob>) {
      statement.bindNoCopy(++index, value.bytes.empty() ? "" : value.bytes.data(),
                           static_cast<int>(value.bytes.size()));
    } else if constexpr (std::is_integral_v<Value> || std::is_enum_v<Value>) {
      statement.bind(++index, static_cast<int64_t>(value));
    } else {
      statement.bind(++index, value);
    }
  };
  (bind(values), ...);
  return statement;
}

template <typename... Values>
SQLite::Statement Query(SQLite::Database& database, const std::string& sql,
                        const Values&... values) {
  SQLite::Statement statement(database, sql);
  if constexpr (sizeof...(values) > 0) Bind(statement, values...);
  return statement;
}

template <typename Body>
auto Catalog::Access(Body&& body) -> decltype(body()) {
  try {
    return std::forward<Body>(body)();
  } catch (const std::exception& exception) {
    Error error =
        Failed("cannot use the state folder {}: {}", DisplayPath(state_), exception.what());
    const auto* sqlite = dynamic_cast<const SQLite::Exception*>(&exception);
    if (sqlite != nullptr && sqlite->getErrorCode() == SQLITE_FULL) error.hint = kDiskFullHint;
    return error;
  }
}

}  // namespace headrace
