# Other people's libraries: the system's, or those of the environment that environment.yml describes.

# Its compiler has a C library of its own, which the system's headers must not shadow.
if(EXISTS "$ENV{CONDA_PREFIX}/include/hwy")
  list(APPEND CMAKE_PREFIX_PATH $ENV{CONDA_PREFIX})
  list(APPEND CMAKE_IGNORE_PREFIX_PATH /usr/local /usr /)
  list(APPEND CMAKE_IGNORE_PATH /usr/local/include /usr/include)
  if(NOT NEURUN_PORTABLE)
    add_link_options(LINKER:-rpath,$ENV{CONDA_PREFIX}/lib)
    # A program may have loaded the system's older C++ runtime before it loads a library of ours.
    add_link_options($<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>>:-static-libstdc++>)
  endif()
endif()
# Archives are preferred, so that a copied library or a wheel needs only the C and C++ runtimes.
set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
if(NOT NEURUN_PORTABLE)
  list(APPEND CMAKE_FIND_LIBRARY_SUFFIXES .so)
endif()

find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# neurun_dependency(<name> <header> [LIBRARY <name>] [SOURCES <files>...])
# A target, deps::<name>. Where third_party/ has the header, that copy is used, and the SOURCES there
# are compiled in place of the LIBRARY.
function(neurun_dependency name header)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" LIBRARY SOURCES)
  add_library(deps::${name} INTERFACE IMPORTED)
  set(folder ${PROJECT_SOURCE_DIR}/third_party)
  if(NOT EXISTS ${folder}/${header})
    find_path(${name}_HEADERS ${header})
    if(NOT ${name}_HEADERS)
      message(FATAL_ERROR "Cannot find ${header}. docs/install.md says where to get ${name}.")
    endif()
    set(folder ${${name}_HEADERS})
    if(arg_LIBRARY)
      find_library(${name}_LIBRARY ${arg_LIBRARY} REQUIRED)
      target_link_libraries(deps::${name} INTERFACE ${${name}_LIBRARY})
    endif()
  elseif(arg_SOURCES)
    list(TRANSFORM arg_SOURCES PREPEND ${folder}/)
    add_library(own_${name} STATIC EXCLUDE_FROM_ALL ${arg_SOURCES})
    target_compile_options(own_${name} PRIVATE -w -O2)
    target_link_libraries(deps::${name} INTERFACE own_${name})
  endif()
  target_include_directories(deps::${name} INTERFACE ${folder})
endfunction()

neurun_dependency(flatbuffers flatbuffers/verifier.h)  # Its package file would demand its compiler.
neurun_dependency(highway hwy/highway.h)
neurun_dependency(jpeg jpeglib.h LIBRARY jpeg)
neurun_dependency(opencl CL/cl.h)  # The drivers are loaded at run time.
neurun_dependency(xxhash xxhash.h)
neurun_dependency(zlib zlib.h LIBRARY z)

# conda-forge lacks these, so a release's source archive has them in third_party/.
neurun_dependency(farmhash farmhash.h LIBRARY farmhash SOURCES farmhash.cc)
neurun_dependency(gemmlowp gemmlowp/fixedpoint/fixedpoint.h)
neurun_dependency(minizip minizip/unzip.h LIBRARY minizip
                  SOURCES minizip/ioapi.c minizip/unzip.c minizip/zip.c)
neurun_dependency(protozero protozero/pbf_reader.hpp)
neurun_dependency(stb stb/stb_image.h)
target_link_libraries(deps::minizip INTERFACE deps::zlib)
if(TARGET own_minizip)
  target_link_libraries(own_minizip PRIVATE deps::zlib)
  target_compile_definitions(own_minizip PRIVATE NOCRYPT)
endif()
