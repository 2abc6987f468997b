neurun_layer(import import RECURSE SMALL USES neurun_graph deps::flatbuffers)
# No text is read as a number, so FlatBuffers' headers need nothing from its library.
target_compile_definitions(neurun_import PRIVATE FLATBUFFERS_LOCALE_INDEPENDENT=0)
target_link_libraries(neurun_import PRIVATE nlohmann_json::nlohmann_json deps::minizip
                                            deps::protozero)
# Optimising for size, GCC 12 takes an empty std::optional's contents for being read.
target_compile_options(neurun_import PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
