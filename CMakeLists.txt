cmake_minimum_required(VERSION 3.25)
project(neurun VERSION 0.1.0 LANGUAGES C CXX)

option(NEURUN_TESTS "Build the tests" OFF)
option(NEURUN_WERROR "Treat warnings as errors" OFF)
set(NEURUN_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize= takes them")

include(cmake/Toolchain.cmake)
include(cmake/Layer.cmake)

add_subdirectory(src)

if(NEURUN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
