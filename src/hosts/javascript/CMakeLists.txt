headrace_target(PROGRAM headrace-javascript
  SOURCES isolate.cc library_natives.cc main.cc module.cc partial_record.cc scripts.cc source_map.cc
  USES hosts json-scanner external::crypto external::v8 simdutf::simdutf)
set_target_properties(headrace-javascript PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec)

# A package's variant for browsers counts on the very globals that these bundles supply.
list(APPEND ESBUILD --platform=neutral --main-fields=main)
embed_typescript(headrace-javascript AnalysisBundle analysis)
embed_typescript(headrace-javascript RuntimeBundle runtime)
embed_typescript(headrace-javascript BytesBundle bytes)
embed_typescript(headrace-javascript EncodingBundle encoding)
embed_typescript(headrace-javascript UrlBundle url)

# The engine bundles users' modules with esbuild's native program, which needs no Node.
configure_file(${PROJECT_SOURCE_DIR}/node_modules/@esbuild/linux-x64/bin/esbuild
               ${PROJECT_BINARY_DIR}/libexec/esbuild COPYONLY)
