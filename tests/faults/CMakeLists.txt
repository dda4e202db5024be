add_library(storage-faults MODULE storage_faults.cc)
set_target_properties(storage-faults PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/testing)
# It defines the C library's own functions, which fortified headers would replace.
target_compile_options(storage-faults PRIVATE -U_FORTIFY_SOURCE -fno-sanitize=all)
target_link_options(storage-faults PRIVATE -fno-sanitize=all)
