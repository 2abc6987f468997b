cmake_minimum_required(VERSION 3.25)
project(neurun VERSION 0.2.0 LANGUAGES C CXX)

option(NEURUN_TESTS "Build the tests" OFF)
option(NEURUN_PYTHON "Build the Python package" OFF)
option(NEURUN_UNITY "Compile each folder as a few large units, with precompiled headers" ON)
option(NEURUN_PORTABLE "Link the C++ runtime in, to run on systems whose own is older" OFF)
option(NEURUN_WERROR "Treat warnings as errors" OFF)
set(NEURUN_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize= takes them")
set(NEURUN_VENV_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layer.cmake)

# Whatever generates a header is a dependency of this, so that linters need no full build.
add_custom_target(generated)

add_subdirectory(src)
include(cmake/Install.cmake)

if(NEURUN_PYTHON)
  add_subdirectory(python)
endif()

if(NEURUN_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples EXCLUDE_FROM_ALL)  # Only for the linter: tests build them once installed.
  add_subdirectory(bench/nnapi)
  add_subdirectory(bench/placement)
endif()
