rows_library(tables-source SOURCES difference.cc file_rows.cc table_cursor.cc table_source.cc
  USES external::xxhash)
