set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The programs find the toolchain's libraries with nothing activated.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib OUTPUT_VARIABLE CMAKE_BUILD_RPATH)

# Designated initialisers leave out members on purpose.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -march=x86-64-v2)
# The Python host and the module for rows are shared libraries.
add_compile_options(-fPIC -fno-semantic-interposition)
add_link_options(-fuse-ld=mold LINKER:--as-needed)

if(HEADRACE_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
                      -D_GLIBCXX_ASSERTIONS -Wno-maybe-uninitialized)
  # V8 is built without run-time type information.
  add_compile_options(-fno-sanitize=vptr)
  add_link_options(-fsanitize=address,undefined)
endif()
