file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(tensorflowlite_c SHARED ${sources})
target_compile_definitions(tensorflowlite_c PRIVATE NEURUN_VERSION="${PROJECT_VERSION}")
target_include_directories(tensorflowlite_c
                           PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/tflite_c>)
# The whole runtime is inside, since programs bundle this one file.
target_link_libraries(tensorflowlite_c PRIVATE neurun_api)
neurun_unity(tensorflowlite_c)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(tensorflowlite_c PRIVATE LINKER:--version-script=${exports})
set_target_properties(tensorflowlite_c PROPERTIES LINK_DEPENDS ${exports})
