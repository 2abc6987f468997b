find_package(nlohmann_json REQUIRED)
# The package file that Debian ships for FlatBuffers also demands its compiler.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/verifier.h REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
find_library(MINIZIP_ARCHIVE minizip REQUIRED)
find_library(ZLIB_ARCHIVE z REQUIRED)

neurun_layer(import import RECURSE SMALL USES neurun_graph)
target_include_directories(neurun_import SYSTEM PUBLIC ${FLATBUFFERS_INCLUDE_DIR})
target_include_directories(neurun_import SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
# No text is read as a number, so FlatBuffers' headers need nothing from its library.
target_compile_definitions(neurun_import PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
target_link_libraries(neurun_import PRIVATE nlohmann_json::nlohmann_json ${MINIZIP_ARCHIVE}
                                            ${ZLIB_ARCHIVE})
# Optimising for size, GCC 12 takes an empty std::optional's contents for being read.
target_compile_options(neurun_import PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
