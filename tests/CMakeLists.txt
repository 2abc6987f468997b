find_package(GTest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(neurun_test_support STATIC EXCLUDE_FROM_ALL ${support_sources})
target_include_directories(neurun_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(neurun_test_support PUBLIC neurun_graph GTest::gtest)
target_compile_definitions(neurun_test_support PRIVATE
                           NEURUN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_custom_target(tests)

# neurun_test(<folder> <libraries>...)
# One program, <folder>_test, of the sources in a folder. They compile as a few large units and
# without optimisation, because GoogleTest's header and macros are most of their cost.
function(neurun_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${folder}/*.cc)
  add_executable(${folder}_test EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${folder}_test PRIVATE neurun_test_support ${ARGN} GTest::gtest_main)
  target_compile_options(${folder}_test PRIVATE -O0)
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
