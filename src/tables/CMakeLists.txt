add_subdirectory(delta)
add_subdirectory(hudi)
add_subdirectory(iceberg)
