find_package(CLI11 REQUIRED)
find_library(STB_ARCHIVE stb REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(neurun_cli ${sources})
target_compile_definitions(neurun_cli PRIVATE NEURUN_VERSION="${PROJECT_VERSION}")
target_include_directories(neurun_cli PRIVATE ${PROJECT_SOURCE_DIR}/include)
# In a wheel, no fixed path leads from the program to a library, so it has the runtime inside.
if(SKBUILD)
  target_link_libraries(neurun_cli PRIVATE $<LINK_ONLY:neurun_api>)
else()
  target_link_libraries(neurun_cli PRIVATE neurun)
endif()
target_link_libraries(neurun_cli PRIVATE CLI11::CLI11 neurun_fmt ${STB_ARCHIVE})
set_target_properties(neurun_cli PROPERTIES OUTPUT_NAME neurun BUILD_RPATH_USE_ORIGIN ON)
neurun_unity(neurun_cli)
# Optimising the flag parser would take longer than compiling the rest.
set_source_files_properties(arguments.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
neurun_unity(neurun_cli)
