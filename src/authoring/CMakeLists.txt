headrace_target(LIBRARY authoring
  SOURCES cases/case_editor.cc cases/case_file.cc cases/case_runner.cc cases/test_report.cc
          cases/test_suite.cc cases/yaml_braces.cc cases/yaml_records.cc columns.cc comparison.cc
          comparison_report.cc display.cc inspection.cc json_text.cc profile.cc project_files.cc
          record_diff.cc record_pairing.cc scaffold.cc shell/script_console.cc shell/shell.cc
          shell/terminal.cc stub_sources.cc timeout_limit.cc trial.cc warm_step.cc
  USES pipeline steps storage)

add_library(headrace-terminal MODULE shell/line_editor.cc)
target_include_directories(headrace-terminal PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(headrace-terminal PRIVATE external::edit)
set_target_properties(headrace-terminal PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
add_dependencies(authoring headrace-terminal)

configure_file(shell/console.js ${PROJECT_BINARY_DIR}/libexec/console.js COPYONLY)

file(GLOB_RECURSE scaffolds CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/scaffolds/*)
# A scaffold that has been removed must not stay installed.
file(REMOVE_RECURSE ${PROJECT_BINARY_DIR}/libexec/scaffolds)
foreach(file IN LISTS scaffolds)
  configure_file(${PROJECT_SOURCE_DIR}/${file} ${PROJECT_BINARY_DIR}/libexec/${file} COPYONLY)
endforeach()
configure_file(${PROJECT_SOURCE_DIR}/sdk/cpp/headrace.h
               ${PROJECT_BINARY_DIR}/libexec/scaffolds/cpp/headrace.h COPYONLY)

# For the linter, which needs to know how each file is compiled.
file(GLOB_RECURSE cpp_scaffolds ${PROJECT_SOURCE_DIR}/scaffolds/*.cc)
add_library(scaffolds OBJECT EXCLUDE_FROM_ALL ${cpp_scaffolds})
target_include_directories(scaffolds PRIVATE ${PROJECT_SOURCE_DIR}/sdk/cpp)
target_link_libraries(scaffolds PRIVATE nlohmann_json::nlohmann_json)
