add_subdirectory(../authoring ../authoring)

headrace_target(PROGRAM headrace
  SOURCES check_command.cc components.cc dead_letters_command.cc letter_views.cc
          main.cc options_command.cc pipeline_flags.cc report.cc run_command.cc
          schema_command.cc table_command.cc
          diff_command.cc new_command.cc shell_command.cc test_command.cc workshop.cc
  USES authoring connectors pipeline steps cli11)
target_compile_definitions(headrace PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
# The module calls these in the program, which so has one buffer pool and one log.
set_target_properties(headrace PROPERTIES ENABLE_EXPORTS ON)
set_property(TARGET headrace PROPERTY LINK_LIBRARY_OVERRIDE
  WHOLE_ARCHIVE,core,storage,json-scanner,formats,parcels,hosts,steps,connectors,pipeline)
