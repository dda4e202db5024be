rows_library(tables-delta
  SOURCES definition.cc delta_log.cc expiry.cc file_actions.cc log_files.cc schema.cc
          table_state.cc)
