neurun_test(engine neurun_exec neurun_reference neurun_cpu)
target_sources(engine_test PRIVATE ../cpu/random_graph.cc)
