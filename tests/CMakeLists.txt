find_package(GTest REQUIRED)

# Tests are not optimised, because GoogleTest's macros would be most of the build's cost.
set(test_flags -O0 -fPIE)
neurun_headers(neurun_test_headers ${test_flags})
target_link_libraries(neurun_test_headers PRIVATE GTest::gtest)
target_precompile_headers(neurun_test_headers PRIVATE <random> <gtest/gtest.h>)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(neurun_test_support STATIC EXCLUDE_FROM_ALL ${support_sources})
target_include_directories(neurun_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(neurun_test_support PUBLIC neurun_exec GTest::gtest)
target_compile_definitions(neurun_test_support PRIVATE
                           NEURUN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
if(NEURUN_SANITIZE)
  target_compile_options(neurun_test_support PRIVATE -O1)  # It fills and compares whole tensors.
endif()
neurun_unity(neurun_test_support)

add_custom_target(tests)

# neurun_test(<folder> <libraries>...)
# One program, <folder>_test, of the sources in a folder.
function(neurun_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${folder}/*.cc)
  add_executable(${folder}_test EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${folder}_test PRIVATE neurun_test_support ${ARGN} GTest::gtest_main)
  target_compile_options(${folder}_test PRIVATE ${test_flags})
  target_precompile_headers(${folder}_test REUSE_FROM neurun_test_headers)
  set_target_properties(${folder}_test PROPERTIES UNITY_BUILD ${NEURUN_UNITY} UNITY_BUILD_BATCH_SIZE 8
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(tests ${folder}_test)
  add_test(NAME ${folder} COMMAND ${folder}_test --gtest_brief=1)
endfunction()

include(Fuzzers.cmake)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

if(TARGET neurun_python)
  include(PythonSuites.cmake)
endif()
