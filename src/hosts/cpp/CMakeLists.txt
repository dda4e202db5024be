headrace_target(PROGRAM headrace-cpp SOURCES main.cc USES hosts simdutf::simdutf)
target_include_directories(headrace-cpp PRIVATE ${PROJECT_SOURCE_DIR}/sdk/cpp)
set_target_properties(headrace-cpp PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
