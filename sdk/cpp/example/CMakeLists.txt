cmake_minimum_required(VERSION 3.16)
project(steps LANGUAGES CXX)

add_library(steps MODULE steps.cc)
target_compile_features(steps PRIVATE cxx_std_17)
# The folder of headrace.h.
target_include_directories(steps PRIVATE ..)
