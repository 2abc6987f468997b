find_package(nlohmann_json REQUIRED)
# The package files that Debian ships for these two also demand their command-line tools.
find_path(FLATBUFFERS_INCLUDE_DIR flatbuffers/verifier.h REQUIRED)
find_library(FLATBUFFERS_LIBRARY flatbuffers REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

neurun_layer(import import RECURSE USES neurun_graph)
target_include_directories(neurun_import SYSTEM PUBLIC ${FLATBUFFERS_INCLUDE_DIR})
target_link_libraries(neurun_import PRIVATE nlohmann_json::nlohmann_json ${FLATBUFFERS_LIBRARY}
                                            ${ZIP_LIBRARY})
