find_package(CLI11 REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(neurun_cli ${sources})
target_compile_definitions(neurun_cli PRIVATE NEURUN_VERSION="${PROJECT_VERSION}")
target_link_libraries(neurun_cli PRIVATE neurun CLI11::CLI11 fmt::fmt ${STB_LIBRARY})
set_target_properties(neurun_cli PROPERTIES OUTPUT_NAME neurun BUILD_RPATH_USE_ORIGIN ON)
# Optimising the flag parser would take longer than compiling the rest.
set_source_files_properties(arguments.cc PROPERTIES COMPILE_OPTIONS -O0)
neurun_unity(neurun_cli)
