neurun_layer(weights weights HOT USES neurun_base)
target_compile_definitions(neurun_weights PRIVATE NEURUN_VERSION="${PROJECT_VERSION}")

# The version of the packed weights is a hash of all the code that could change them, so that
# nobody has to remember to raise it.
set(packers "")
foreach(folder base tensor ops graph import passes weights device backends/cpu)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${folder}/*.cc
                                            ${PROJECT_SOURCE_DIR}/src/${folder}/*.h)
  list(APPEND packers ${found})
endforeach()
set(version ${CMAKE_CURRENT_BINARY_DIR}/packer_version.cc)
set(script ${PROJECT_SOURCE_DIR}/cmake/PackerVersion.cmake)
file(CONFIGURE OUTPUT packers.txt CONTENT "${packers}")
add_custom_command(OUTPUT ${version} DEPENDS ${packers} ${script} COMMENT "Hashing the packers"
                   COMMAND ${CMAKE_COMMAND} -DLIST=packers.txt -DOUTPUT=${version} -P ${script})
target_sources(neurun_weights PRIVATE ${version})
set_source_files_properties(${version} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                                                  SKIP_PRECOMPILE_HEADERS ON)
