rows_library(rows-sql
  SOURCES analysis.cc derive.cc names.cc query.cc query_text.cc row_worker.cc session.cc set_worker.cc
          side_table.cc sieves.cc sql_step.cc)
