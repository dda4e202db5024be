rows_library(tables-hudi
  SOURCES cleaning.cc columns.cc file_view.cc hudi_log.cc table_config.cc timeline.cc
  USES external::arrow-compute external::zlib-ng)
