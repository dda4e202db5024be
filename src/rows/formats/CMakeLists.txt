rows_library(rows-formats
  SOURCES archive_file.cc conform.cc csv_writer.cc formats.cc hive_columns.cc
          hive_partitioner.cc ipc.cc parquet_reader.cc
          parquet_encoder.cc parquet_levels.cc parquet_values.cc parquet_writer.cc row_reader.cc row_writer.cc
          avro/container.cc avro/container_reader.cc avro/container_writer.cc
          avro/datum_decoder.cc avro/datum_encoder.cc avro/type_tree.cc
  USES external::archive external::arrow-compute external::parquet external::zlib-ng)
