# The host is an extension module on the stable ABI, so any CPython from 3.10 on can be it.
set(folder ${PROJECT_BINARY_DIR}/libexec/python)
find_path(python_INCLUDE Python.h PATH_SUFFIXES python3.14 REQUIRED)

add_library(headrace-python MODULE json_reader.cc json_writer.cc module.cc partial_dict.cc)
target_include_directories(headrace-python SYSTEM PRIVATE ${python_INCLUDE})
target_link_libraries(headrace-python PRIVATE hosts json-scanner)
target_link_options(headrace-python PRIVATE LINKER:--exclude-libs,ALL LINKER:-Bsymbolic)
set_target_properties(headrace-python PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${folder}/headrace_host)

file(GLOB host_files CONFIGURE_DEPENDS headrace_host/*.py)
file(GLOB sdk_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/sdk/python/headrace/*.py)
add_custom_command(
  OUTPUT ${folder}/host.py
  COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}/headrace ${folder}/headrace_host
  COMMAND ${CMAKE_COMMAND} -E copy ${host_files} ${folder}/headrace_host
  COMMAND ${CMAKE_COMMAND} -E copy ${sdk_files} ${folder}/headrace
  COMMAND ${CMAKE_COMMAND} -E create_symlink ${PROJECT_SOURCE_DIR}/.toolchain/python ${folder}/runtime
  COMMAND ${CMAKE_PREFIX_PATH}/bin/python -m compileall -qf ${folder}/headrace ${folder}/headrace_host
  COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/host.py ${folder}
  DEPENDS host.py ${host_files} ${sdk_files}
  VERBATIM)
target_sources(headrace-python PRIVATE ${folder}/host.py)
