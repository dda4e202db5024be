headrace_target(PROGRAM headrace-javascript
  SOURCES isolate.cc main.cc partial_record.cc scripts.cc
  USES hosts json-scanner external::v8 simdutf::simdutf)
embed_typescript(headrace-javascript AnalysisBundle analysis)
embed_typescript(headrace-javascript RuntimeBundle runtime)
set_target_properties(headrace-javascript PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)
