rows_library(rows-code SOURCES code_on_rows.cc packing.cc steady_schema.cc USES simdutf::simdutf)
