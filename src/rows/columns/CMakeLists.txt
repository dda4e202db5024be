rows_library(rows-columns
  SOURCES column.cc csv_column.cc csv_to_rows.cc declared_columns.cc inferred_field.cc
          json_builder.cc json_learner.cc json_output.cc json_to_rows.cc numbers.cc
          schema_files.cc seen.cc times.cc type_names.cc
  USES simdjson::simdjson simdutf::simdutf)
