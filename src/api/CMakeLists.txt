neurun_layer(api api SMALL USES neurun_options neurun_decode)

# libneurun.so
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(neurun SHARED $<TARGET_OBJECTS:neurun_api>)
target_include_directories(neurun PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(neurun INTERFACE cxx_std_20)
target_link_libraries(neurun PRIVATE neurun_api)
target_link_options(neurun PRIVATE LINKER:--version-script=${exports})
set_target_properties(neurun PROPERTIES LINK_DEPENDS ${exports} VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR})
