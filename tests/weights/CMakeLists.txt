neurun_test(weights neurun_import neurun_exec neurun_reference neurun_cpu)
target_sources(weights_test PRIVATE ../import/model_file.cc)
