if(NOT TARGET neurun_python)
  return()
endif()

add_executable(placement_probe EXCLUDE_FROM_ALL placement_probe.cc)
target_link_libraries(placement_probe PRIVATE neurun_import neurun_exec neurun_reference neurun_cpu
                                              neurun_gpu)
set_target_properties(placement_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(tests placement_probe)

add_custom_target(operators_page
                  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
                          ${NEURUN_VENV_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/operators_page.py
                  DEPENDS placement_probe neurun_python COMMENT "Writing docs/operators.md")
