find_package(fmt REQUIRED GLOBAL)
find_package(Threads REQUIRED)

# Archives are preferred, so that a copied library or a wheel needs only the C and C++ runtimes.
set(CMAKE_FIND_LIBRARY_SUFFIXES .a .so)
find_library(FARMHASH_ARCHIVE farmhash REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# Distributions ship fmt only as a shared library, so its compiled part is built from its headers.
add_library(neurun_fmt STATIC ${PROJECT_SOURCE_DIR}/cmake/fmt.cc)
target_link_libraries(neurun_fmt PUBLIC $<$<VERSION_GREATER_EQUAL:${fmt_VERSION},11>:fmt::fmt>)
target_compile_options(neurun_fmt PRIVATE $<$<CONFIG:Release>:-Os>)
foreach(property COMPILE_DEFINITIONS INCLUDE_DIRECTORIES)
  set_property(TARGET neurun_fmt PROPERTY ${property} $<TARGET_PROPERTY:fmt::fmt,INTERFACE_${property}>)
  set_property(TARGET neurun_fmt PROPERTY INTERFACE_${property}
               $<TARGET_PROPERTY:fmt::fmt,INTERFACE_${property}>)
endforeach()

neurun_headers(neurun_headers)
neurun_headers(neurun_hot_headers -O2)
neurun_headers(neurun_small_headers -Os)

neurun_layer(base base HOT USES neurun_fmt Threads::Threads)
target_include_directories(neurun_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
neurun_layer(tensor tensor HOT USES neurun_base)
neurun_layer(ops ops RECURSE HOT USES neurun_tensor ${FARMHASH_ARCHIVE})
add_subdirectory(weights)
neurun_layer(graph graph USES neurun_ops)
add_subdirectory(import)
neurun_layer(passes passes RECURSE SMALL USES neurun_graph)
neurun_layer(device device USES neurun_graph neurun_weights)
neurun_layer(reference backends/reference USES neurun_device)
add_subdirectory(backends/cpu)
add_subdirectory(backends/gpu)
neurun_layer(plan plan USES neurun_device neurun_passes)
neurun_layer(exec exec USES neurun_plan)
add_subdirectory(decode)

neurun_layer(options api/options SMALL USES neurun_exec neurun_reference neurun_cpu neurun_gpu)
add_subdirectory(api)
add_subdirectory(api/tflite_c)
add_subdirectory(cli)
add_subdirectory(api/nnapi)
