rows_library(tables-commands SOURCES commands.cc ddl.cc parquet_folder.cc restore.cc)
