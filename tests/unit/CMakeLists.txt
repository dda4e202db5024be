find_package(GTest CONFIG REQUIRED)

headrace_target(PROGRAM unit-tests
  SOURCES engine_test.cc json_test.cc record_reader_test.cc
  USES engine formats GTest::gtest_main)
