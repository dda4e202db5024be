headrace_target(PROGRAM headrace-cpp SOURCES main.cc USES hosts simdutf::simdutf)
target_include_directories(headrace-cpp PRIVATE ${PROJECT_SOURCE_DIR}/sdk/cpp)
set_target_properties(headrace-cpp PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)

# The tests build these as a user would. As a target they are known to the linter.
add_library(cpp-samples OBJECT EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/sdk/cpp/example/steps.cc
  ${PROJECT_SOURCE_DIR}/tests/e2e/fixtures/behaviour/step.cc)
target_include_directories(cpp-samples PRIVATE ${PROJECT_SOURCE_DIR}/sdk/cpp)
