# Each example is built and run with the tests.
function(neurun_example source library expected_output)
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE ${library})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(tests ${name})
  add_test(NAME example_${name} COMMAND ${name} ${ARGN})
  set_tests_properties(example_${name} PROPERTIES PASS_REGULAR_EXPRESSION ${expected_output})
endfunction()

neurun_example(run_model.cc neurun "digit 1" ${CMAKE_CURRENT_SOURCE_DIR}/digits/model.tflite)
neurun_example(build_graph.cc neurun "^0 11")
neurun_example(nnapi_add.c neuralnetworks "^11 0 33")
