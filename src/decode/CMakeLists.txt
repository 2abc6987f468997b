neurun_layer(decode decode SMALL USES neurun_exec neurun_import)
target_link_libraries(neurun_decode PRIVATE nlohmann_json::nlohmann_json)
