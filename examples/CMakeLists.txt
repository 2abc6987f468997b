# A project that uses an installed neurun:
#   cmake -S examples -B /tmp/examples -DCMAKE_PREFIX_PATH=PREFIX && cmake --build /tmp/examples
cmake_minimum_required(VERSION 3.25)
project(neurun_examples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(neurun 0.2 REQUIRED)
endif()

add_executable(run_model run_model.cc)
target_link_libraries(run_model PRIVATE neurun::neurun)

add_executable(build_graph build_graph.cc)
target_link_libraries(build_graph PRIVATE neurun::neurun)

add_executable(nnapi_add nnapi_add.c)
target_link_libraries(nnapi_add PRIVATE neurun::neuralnetworks)

add_executable(tflite_run tflite_run.c)
target_link_libraries(tflite_run PRIVATE neurun::tensorflowlite_c)
