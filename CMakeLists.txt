cmake_minimum_required(VERSION 3.25)
project(headrace VERSION 0.1.0 LANGUAGES CXX)

option(HEADRACE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(src)
add_subdirectory(tests/faults EXCLUDE_FROM_ALL)
add_subdirectory(tests/unit EXCLUDE_FROM_ALL)

add_custom_target(headrace-all DEPENDS
  headrace headrace-buckets headrace-cpp headrace-javascript headrace-python headrace-rows
  headrace-sql)
