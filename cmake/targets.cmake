# The heavy headers that most files need, compiled once.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cc CONTENT "")
add_library(precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
target_link_libraries(precompiled PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
set(common_headers
  <algorithm> <chrono> <filesystem> <functional> <map> <memory> <mutex> <ranges> <set>
  <thread> <vector> <fmt/format.h> <nlohmann/json.hpp>)
target_precompile_headers(precompiled PRIVATE ${common_headers})

# headrace_target(LIBRARY|PROGRAM name SOURCES ... USES ...)
# A folder can call only the folders that it lists in USES: anything else fails to link.
function(headrace_target kind name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  if(kind STREQUAL LIBRARY)
    add_library(${name} STATIC ${arg_SOURCES})
  else()
    add_executable(${name} ${arg_SOURCES})
  endif()
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PUBLIC ${arg_USES})
  target_precompile_headers(${name} REUSE_FROM precompiled)
endfunction()

add_library(precompiled-rows OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/precompiled.cc)
target_link_libraries(precompiled-rows PUBLIC fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(precompiled-rows SYSTEM PUBLIC ${arrow_INCLUDE})
target_precompile_headers(precompiled-rows PRIVATE ${common_headers} <arrow/api.h>)

# rows_library(name SOURCES ... USES ...): a part of the module for rows. It calls the rest of our
# code in the program that loads it.
function(rows_library name)
  cmake_parse_arguments(arg "" "" "SOURCES;USES" ${ARGN})
  add_library(${name} OBJECT ${arg_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PUBLIC precompiled-rows external::arrow ${arg_USES})
  target_precompile_headers(${name} REUSE_FROM precompiled-rows)
  target_link_libraries(headrace-rows PRIVATE ${name})
endfunction()

# Bundles the TypeScript of `folder` into `function`, a C++ function of `target` that returns it.
function(embed_typescript target function folder)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.ts)
  set(bundle ${CMAKE_CURRENT_BINARY_DIR}/${function})
  set(template ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/../bundles.cc.in)
  add_custom_command(
    OUTPUT ${bundle}.cc
    COMMAND ${ESBUILD} ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/index.ts --outfile=${bundle}.js
            --bundle --format=iife --global-name=exported "--footer:js=return exported"
            --minify-whitespace --minify-syntax --log-level=warning
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DBUNDLE=${bundle} -DTEMPLATE=${template}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${sources} ${template} ${PROJECT_SOURCE_DIR}/package-lock.json
    VERBATIM)
  target_sources(${target} PRIVATE ${bundle}.cc)
endfunction()

# CLI11's implementation, compiled once instead of in every command's file.
file(GLOB cli11_parts ${CLI11_DIR}/../../../include/CLI/impl/*_inl.hpp)
list(TRANSFORM cli11_parts REPLACE ".*/(CLI/impl/.*)" "#include <\\1>\n")
string(JOIN "" cli11_source ${cli11_parts})
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/cli11.cc CONTENT "${cli11_source}")
add_library(cli11 STATIC ${PROJECT_BINARY_DIR}/cli11.cc)
target_link_libraries(cli11 PUBLIC CLI11::CLI11)
target_compile_options(cli11 PRIVATE -O0)
target_compile_definitions(cli11 PUBLIC CLI11_COMPILE)
