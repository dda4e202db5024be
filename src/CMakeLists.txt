headrace_target(LIBRARY core
  SOURCES core/checkpoint.cc core/file.cc core/log.cc core/messages.cc core/options.cc
          core/parser.cc core/rows_module.cc core/secrets.cc core/shared_buffer.cc core/status.cc core/text.cc
  USES fmt::fmt nlohmann_json::nlohmann_json external::xxhash Threads::Threads)

# Apart from the other formats, since hosts need it and should load nothing more.
headrace_target(LIBRARY json-scanner
  SOURCES formats/json_number.cc formats/json_scanner.cc
  USES core)

headrace_target(LIBRARY formats
  SOURCES formats/batch_reader.cc formats/codecs.cc formats/csv_layout.cc formats/csv_rows.cc
          formats/csv_sniffer.cc formats/csv_table.cc formats/format.cc formats/framer.cc
          formats/input_stream.cc formats/json_minify.cc formats/record_reader.cc
          formats/record_writer.cc formats/utf8.cc
  USES core json-scanner simdjson::simdjson simdutf::simdutf
       zstd::libzstd_shared external::zlib-ng external::iconv)

headrace_target(LIBRARY storage
  SOURCES storage/bucket_lease.cc storage/bucket_store.cc storage/local_store.cc
          storage/locations.cc storage/store.cc
  USES core)

add_library(headrace-buckets MODULE
  storage/clients/gcs_bucket.cc storage/clients/module.cc storage/clients/s3_bucket.cc)
target_include_directories(headrace-buckets PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(headrace-buckets PRIVATE
  fmt::fmt external::aws-core external::aws-crt external::aws-s3 external::google-cloud
  external::google-cloud-rest external::google-cloud-storage)
set_target_properties(headrace-buckets PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)

headrace_target(LIBRARY parcels
  SOURCES parcels/arrow_frames.cc parcels/parcel.cc parcels/parcel_records.cc
          parcels/parcel_stream.cc
  USES core)

headrace_target(LIBRARY hosts
  SOURCES hosts/confinement.cc hosts/host.cc hosts/host_process.cc hosts/job.cc hosts/protocol.cc
  USES core parcels external::seccomp)

add_subdirectory(hosts/cpp)
add_subdirectory(hosts/javascript)
add_subdirectory(hosts/python)

headrace_target(PROGRAM headrace-sql
  SOURCES hosts/sql/database.cc hosts/sql/main.cc hosts/sql/result_types.cc hosts/sql/tables.cc
  USES hosts external::duckdb)
set_target_properties(headrace-sql PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)

headrace_target(LIBRARY steps
  SOURCES steps/code.cc steps/code_hook.cc steps/code_parser.cc steps/code_source.cc
          steps/cpp_step.cc steps/host_step.cc steps/host_watch.cc steps/host_worker.cc
          steps/javascript.cc steps/javascript_bundler.cc steps/javascript_code.cc steps/python.cc
  USES core formats hosts storage)
if(HEADRACE_SANITIZE)
  # The interpreter is not built with the sanitizer, whose runtime has to be loaded first.
  find_library(sanitizer_runtime NAMES libasan.so.8 REQUIRED)
  set_source_files_properties(steps/python.cc PROPERTIES
    COMPILE_DEFINITIONS HEADRACE_SANITIZER_RUNTIME="${sanitizer_runtime}")
endif()

headrace_target(LIBRARY connectors
  SOURCES connectors/files/archives.cc connectors/files/commit_journal.cc
          connectors/files/csv_options.cc connectors/files/file_cursor.cc
          connectors/files/downloads.cc connectors/files/file_opener.cc
          connectors/files/file_sink.cc connectors/files/file_source.cc
          connectors/files/folder_sink.cc connectors/files/listing.cc
          connectors/files/parsed_reader.cc
          connectors/files/recognition.cc connectors/files/single_file_sink.cc
          connectors/files/single_object_sink.cc connectors/files/stream_sink.cc
  USES core formats storage)

headrace_target(LIBRARY catalog
  SOURCES catalog/catalog.cc catalog/dead_letters.cc
  USES core SQLiteCpp)

headrace_target(LIBRARY engine
  SOURCES engine/committer.cc engine/crew.cc engine/failure_guard.cc engine/feed.cc
          engine/hook_calls.cc engine/journey.cc engine/lanes.cc engine/memo.cc
          engine/replay_source.cc engine/run.cc
  USES core catalog parcels)

headrace_target(LIBRARY pipeline
  SOURCES pipeline/build.cc pipeline/recipe.cc pipeline/wiring.cc pipeline/yaml_settings.cc
  USES core engine formats yaml-cpp::yaml-cpp)

add_subdirectory(cli)

add_library(headrace-rows MODULE)
set_target_properties(headrace-rows PROPERTIES
  PREFIX "" LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
add_subdirectory(rows)
add_subdirectory(tables)
