rows_library(tables
  SOURCES appender.cc changes.cc data_files.cc data_reader.cc inherit.cc key_files.cc keys.cc
          locate.cc merge.cc notes.cc partitions.cc row_shaper.cc staging.cc table.cc
          table_schema.cc table_sink.cc transaction.cc upkeep.cc
  USES external::crypto external::xxhash)

add_subdirectory(delta)
add_subdirectory(hudi)
add_subdirectory(iceberg)
add_subdirectory(commands)
add_subdirectory(source)
