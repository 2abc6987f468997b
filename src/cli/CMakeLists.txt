file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_executable(neurun_cli ${sources})
target_compile_definitions(neurun_cli PRIVATE NEURUN_VERSION="${PROJECT_VERSION}")
target_include_directories(neurun_cli PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
# In a wheel, no fixed path leads from the program to a library, so it has the runtime inside. A
# portable one does too, to have one C++ runtime and not two.
if(SKBUILD OR NEURUN_PORTABLE)
  target_link_libraries(neurun_cli PRIVATE $<LINK_ONLY:neurun_api>)
else()
  target_link_libraries(neurun_cli PRIVATE neurun)
endif()
target_link_libraries(neurun_cli PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json neurun_fmt
                                         deps::jpeg deps::stb Threads::Threads)
set_target_properties(neurun_cli PROPERTIES OUTPUT_NAME neurun BUILD_RPATH_USE_ORIGIN ON)

# The page that `bench --html` fills in is a string in the program.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS reports/page.html)
file(READ reports/page.html page)
file(CONFIGURE OUTPUT page_text.h @ONLY CONTENT [[
#pragma once
constexpr const char* kPageText = R"page(@page@)page";
]])
target_include_directories(neurun_cli SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Only the decoding of pictures is hot, and JSON's templates are slow to compile.
target_compile_options(neurun_cli PRIVATE -O1)
# Optimising the flag parser would take longer than compiling the rest.
set_source_files_properties(arguments.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(media/stb_decoder.cc PROPERTIES COMPILE_OPTIONS -O2 SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(media/resize.cc PROPERTIES COMPILE_OPTIONS -O3 SKIP_UNITY_BUILD_INCLUSION ON)
# Its macros have common names.
set_source_files_properties(media/jpeg.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
neurun_unity(neurun_cli 32)
