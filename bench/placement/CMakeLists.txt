add_executable(placement_race EXCLUDE_FROM_ALL race.cc)
target_link_libraries(placement_race PRIVATE neurun fmt::fmt)
