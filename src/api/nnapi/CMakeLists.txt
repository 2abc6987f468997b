# Objects, so that the fuzzer links the same code as the library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(neurun_nnapi OBJECT ${sources})
target_link_libraries(neurun_nnapi PUBLIC neurun_options neurun_import)
target_compile_definitions(neurun_nnapi PRIVATE NEURUN_VERSION="${PROJECT_VERSION}")
neurun_unity(neurun_nnapi)
target_precompile_headers(neurun_nnapi REUSE_FROM neurun_headers)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(neuralnetworks SHARED)
target_link_libraries(neuralnetworks PRIVATE neurun_nnapi)
target_include_directories(neuralnetworks PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(neuralnetworks PRIVATE LINKER:--version-script=${exports})
set_target_properties(neuralnetworks PROPERTIES LINK_DEPENDS ${exports})
