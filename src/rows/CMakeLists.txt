rows_library(rows-module SOURCES arrow_rows.cc module.cc side_input.cc)

add_subdirectory(builtins)
add_subdirectory(code)
add_subdirectory(columns)
add_subdirectory(formats)
add_subdirectory(sql)
