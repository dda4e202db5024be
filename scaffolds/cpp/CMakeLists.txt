cmake_minimum_required(VERSION 3.16)
project(step LANGUAGES CXX)

# The package is nlohmann-json3-dev on Debian, and nlohmann_json on conda-forge. It keeps 64-bit
# integers, but rounds longer numbers.
find_package(nlohmann_json 3.9 REQUIRED)

add_library(step MODULE @source@)
target_compile_features(step PRIVATE cxx_std_17)
target_link_libraries(step PRIVATE nlohmann_json::nlohmann_json)
