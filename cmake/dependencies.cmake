find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_package(simdutf REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(zstd REQUIRED)

# For libraries that ship no CMake package.
function(import_library name file header)
  find_library(${name}_LIBRARY ${file} REQUIRED)
  find_path(${name}_INCLUDE ${header} HINTS ${PROJECT_SOURCE_DIR}/.toolchain/include
            PATH_SUFFIXES ${ARGN} REQUIRED)
  add_library(external::${name} SHARED IMPORTED)
  set_target_properties(external::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE})
endfunction()

import_library(archive archive archive.h)
import_library(arrow arrow arrow/api.h)
import_library(arrow-compute arrow_compute arrow/compute/api.h)
import_library(curl curl curl/curl.h)
import_library(duckdb duckdb duckdb.h)
import_library(iconv iconv iconv.h)
import_library(parquet parquet parquet/api/reader.h)
import_library(sodium sodium sodium.h)
import_library(seccomp seccomp seccomp.h)
import_library(v8 libnode.so.147 v8.h node)
import_library(xxhash xxhash xxhash.h)
import_library(zlib-ng z-ng zlib-ng.h)

find_program(ESBUILD esbuild PATHS ${PROJECT_SOURCE_DIR}/node_modules/.bin NO_DEFAULT_PATH REQUIRED)
