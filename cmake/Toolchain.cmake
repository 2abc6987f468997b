# Compiler and linker settings that every target shares.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT NEURUN_UNITY)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(NEURUN_CCACHE ccache)
if(NEURUN_CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${NEURUN_CCACHE})
  # Otherwise it caches nothing that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_ctime,include_file_mtime
      ${NEURUN_CCACHE})
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()

# A fused multiply-add that nobody wrote would change 8-bit results between machines.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow
                    -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections)
# GCC takes the files of a unit for headers, where anonymous namespaces would be a mistake.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
# Clang blames the caller of GCC 12's std::stable_sort for what that uses inside.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)

# For code that is optimised for speed but is no vector loop. Each cold part that GCC splits off has
# unwind tables of its own, and with the padding they are 2% of a library.
set(NEURUN_COMPACT "$<$<CXX_COMPILER_ID:GNU>:-fno-reorder-blocks-and-partition>")
set(NEURUN_UNPADDED "$<$<CXX_COMPILER_ID:GNU>:-falign-functions=1;-falign-jumps=1>")

if(NEURUN_PORTABLE)
  add_link_options(-static-libstdc++)
else()
  # Packed relocations are 3% of a library's size. A linker offers them even to a C library that
  # would not apply them.
  include(CheckSourceCompiles)
  set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:-z,pack-relative-relocs,--fatal-warnings)
  check_source_compiles(C [[
    #include <features.h>
    int main(void) { _Static_assert(__GLIBC_PREREQ(2, 36), ""); }
  ]] NEURUN_PACKS_RELOCATIONS)
  unset(CMAKE_REQUIRED_LINK_OPTIONS)
  add_link_options($<$<BOOL:${NEURUN_PACKS_RELOCATIONS}>:LINKER:-z,pack-relative-relocs>)
endif()

if(NEURUN_WERROR)
  add_compile_options(-Werror)
endif()

if(NEURUN_SANITIZE)
  add_compile_options(-fsanitize=${NEURUN_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${NEURUN_SANITIZE})
endif()
