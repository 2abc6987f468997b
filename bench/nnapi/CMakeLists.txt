add_executable(nnapi_race EXCLUDE_FROM_ALL race.cc replay.cc)
target_link_libraries(nnapi_race PRIVATE neurun neuralnetworks neurun_import)
