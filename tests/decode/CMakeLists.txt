if(NOT TARGET neurun_python)
  return()
endif()

add_executable(token_probe EXCLUDE_FROM_ALL token_probe.cc ../support/allocations.cc)
target_include_directories(token_probe PRIVATE ..)
target_link_libraries(token_probe PRIVATE neurun_api)
set_target_properties(token_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(tests token_probe)
