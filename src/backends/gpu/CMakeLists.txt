# Each file of the kernel library becomes a constant of the same name.
file(GLOB library CONFIGURE_DEPENDS library/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${library})
set(constants "")
foreach(path IN LISTS library)
  cmake_path(GET path STEM name)
  file(READ ${path} text)
  string(APPEND constants "inline constexpr std::string_view ${name} = R\"cl(${text})cl\";\n")
endforeach()
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/include/kernel_library.h @ONLY CONTENT
     "#pragma once\n#include <string_view>\nnamespace neurun::core::gpu::library {\n@constants@}\n")

neurun_layer(gpu backends/gpu RECURSE SMALL USES neurun_device ${CMAKE_DL_LIBS})
# Much of a new shape's time goes to these.
set_source_files_properties(lowering/indexing.cc lowering/size.cc lowering/source.cc PROPERTIES
                            COMPILE_OPTIONS $<$<CONFIG:Release>:-O2> SKIP_PRECOMPILE_HEADERS ON)
target_include_directories(neurun_gpu SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include)
target_link_libraries(neurun_gpu PRIVATE deps::opencl)
