rows_library(rows-module SOURCES arrow_rows.cc module.cc)

add_subdirectory(builtins)
add_subdirectory(columns)
add_subdirectory(formats)
add_subdirectory(sql)
